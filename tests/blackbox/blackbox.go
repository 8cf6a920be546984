// Package blackbox is the harness of every suite that tests built programs. It builds
// each binary once, and runs it on loopback as a user would.
package blackbox

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// The binaries, by their packages.
const (
	MasterBinary = "github.com/opence-serverless/master/cli/opence-master"
	ProberBinary = "github.com/opence-serverless/master/prober/cmd/prober"
)

var (
	folder string
	builds sync.Map // package to func() (string, error)
)

// Main runs a package's tests, and removes the binaries that they built. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	folder, err = os.MkdirTemp("", "blackbox-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	m.Run()
}

// Build returns the path of a main package's binary, which is built once.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	if folder == "" {
		t.Fatal("this package's TestMain must call blackbox.Main")
	}
	once, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) {
		path := filepath.Join(folder, strings.ReplaceAll(pkg, "/", "_"), filepath.Base(pkg))
		if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, pkg).CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", pkg, err, out)
		}
		return path, nil
	}))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Eventually waits until holds is true. The wait is long, so that only a hang fails it.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	pause := 20 * time.Millisecond
	for deadline := time.Now().Add(90 * time.Second); !holds(); pause = min(2*pause, 400*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Process is a program that a test started. It is killed when the test ends.
type Process struct {
	t      testing.TB
	cmd    *exec.Cmd
	exited chan struct{}

	mu     sync.Mutex
	output bytes.Buffer
}

// Start starts a program in a folder, with only the given variables.
func Start(t testing.TB, dir string, environ []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, cmd: command(dir, environ, program, args), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // Signal reports the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Signal(os.Kill)
		if t.Failed() {
			t.Logf("the output of %v:\n%s", args, p.Output())
		}
	})
	return p
}

// Offline turns off the defaults that would make a program send beyond loopback. Every program started here gets it.
var Offline = []string{"AWS_EC2_METADATA_DISABLED=true", "MASTER_STUN_SERVERS="}

func command(dir string, environ []string, program string, args []string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, slices.Concat([]string{"HOME=" + dir}, Offline, environ)
	return cmd
}

// Result is how a program ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a program to its end, in a folder, with only the given variables.
func Run(t testing.TB, dir string, environ []string, program string, args ...string) Result {
	t.Helper()
	return run(t, command(dir, environ, program, args))
}

func run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Result{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

func (p *Process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(data)
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns what the process has printed, on both streams.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// Await waits for the process to print a match of pattern, and returns its last group.
func (p *Process) Await(pattern string) string {
	p.t.Helper()
	var match []string
	Eventually(p.t, "a process prints "+pattern, func() bool {
		select {
		case <-p.exited:
			if !regexp.MustCompile(pattern).MatchString(p.Output()) {
				p.t.Fatalf("the process ended without printing %s", pattern)
			}
		default:
		}
		match = regexp.MustCompile(pattern).FindStringSubmatch(p.Output())
		return match != nil
	})
	return match[len(match)-1]
}

// Signal sends a signal, waits for the process to end, and returns its exit code.
func (p *Process) Signal(signal os.Signal) int {
	_ = p.cmd.Process.Signal(signal) // it may have ended already
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Stop ends the process as a supervisor would, and returns its exit code.
func (p *Process) Stop() int { return p.Signal(syscall.SIGTERM) }
