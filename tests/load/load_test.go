// Package load measures the built binaries on loopback: make bench. Each goal
// is a ratio within one run, or a generous limit, and is reported
// beside its figure. Nothing here fails for being slow.
package load

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/tests/blackbox"
)

func TestMain(m *testing.M) {
	if role := os.Getenv(bareRole); role != "" {
		serveBare(role)
	}
	blackbox.Main(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rawRequest returns a request as it is sent, so that sending it takes little CPU.
func rawRequest(r *http.Request) []byte {
	var text bytes.Buffer
	if err := r.Write(&text); err != nil {
		panic(err)
	}
	return text.Bytes()
}

const connections = 32

// sendAll sends count requests over kept-alive connections, and returns how long they took.
func sendAll(b *testing.B, url string, count int, request func(i int) []byte) time.Duration {
	var next atomic.Int64
	var senders sync.WaitGroup
	start := time.Now()
	for range connections {
		senders.Go(func() {
			conn := must(net.Dial("tcp", strings.TrimPrefix(url, "http://")))
			defer conn.Close()
			reader := bufio.NewReaderSize(conn, 256<<10)
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				must(conn.Write(request(i)))
				if status := skipAnswer(reader); status/100 != 2 {
					b.Errorf("got %d", status)
					return
				}
			}
		})
	}
	senders.Wait()
	return time.Since(start)
}

// skipAnswer reads past an answer, and returns its status. It looks at no header
// but the length, since the sender shares the machine with what it measures.
func skipAnswer(reader *bufio.Reader) (status int) {
	status, length := must(strconv.Atoi(string(must(reader.ReadSlice('\n'))[len("HTTP/1.1 "):][:3]))), 0
	for line := must(reader.ReadSlice('\n')); len(line) > len("\r\n"); line = must(reader.ReadSlice('\n')) {
		if value, found := bytes.CutPrefix(line, []byte("Content-Length: ")); found {
			length = must(strconv.Atoi(string(bytes.TrimSpace(value))))
		}
	}
	must(reader.Discard(length))
	return status
}

// compare runs loads of count requests by turns, so that changes in the machine's speed affect all
// alike, and returns their rates.
func compare(count int, loads ...func() time.Duration) []float64 {
	const turns = 6
	took := make([]time.Duration, len(loads))
	for turn := range 1 + turns {
		for i, load := range loads {
			if d := load(); turn > 0 { // the first only warms it
				took[i] += d
			}
		}
	}
	rates := make([]float64, len(loads))
	for i := range rates {
		rates[i] = float64(turns*count) / took[i].Seconds()
	}
	return rates
}

// peakMB returns the most memory that a process has had resident. It needs Linux.
func peakMB(p *blackbox.Process) float64 {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())))
	kilobytes := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]
	return must(strconv.ParseFloat(string(kilobytes), 64)) * 1024 / 1e6
}

func atLeast(b *testing.B, unit string, figure, goal float64) {
	report(b, unit, figure, "at least", goal, figure >= goal)
}

func atMost(b *testing.B, unit string, figure, goal float64) {
	report(b, unit, figure, "at most", goal, figure <= goal)
}

func report(b *testing.B, unit string, figure float64, bound string, goal float64, met bool) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(figure, unit)
	b.Logf("%s: %.2f, goal %s %g: %s", unit, figure, bound, goal, map[bool]string{true: "met", false: "MISSED"}[met])
}
