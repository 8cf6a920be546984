package deploy

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/opence-serverless/master/infra/assets"
)

// Tools are the programs that a deployment runs.
type Tools interface {
	// Build compiles the functions, the prober and opence-master, and writes the templates.
	Build(ctx context.Context, instancesPerShare int) error
	// ProberImage returns the image that those templates name.
	ProberImage() (v1.Image, error)
	// CDK runs the CDK's command line on those templates.
	CDK(ctx context.Context, args ...string) error
	// Master runs opence-master, and returns what it printed.
	Master(ctx context.Context, args ...string) (string, error)
}

// Programs are the real Tools, run from the infra folder.
type Programs struct {
	Region, SettingsFile, Version string
	// Assembly is the folder for the templates.
	Assembly string
}

// Build implements Tools.
func (p Programs) Build(ctx context.Context, instancesPerShare int) error {
	err := p.run(ctx, "go", "run", "./cmd/synth", "--settings", p.SettingsFile, "--out", p.Assembly,
		"--version", p.Version, "--instances-per-share", strconv.Itoa(instancesPerShare))
	if err != nil {
		return err
	}
	return p.run(ctx, "make", "--silent", "--no-print-directory", "-C", "..", "build")
}

// ProberImage implements Tools.
func (p Programs) ProberImage() (v1.Image, error) { return assets.In(p.Assembly).Image() }

// CDK implements Tools.
func (p Programs) CDK(ctx context.Context, args ...string) error {
	return p.run(ctx, "node_modules/.bin/cdk", append(args, "--app", p.Assembly, "--no-notices")...)
}

// Master implements Tools.
func (p Programs) Master(ctx context.Context, args ...string) (string, error) {
	output, err := p.command(ctx, "../bin/opence-master", args).CombinedOutput()
	return strings.TrimRight(string(output), "\n"), err
}

// run gives a program the terminal, since the CDK asks before it widens a role.
func (p Programs) run(ctx context.Context, program string, args ...string) error {
	cmd := p.command(ctx, program, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}

func (p Programs) command(ctx context.Context, program string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "AWS_REGION="+p.Region)
	return cmd
}
