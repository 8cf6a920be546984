// Synth builds the assets and writes the cloud assembly. It is the app that cdk.json runs.
package main

import (
	"context"
	"path/filepath"

	"github.com/alecthomas/kong"
	"github.com/aws/jsii-runtime-go"

	"github.com/opence-serverless/master/infra"
	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/infra/settings"
)

type command struct {
	Settings     string `required:"" help:"The settings file."`
	Out          string `env:"CDK_OUTDIR" default:"cdk.out" help:"The folder for the cloud assembly."`
	Version      string `default:"dev" help:"The version to stamp the binaries with."`
	Placeholders bool   `help:"Compile nothing: for reading the templates, never for deploying them."`

	InstancesPerShare int `help:"How much of Lambda's concurrency to reserve. make deploy works it out."`
}

func main() {
	parsed := kong.Parse(new(command), kong.Name("synth"))
	parsed.FatalIfErrorf(parsed.Run())
}

func (c *command) Run() error {
	file, err := settings.Load(c.Settings)
	if err != nil {
		return err
	}
	file.InstancesPerShare = c.InstancesPerShare
	out, err := filepath.Abs(c.Out)
	if err != nil {
		return err
	}
	folder, compile := assets.In(out), assets.ForAWS(c.Version)
	if c.Placeholders {
		folder, compile = assets.Folder(filepath.Join(out, "placeholders")), assets.Placeholders
	}
	built, err := folder.Build(context.Background(), compile, file.Functions(), file.HasProberTask())
	if err != nil {
		return err
	}
	defer jsii.Close()
	return infra.Synthesize(file, built, out)
}
