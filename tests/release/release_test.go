//go:build full

// Package release checks what a volunteer installs: the archive with its examples, the image, and make install.
package release

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/tools"
)

const (
	version = "v0.0.1-test"
	name    = "opence-master-" + version + "-" + runtime.GOOS + "-" + runtime.GOARCH
	// distVariable hands the folder of make dist to a test that runs again in a namespace.
	distVariable = "RELEASE_TEST_DIST"
)

var dist = os.Getenv(distVariable)

func TestMain(m *testing.M) {
	if dist == "" {
		var err error
		dist, err = os.MkdirTemp("", "release-")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(dist)
	}
	m.Run()
}

var makeDist = sync.OnceValues(func() ([]byte, error) {
	if os.Getenv(distVariable) != "" {
		return nil, nil
	}
	out, err := exec.Command("make", "-C", "../..", "dist", "VERSION="+version, "DIST="+dist,
		"PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH).CombinedOutput()
	if err != nil {
		return out, err
	}
	return exec.Command("tar", "-xzf", filepath.Join(dist, name+".tar.gz"), "-C", dist).CombinedOutput()
})

// unpacked returns the path of a file in the archive, which is built and unpacked once.
func unpacked(t *testing.T, file string) string {
	t.Helper()
	if out, err := makeDist(); err != nil {
		t.Fatalf("making the archive: %v\n%s", err, out)
	}
	return filepath.Join(dist, name, file)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return string(out)
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return string(text)
}

// write writes a new file, and returns its path.
func write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// servesItsPages runs serve outside the repository, and checks its version and its pages.
func servesItsPages(t *testing.T, program string, args ...string) {
	t.Helper()
	serve := blackbox.Start(t, t.TempDir(), []string{"MASTER_LISTEN=127.0.0.1:0", "MASTER_PROBE_LISTEN=127.0.0.1:0"},
		program, args...)
	c := client.New(protocol.Master{URL: serve.Await(`listening on (\S+)\n`)}, protocol.SecretKey{})
	for path, want := range map[string]string{"/healthz": version, "/": "/site.css", "/privacy": "</html>",
		"/admin/login": "</html>"} {
		answer, err := c.Get(t.Context(), path)
		if err != nil || answer.Err() != nil || !strings.Contains(string(answer.Body), want) {
			t.Errorf("%s is %d, without %s: %v", path, answer.Status, want, err)
		}
	}
	if code := serve.Stop(); code != 0 {
		t.Errorf("serve exited %d", code)
	}
}

func TestTheArchiveMatchesItsChecksumAndRunsElsewhere(t *testing.T) {
	servesItsPages(t, unpacked(t, "opence-master"), "serve")
	var want string
	for _, file := range []string{name + ".tar.gz", name + ".image.tar"} {
		want += fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, dist, file))), file)
	}
	if sums := read(t, dist, "SHA256SUMS"); sums != want {
		t.Errorf("the checksums are %q", sums)
	}
}

func TestMakeInstall(t *testing.T) {
	prefix := t.TempDir()
	run(t, "make", "-C", "../..", "install", "VERSION="+version, "PREFIX="+prefix)
	servesItsPages(t, filepath.Join(prefix, "bin", "opence-master"), "serve")
}

func TestTheArchiveHasTheLicenceOfEveryLinkedModule(t *testing.T) {
	notices := read(t, unpacked(t, "THIRD-PARTY-NOTICES.txt"))
	for _, program := range []string{"opence-master", "prober"} {
		info, err := buildinfo.ReadFile(unpacked(t, program))
		if err != nil || len(info.Deps) == 0 {
			t.Fatalf("%s names no module: %v", program, err)
		}
		titles := []string{"Go's standard library"}
		for _, module := range info.Deps {
			titles = append(titles, module.Path+" "+module.Version)
		}
		for _, title := range titles {
			rule := strings.Repeat("=", 80) + "\n"
			_, rest, _ := strings.Cut(notices, "\n"+title+"\n"+rule)
			licence, _, _ := strings.Cut(rest, "\n"+rule)
			if !strings.Contains(strings.ToLower(licence), "copyright") {
				t.Errorf("the notice of %s is %q", title, licence)
			}
		}
	}
}

func TestTheUnitIsValidAndHardened(t *testing.T) {
	analyze := tools.Find(t, "systemd-analyze")
	text := read(t, unpacked(t, "docs/examples/opence-master.service"))
	unit := write(t, "opence-master.service", replace(t, text, "/usr/local/bin/opence-master", unpacked(t, "opence-master")))
	// It exits 0 after a line that it doesn't understand, and only prints it.
	if said := run(t, analyze, "verify", unit); strings.Contains(said, "opence-master.service") {
		t.Errorf("systemd-analyze verify says:\n%s", said)
	}
	run(t, analyze, "security", "--offline=true", "--threshold=20", unit) // an exposure of 2.0 out of 10
}

// replace replaces text that must be there.
func replace(t *testing.T, text, old, with string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("there is no %q in:\n%s", old, text)
	}
	return strings.ReplaceAll(text, old, with)
}

func TestTheImageRunsTheMasterWithNothingButItsOwnFiles(t *testing.T) {
	unpacked(t, ".")
	saved, root := t.TempDir(), t.TempDir()
	run(t, "tar", "-xf", filepath.Join(dist, name+".image.tar"), "-C", saved)
	var manifests []struct {
		Config           string
		RepoTags, Layers []string
	}
	check(t, json.Unmarshal([]byte(read(t, saved, "manifest.json")), &manifests))
	var image struct {
		Config struct {
			User, WorkingDir string
			Entrypoint, Cmd  []string
		}
	}
	check(t, json.Unmarshal([]byte(read(t, saved, manifests[0].Config)), &image))
	if !slices.Equal(manifests[0].RepoTags, []string{"opence-master:" + version}) || image.Config.User != "65532:65532" {
		t.Errorf("the image is %v, and runs as %q", manifests[0].RepoTags, image.Config.User)
	}
	for _, layer := range manifests[0].Layers {
		run(t, "tar", "-xzf", filepath.Join(saved, layer), "-C", root, "--no-same-owner")
	}

	unshare := tools.Find(t, "unshare")
	inImage := func(args ...string) []string {
		jail := []string{"--map-user=65532", "--map-group=65532", "--root=" + root, "--wd=" + image.Config.WorkingDir}
		return slices.Concat(jail, image.Config.Entrypoint, args)
	}
	for _, command := range []string{"init --name Boxed", "pack boxed.zip", "restore boxed.zip"} {
		if got := blackbox.Run(t, root, nil, unshare, inImage(strings.Fields(command)...)...); got.Code != 0 {
			t.Fatalf("%s gave %+v", command, got)
		}
	}
	servesItsPages(t, unshare, inImage(image.Config.Cmd...)...)
	if !strings.Contains(read(t, root, "data/master.toml"), `name = "Boxed"`) ||
		read(t, root, "THIRD-PARTY-NOTICES.txt") != read(t, unpacked(t, "THIRD-PARTY-NOTICES.txt")) {
		t.Error("the settings are not in the image's volume, or it lacks the notices")
	}
}
