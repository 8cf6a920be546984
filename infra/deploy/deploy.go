// Package deploy is what make deploy does around the CDK: it checks the
// account, creates the secrets that the stack refers to, and prints the next steps.
package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/protocol"
)

// Tools are the programs that a deployment runs.
type Tools interface {
	// Docker fails unless images can be built.
	Docker(ctx context.Context) error
	// CDK runs the CDK's command line.
	CDK(ctx context.Context, args ...string) error
	// Master runs opence-master.
	Master(ctx context.Context, args ...string) error
}

// Deployment is one master, in one account.
type Deployment struct {
	File  *settings.File
	AWS   aws.Config
	Tools Tools
	// KeyFile is the operator's copy of the master's key. A first deployment
	// takes the key from it, or makes it.
	KeyFile string
	Out     io.Writer
}

func (d *Deployment) vault() *ssm.Vault { return ssm.New(awsssm.NewFromConfig(d.AWS), d.File.Name) }

func (d *Deployment) printLine(format string, args ...any) { fmt.Fprintf(d.Out, format+"\n", args...) }

// Deploy makes the account match the settings. It can be run again after any failure.
func (d *Deployment) Deploy(ctx context.Context) error {
	if err := d.check(ctx); err != nil {
		return err
	}
	key, err := d.ensureKey(ctx)
	if err != nil {
		return err
	}
	if err := d.ensureOriginSecret(ctx); err != nil {
		return err
	}
	if err := ssm.EnsureSwitch(ctx, d.vault()); err != nil {
		return err
	}
	if d.File.HasProberTask() {
		d.prepareECS(ctx)
	}
	if err := d.deployStacks(ctx); err != nil {
		return err
	}
	url, err := d.vault().Get(ctx, config.PublicURL)
	if err != nil {
		return err
	}
	state, err := ssm.LoadSwitch(ctx, d.vault())
	if err != nil {
		return err
	}
	d.report(protocol.Master{URL: url, Key: key})
	if state.Off() {
		d.printLine("\n%s", state.Explain(d.File.Name, d.File.Region))
	}
	return d.updateDiscord(ctx)
}

func (d *Deployment) report(line protocol.Master) {
	d.printLine("\nThe master's line of masters.txt:\n\n    %s\n", line)
	if d.File.Stopped {
		d.printLine("The master is stopped: set stack.stopped to false, and deploy again, to start it.")
		return
	}
	if d.File.Domain == "" {
		d.printLine("That URL is lost if the service stack is destroyed: set stack.domain before players pin it.")
	} else if d.File.HostedZoneID == "" {
		d.printLine("Point a CNAME record for %s at DistributionDomain, above.", d.File.Domain)
	}
	if d.File.Master.Probe && !d.File.ProberTask {
		d.printLine("No server is listed until a remote prober runs: see docs/deploying.md.")
	}
	d.printLine("Alarms reach %s only once it has confirmed the e-mail from AWS Notifications.", d.File.AlarmEmail)
	d.printLine("Check the master with: opence-master doctor %s", line)
}

// updateDiscord registers this version's commands, once the bot has been set up.
func (d *Deployment) updateDiscord(ctx context.Context) error {
	if !d.File.Master.Discord.Enabled() {
		return nil
	}
	token, err := d.vault().Get(ctx, config.DiscordToken)
	if err != nil {
		return err
	}
	if token == "" {
		d.printLine("Set up the bot with: AWS_REGION=%s opence-master --stack %s discord setup --token-stdin < FILE",
			d.File.Region, d.File.Name)
		return nil
	}
	if err := d.Tools.Master(ctx, "--stack", string(d.File.Name), "discord", "setup", "--commands-only"); err != nil {
		return fmt.Errorf("the master is deployed, but its Discord commands were not updated: %w", err)
	}
	return nil
}

// prepareECS makes ECS's service-linked role. ECS makes it with an
// account's first cluster, but often too late for that deployment. It can't be in
// a template, which would fail in any account that has it.
func (d *Deployment) prepareECS(ctx context.Context) {
	role := &iam.CreateServiceLinkedRoleInput{AWSServiceName: new("ecs.amazonaws.com")}
	_, err := iam.NewFromConfig(d.AWS).CreateServiceLinkedRole(ctx, role)
	if _, exists := errors.AsType[*types.InvalidInputException](err); err != nil && !exists {
		d.printLine("warning: ECS's service-linked role can't be made, so the prober may need a second deployment: %v", err)
	}
}

// Programs are the real Tools, run from the infra folder.
type Programs struct{ Region string }

// Docker implements Tools.
func (Programs) Docker(ctx context.Context) error {
	return exec.CommandContext(ctx, cmp.Or(os.Getenv("CDK_DOCKER"), "docker"), "info").Run()
}

// CDK implements Tools.
func (p Programs) CDK(ctx context.Context, args ...string) error {
	return p.run(ctx, "node_modules/.bin/cdk", args...)
}

// Master implements Tools.
func (p Programs) Master(ctx context.Context, args ...string) error {
	return p.run(ctx, "go", append([]string{"run", "../cli/opence-master"}, args...)...)
}

// run gives a program the terminal, since the CDK asks before it widens a role.
func (p Programs) run(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "AWS_REGION="+p.Region)
	return cmd.Run()
}
