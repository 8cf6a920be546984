// Deploy is the program behind the targets of infra/Makefile that need an AWS account.
package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/alecthomas/kong"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/opence-serverless/master/infra/deploy"
	"github.com/opence-serverless/master/infra/settings"
)

type command struct {
	Action   string `arg:"" enum:"deploy,rotate-origin-secret" help:"deploy or rotate-origin-secret."`
	Settings string `required:"" help:"The settings file. The master's key file is beside it."`
}

func main() {
	parsed := kong.Parse(new(command), kong.Name("deploy"))
	parsed.FatalIfErrorf(parsed.Run())
}

func (c *command) Run() error {
	ctx := context.Background()
	file, err := settings.Load(c.Settings)
	if err != nil {
		return err
	}
	keyFile, err := filepath.Abs(filepath.Join(filepath.Dir(c.Settings), string(file.Name)+".key"))
	if err != nil {
		return err
	}
	aws, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(file.Region))
	if err != nil {
		return fmt.Errorf("reading the AWS configuration: %w", err)
	}
	d := &deploy.Deployment{File: file, AWS: aws, Tools: deploy.Programs{Region: file.Region}, KeyFile: keyFile, Out: os.Stdout}
	if c.Action == "rotate-origin-secret" {
		return d.RotateOriginSecret(ctx)
	}
	return d.Deploy(ctx)
}
