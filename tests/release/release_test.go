//go:build full

// Package release checks the two ways to install the master.
package release

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/tests/blackbox"
)

const version = "v0.0.1-test"

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
}

// servesItsPages runs a binary outside the repository, and checks its version and its pages.
func servesItsPages(t *testing.T, binary string) {
	t.Helper()
	serve := blackbox.Start(t, t.TempDir(), []string{"MASTER_LISTEN=127.0.0.1:0", "MASTER_PROBE_LISTEN=127.0.0.1:0"},
		binary, "serve")
	c := client.New(protocol.Master{URL: serve.Await(`listening on (\S+)\n`)}, protocol.SecretKey{})
	for path, want := range map[string]string{"/healthz": version, "/": "/site.css", "/privacy": "</html>",
		"/admin/login": "</html>"} {
		answer, err := c.Get(t.Context(), path)
		if err != nil || answer.Err() != nil || !strings.Contains(string(answer.Body), want) {
			t.Errorf("%s is %d, without %s: %v", path, answer.Status, want, err)
		}
	}
}

func TestTheArchiveMatchesItsChecksumAndRunsElsewhere(t *testing.T) {
	out, name := t.TempDir(), fmt.Sprintf("opence-master-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
	run(t, "make", "-C", "../..", "dist", "VERSION="+version, "DIST="+out, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	archive, _ := os.ReadFile(filepath.Join(out, name+".tar.gz"))
	sums, err := os.ReadFile(filepath.Join(out, "SHA256SUMS"))
	if string(sums) != fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name) {
		t.Errorf("the checksums are %q: %v", sums, err)
	}
	run(t, "tar", "-xzf", filepath.Join(out, name+".tar.gz"), "-C", out)
	servesItsPages(t, filepath.Join(out, name, "opence-master"))
}

func TestMakeInstall(t *testing.T) {
	prefix := t.TempDir()
	run(t, "make", "-C", "../..", "install", "VERSION="+version, "PREFIX="+prefix)
	servesItsPages(t, filepath.Join(prefix, "bin", "opence-master"))
}
