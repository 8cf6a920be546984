// Package assets builds what the stack uploads: a binary for each function, and the prober's image.
package assets

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/tools/image"
)

const module = "github.com/opence-serverless/master"

// ProberMain is the package of the prober's binary.
const ProberMain = module + "/prober/cmd/prober"

// Main returns the package of a function's binary.
func Main(row routes.Function) string { return module + "/functions/" + row.Name + "/lambda" }

// MainMetadata is the key, in the metadata of a function or a task, of the Go
// package that it runs.
const MainMetadata = "opence:main"

// BootstrapQualifier is in the names of what cdk bootstrap makes.
const BootstrapQualifier = "hnb659fds"

// Repository returns the name of the image repository that cdk bootstrap makes.
func Repository(account, region string) string {
	return "cdk-" + BootstrapQualifier + "-container-assets-" + account + "-" + region
}

// Folder is where assets are kept.
type Folder string

// In returns the folder for a cloud assembly's binaries. It is kept, so that Go links only those that have changed.
func In(assembly string) Folder { return Folder(filepath.Join(assembly, "binaries")) }

// Built is a folder that Build has filled.
type Built struct {
	Folder
	// ImageDigest names the prober's image, if there is one.
	ImageDigest string
}

// Function returns the folder that is a function's code.
func (f Folder) Function(row routes.Function) string {
	return filepath.Join(string(f), "functions", row.Name)
}

// Image returns the prober's image.
func (f Folder) Image() (v1.Image, error) {
	prober, err := os.ReadFile(filepath.Join(string(f), "prober"))
	if err != nil {
		return nil, err
	}
	return image.Build(image.Spec{
		Arch: "arm64", Programs: map[string][]byte{"/prober": prober}, Config: v1.Config{Entrypoint: []string{"/prober"}},
	})
}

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
func (f Folder) Build(ctx context.Context, compile Compiler, rows []routes.Function, withImage bool) (Built, error) {
	built := Built{Folder: f}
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
	if withImage {
		group.Go(func() (err error) {
			if err := binary(ProberMain, string(f), "prober"); err != nil {
				return err
			}
			built.ImageDigest, err = f.imageDigest()
			return err
		})
	}
	err := group.Wait()
	return built, err
}

func (f Folder) imageDigest() (string, error) {
	built, err := f.Image()
	if err != nil {
		return "", err
	}
	digest, err := built.Digest()
	return digest.String(), err
}
