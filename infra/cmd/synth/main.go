// Synth builds the assets and writes the cloud assembly. It is the app that cdk.json runs.
package main

import (
	"context"
	"os"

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
	folder, err := os.MkdirTemp("", "opence-assets-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	compile := assets.ForAWS(c.Version)
	if c.Placeholders {
		compile = assets.Placeholders
	}
	built := assets.Folder(folder)
	if err := built.Build(context.Background(), compile, file.Functions(), file.HasProberTask()); err != nil {
		return err
	}
	defer jsii.Close()
	return infra.Synthesize(file, built, c.Out)
}
