// Package load measures the built binaries on loopback: make bench. Each goal
// is a ratio within one run, or a generous limit, and is reported
// beside its figure. Nothing here fails for being slow.
package load

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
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
	printTables(os.Stdout)
}

var seed = flag.Uint64("seed", uint64(time.Now().Unix()), "what the benchmarks draw their inputs from")

// random returns a source of inputs that depends only on the seed.
func random() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

// median runs work several times, and returns the time of the middle run.
func median(runs int, work func()) time.Duration {
	took := make([]time.Duration, runs)
	for i := range took {
		start := time.Now()
		work()
		took[i] = time.Since(start)
	}
	slices.Sort(took)
	return took[runs/2]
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
