// Package assets builds what the stack uploads: a binary for each function, and
// the context of the prober's image.
package assets

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"
	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/routes"
)

const module = "github.com/opence-serverless/master"

// ProberMain is the package of the prober's binary.
const ProberMain = module + "/prober/cmd/prober"

// Main returns the package of a function's binary.
func Main(row routes.Function) string { return module + "/functions/" + row.Name + "/lambda" }

// Folder is where assets are kept.
type Folder string

// Function returns the folder that is a function's code.
func (f Folder) Function(row routes.Function) string {
	return filepath.Join(string(f), "functions", row.Name)
}

// Image returns the folder that is the context of the prober's image.
func (f Folder) Image() string { return filepath.Join(string(f), "prober") }

// Compiler writes a main package's binary to a file.
type Compiler func(ctx context.Context, main, out string) error

// ForAWS returns the compiler of real assets, stamped with a version.
func ForAWS(version string) Compiler {
	return func(ctx context.Context, main, out string) error {
		// lambda.norpc leaves out net/rpc, whose reflection keeps every method of the SDK's clients.
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-tags", "lambda.norpc",
			"-ldflags", "-s -w -X '"+module+"/shared/master.Version="+version+"'", "-o", out, main)
		build.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", main, err, output)
		}
		return nil
	}
}

// Placeholders is a Compiler for when only the templates matter. Each file holds its package's name.
func Placeholders(_ context.Context, main, out string) error {
	return os.WriteFile(out, []byte(main+"\n"), 0o755)
}

// Build fills the folder with the given functions and, if it is wanted, the prober's image.
func (f Folder) Build(ctx context.Context, compile Compiler, rows []routes.Function, image bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	binary := func(main, folder, name string) error {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return err
		}
		out := filepath.Join(folder, name)
		if err := compile(ctx, main, out); err != nil {
			return err
		}
		return os.Chmod(out, 0o755) // despite the umask: Lambda and the task run as another user
	}
	for _, row := range rows {
		group.Go(func() error { return binary(Main(row), f.Function(row), "bootstrap") })
	}
	if image {
		group.Go(func() error {
			if err := binary(ProberMain, f.Image(), "prober"); err != nil {
				return err
			}
			return f.finishImage(ctx)
		})
	}
	return group.Wait()
}

// finishImage adds the Dockerfile, and the CA roots that a scratch image lacks.
func (f Folder) finishImage(ctx context.Context) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return fmt.Errorf("finding the source of %s: %w", module, err)
	}
	dockerfile, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(root)), "prober", "Dockerfile"))
	if err != nil {
		return err
	}
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a PEM file can't express a constraint, so skip those roots
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	write := func(name string, content []byte) error {
		path := filepath.Join(f.Image(), name)
		return errors.Join(os.WriteFile(path, content, 0o644), os.Chmod(path, 0o644))
	}
	return errors.Join(write("Dockerfile", dockerfile), write("ca-certificates.crt", roots))
}
