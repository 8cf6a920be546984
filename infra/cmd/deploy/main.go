// Deploy is the program behind the targets of infra/Makefile that need an AWS account.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/mattn/go-isatty"

	"github.com/opence-serverless/master/infra/deploy"
	"github.com/opence-serverless/master/infra/settings"
)

type command struct {
	Action   string `arg:"" enum:"deploy,diff,rotate-origin-secret,request-quota,recover-key,destroy,destroy-everything" help:"One of ${enum}."`
	Settings string `required:"" help:"The settings file. The master's key file is beside it."`
	Out      string `env:"CDK_OUTDIR" default:"cdk.out" help:"The folder for the cloud assembly."`
	Version  string `env:"VERSION" default:"dev" help:"The version to stamp the binaries with."`
	CDKFlags string `env:"CDK_FLAGS" help:"More flags for cdk deploy or cdk diff."`
	Confirm  string `env:"CONFIRM" help:"The master's name, to destroy it without being asked."`
}

func main() {
	parsed := kong.Parse(new(command), kong.Name("deploy"))
	parsed.FatalIfErrorf(parsed.Run())
}

func (c *command) Run() error {
	ctx := context.Background()
	d, err := c.open(ctx)
	if err != nil {
		return err
	}
	switch c.Action {
	case "diff":
		return d.Diff(ctx)
	case "rotate-origin-secret":
		return d.RotateOriginSecret(ctx)
	case "request-quota":
		return d.RequestQuota(ctx)
	case "recover-key":
		return d.RecoverKey(ctx)
	case "destroy":
		return d.Destroy(ctx, c.Confirm)
	case "destroy-everything":
		return d.DestroyEverything(ctx, c.Confirm)
	}
	return d.Deploy(ctx)
}

func (c *command) open(ctx context.Context) (*deploy.Deployment, error) {
	path, err := filepath.Abs(c.Settings)
	if err != nil {
		return nil, err
	}
	d := &deploy.Deployment{
		SettingsFile: path, CDKFlags: strings.Fields(c.CDKFlags),
		Out: os.Stdout, OutIsKept: os.Getenv("CI") != "", DoctorPause: 15 * time.Second,
	}
	if isatty.IsTerminal(os.Stdin.Fd()) {
		d.Terminal = deploy.NewTerminal(os.Stdin, os.Stdout)
	}
	d.AWS, err = awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) && c.Action == "deploy" {
		if err := deploy.CreateSettings(path, d.AWS.Region, d.Terminal); err != nil {
			return nil, err
		}
	}
	d.File, err = settings.Load(path)
	if err != nil {
		return nil, err
	}
	if err := d.SettleRegion(ctx); err != nil {
		return nil, err
	}
	d.KeyFile = filepath.Join(filepath.Dir(path), string(d.File.Name)+".key")
	d.Tools = deploy.Programs{Region: d.File.Region, SettingsFile: path, Version: c.Version, Assembly: c.Out}
	return d, nil
}
