// Package load measures the built binaries on loopback: make bench. Each goal
// is a ratio within one run, or a generous limit, and is reported
// beside its figure. Nothing here fails for being slow.
package load

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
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

var masterBinary = flag.String("binary", "", "an opence-master to measure, such as one with symbols for a profiler")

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
	return middle(took)
}

func middle(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func check(err error) { must(0, err) }

// waitUntil looks more often than blackbox.Eventually, so that the wait can be timed.
func waitUntil(b testing.TB, holds func() bool) {
	b.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatal("gave up waiting")
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// compare runs loads of count requests by turns, so that changes in the machine's speed affect all
// alike, and returns their rates.
func compare(count int, loads ...func() time.Duration) []float64 {
	const turns = 10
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

// cpuTime returns the CPU time that a process has used, to 10 ms. It needs Linux.
func cpuTime(p *blackbox.Process) time.Duration {
	_, afterName, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID())))), ") ")
	fields := strings.Fields(afterName)
	user, system := must(strconv.Atoi(fields[11])), must(strconv.Atoi(fields[12]))
	return time.Duration(user+system) * 10 * time.Millisecond
}
