package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/opence-serverless/master/infra/deploy"
	"github.com/opence-serverless/master/infra/deploy/deploytest"
	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/config/ssm/ssmtest"
	"github.com/opence-serverless/master/tools/image"
)

// region is the profile's.
const region = "eu-west-1"

// account is a deployment to an empty stand-in for AWS, and stands in for the tools itself.
type account struct {
	*deploytest.Account
	*ssmtest.Server
	*deploy.Deployment
	t      *testing.T
	output strings.Builder

	failDeploy        int      // the number of the cdk deploy that fails
	failDoctor        int      // how many more runs of doctor fail
	instancesPerShare int      // of the last build
	deployedWith      []string // the origin secrets that each cdk deploy found
	cdk, commands     []string
}

func newAccount(t *testing.T, more string) *account {
	a := newUnsettledAccount(t, "[stack]\nalarm_email = 'ops@example.org'\n"+more)
	check(t, a.SettleRegion(t.Context()))
	return a
}

func newUnsettledAccount(t *testing.T, text string) *account {
	file, err := settings.Parse(text)
	check(t, err)
	a, folder := &account{Account: deploytest.New(t), t: t}, t.TempDir()
	a.Server = a.Parameters
	a.Deployment = &deploy.Deployment{
		File: file, SettingsFile: filepath.Join(folder, "settings.toml"), KeyFile: filepath.Join(folder, "main.key"),
		Tools: a, Out: &a.output,
		AWS: aws.Config{
			Region: region, BaseEndpoint: &a.URL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
		},
	}
	check(t, os.WriteFile(a.SettingsFile, []byte(text), 0o600))
	return a
}

// answer gives the deployment a terminal, in which the operator types these lines.
func (a *account) answer(lines string) {
	a.Terminal = deploy.NewTerminal(strings.NewReader(lines), &a.output)
}

func (a *account) wantSaid(texts ...string) {
	a.t.Helper()
	for _, text := range texts {
		if !strings.Contains(a.output.String(), text) {
			a.t.Errorf("it did not say %q:\n%s", text, &a.output)
		}
	}
}

func (a *account) wantNotSaid(text string) {
	a.t.Helper()
	if strings.Contains(a.output.String(), text) {
		a.t.Errorf("it said %q:\n%s", text, &a.output)
	}
}

func (a *account) Build(_ context.Context, instancesPerShare int) error {
	a.instancesPerShare = instancesPerShare
	return nil
}

func (a *account) ProberImage() (v1.Image, error) { return image.Build(image.Spec{Arch: "arm64"}) }

func (a *account) CDK(_ context.Context, args ...string) error {
	a.cdk = append(a.cdk, strings.Join(args, " "))
	if args[0] == "bootstrap" {
		a.Set(deploytest.BootstrapVersion, "30")
	}
	if args[0] != "deploy" {
		return nil
	}
	a.deployedWith = append(a.deployedWith, a.Get(originParameter).Value)
	// CloudFormation reads these two, and only as plain strings.
	if len(a.deployedWith) == a.failDeploy ||
		a.Get(originParameter).Type != "String" || a.Get(publicKeyParameter).Type != "String" {
		return errors.New("rolled back")
	}
	a.Set("/opence/main/PUBLIC_URL", "https://d111.cloudfront.net")
	a.Stacks[a.File.Region+" opence-main-service"] = &deploytest.Stack{Status: "CREATE_COMPLETE", Template: fmt.Appendf(nil,
		`{"Resources":{"All":{"Properties":{"ReservedConcurrentExecutions":%d}}}}`, a.instancesPerShare*a.File.Shares())}
	return nil
}

func (a *account) Master(_ context.Context, args ...string) (string, error) {
	a.commands = append(a.commands, strings.Join(args, " "))
	switch {
	case args[0] != "doctor":
		return "https://sign-in", nil
	case a.failDoctor > 0:
		a.failDoctor--
		return "doctor's report", errors.New("exit status 1")
	}
	return "doctor's report", nil
}

func (a *account) discordCommands() []string {
	return slices.DeleteFunc(slices.Clone(a.commands), func(command string) bool { return !strings.Contains(command, "discord") })
}
