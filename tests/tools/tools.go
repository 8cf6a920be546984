// Package tools finds the programs that the full suites run.
package tools

import (
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var root = sync.OnceValues(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/opence-serverless/master").Output)

// Root returns the repository's folder.
func Root(t testing.TB) string {
	t.Helper()
	out, err := root()
	if err != nil {
		t.Fatalf("finding the repository: %v", err)
	}
	return strings.TrimSpace(string(out))
}

// Find returns a program that .ci/install has put in .tools/bin, or else one on
// the PATH. A missing program fails the test, which would prove nothing without it.
func Find(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{filepath.Join(Root(t), ".tools", "bin", name), name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed: run .ci/install", name)
	return ""
}
