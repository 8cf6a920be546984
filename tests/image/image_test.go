//go:build full

// Package image builds the prober's image with buildah. The image is FROM
// scratch, so nothing is pulled.
package image

import (
	"bytes"
	"context"
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/tests/tools"
)

// builder is buildah, with storage of its own.
type builder struct {
	*testing.T
	program, dir string
}

func newBuilder(t *testing.T) builder {
	b := builder{t, tools.Find(t, "buildah"), t.TempDir()}
	// Without root, only buildah can remove the files that it made.
	t.Cleanup(func() { b.run("rm", "--all"); b.run("rmi", "--all", "--force") })
	return b
}

func (b builder) run(args ...string) string {
	b.Helper()
	storage := []string{
		"--storage-driver", "vfs", "--root", filepath.Join(b.dir, "root"), "--runroot", filepath.Join(b.dir, "run"),
	}
	var stderr bytes.Buffer
	cmd := exec.Command(b.program, slices.Concat(storage, args)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "BUILDAH_ISOLATION=chroot"), &stderr
	out, err := cmd.Output()
	if err != nil {
		b.Fatalf("buildah %v: %v\n%s", args, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (b builder) build(arch string, compile assets.Compiler, flags ...string) {
	b.Helper()
	folder := assets.Folder(b.TempDir())
	check(b.T, folder.Build(b.Context(), compile, nil, true))
	b.run(slices.Concat([]string{"build", "--pull-never", "--platform", "linux/" + arch, "--tag", "prober"}, flags,
		[]string{folder.Image()})...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheImageHoldsAStaticARM64BinaryAndRootsAndIsNotRunAsRoot(t *testing.T) {
	b, files := newBuilder(t), t.TempDir()
	b.build("arm64", assets.ForAWS("test"), "--output", files)

	var image struct {
		OCIv1 struct {
			Architecture string
			Config       struct {
				User       string
				Entrypoint []string
			}
		}
	}
	check(t, json.Unmarshal([]byte(b.run("inspect", "--type", "image", "prober")), &image))
	if got := fmt.Sprint(image.OCIv1); got != "{arm64 {65532:65532 [/prober]}}" {
		t.Errorf("the image's architecture, user and entry point are %s", got)
	}
	binary, err := elf.Open(filepath.Join(files, "prober"))
	check(t, err)
	defer binary.Close()
	if binary.Machine != elf.EM_AARCH64 || binary.Section(".interp") != nil {
		t.Errorf("the binary is for %s, or needs a loader", binary.Machine)
	}
	roots, err := os.ReadFile(filepath.Join(files, "etc/ssl/certs/ca-certificates.crt"))
	if err != nil || !x509.NewCertPool().AppendCertsFromPEM(roots) {
		t.Errorf("there are no roots where Go looks for them: %v", err)
	}
}

func TestTheProberStartsInAnImageBuiltForThisMachine(t *testing.T) {
	b := newBuilder(t)
	b.build(runtime.GOARCH, func(ctx context.Context, main, out string) error {
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", out, main)
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		return build.Run()
	})
	help := b.run("run", b.run("from", "--pull-never", "prober"), "--", "/prober", "--help")
	if !strings.Contains(help, "healthcheck") {
		t.Errorf("the prober printed %q", help)
	}
}
