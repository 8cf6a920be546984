package load

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opence-serverless/master/tests/blackbox"
)

// pageLines is how much of a command's output counts as its first page.
const pageLines = 50

// commandRun is what one run of a command cost.
type commandRun struct {
	firstPage, whole time.Duration
	peakMB           float64
}

// typed is the input of the commands that read a secret or a page's wording.
const typed = "A-text-that-is-long-enough-for-a-secret\n"

// measure runs a command that must succeed.
func (m *sampleMaster) measure(args ...string) (run commandRun) {
	var stderr bytes.Buffer
	cmd := exec.Command(cmp.Or(m.Binary, blackbox.Build(m.T, blackbox.MasterBinary)), args...)
	cmd.Stdin = strings.NewReader(typed)
	cmd.Dir, cmd.Env, cmd.Stderr = m.Dir, slices.Concat([]string{"HOME=" + m.Dir}, blackbox.Offline, m.Environ), &stderr
	stdout, start := bufio.NewReader(must(cmd.StdoutPipe())), time.Now()
	check(cmd.Start())
	peak := make(chan float64)
	go func() { peak <- watchMemory(cmd.Process.Pid) }()
	for range pageLines {
		_, _ = stdout.ReadString('\n') // it may print fewer
	}
	run.firstPage = time.Since(start)
	must(io.Copy(io.Discard, stdout))
	run.whole, run.peakMB = time.Since(start), <-peak
	if err := cmd.Wait(); err != nil {
		m.T.Fatalf("%v: %v\n%s", args, err, &stderr)
	}
	return run
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// watchMemory returns a process's peak memory, as last seen before it ended. The figure that
// Linux gives for an ended process would include the memory of its parent.
func watchMemory(pid int) (megabytes float64) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		match := peakResident.FindSubmatch(status)
		if match == nil {
			return megabytes
		}
		megabytes = must(strconv.ParseFloat(string(match[1]), 64)) * 1024 / 1e6
	}
}

// expand splits a command into arguments, and puts values in place of those in capitals.
func expand(command string, values map[string]string) []string {
	args := strings.Fields(command)
	for i, arg := range args {
		if value, found := values[arg]; found {
			args[i] = value
		}
	}
	return args
}

// timeUntil starts a command that doesn't end by itself, and returns how long it takes to print a phrase.
func timeUntil(m *blackbox.Master, phrase string, args ...string) time.Duration {
	start := time.Now()
	p := m.Start(args...)
	defer p.Stop()
	waitUntil(m.T, func() bool { return strings.Contains(p.Output(), phrase) })
	return time.Since(start)
}
