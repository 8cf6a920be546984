// Package blackbox is the harness of every suite that tests built programs. It builds
// each binary once, and runs it on loopback as a user would.
package blackbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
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
