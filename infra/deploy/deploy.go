// Package deploy is what make deploy does around the CDK: it checks the account, makes
// what no template can, uploads the prober's image, and checks the master afterwards.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/config/ssm"
)

// Deployment is one master, in one account. Call SettleRegion before its other methods.
type Deployment struct {
	File         *settings.File
	SettingsFile string
	AWS          aws.Config
	Tools        Tools
	// KeyFile is the operator's copy of the master's key. A first deployment
	// takes the key from it, or makes it.
	KeyFile string
	// CDKFlags are added to cdk deploy and cdk diff.
	CDKFlags []string

	Out      io.Writer
	Terminal *Terminal
	// OutIsKept is set when others may read the output later, as in a CI job.
	OutIsKept bool
	// DoctorPause is the wait before doctor tries a new master again.
	DoctorPause time.Duration

	account     string // set by identify
	lambdaLimit int    // set by planConcurrency, if AWS tells it
	isNew       bool   // set by check: the master has no service stack yet
}

func (d *Deployment) vault() *ssm.Vault { return ssm.New(awsssm.NewFromConfig(d.AWS), d.File.Name) }

func (d *Deployment) printLine(format string, args ...any) { fmt.Fprintf(d.Out, format+"\n", args...) }

func (d *Deployment) printStep(format string, args ...any) { d.printLine("\n==> "+format, args...) }

// Deploy makes the account match the settings. It can be run again after any failure.
func (d *Deployment) Deploy(ctx context.Context) error {
	if err := d.check(ctx); err != nil {
		return err
	}
	d.printBill()
	d.warnOfFreePlan(ctx)
	if d.isNew && d.Terminal != nil {
		yes, err := d.Terminal.confirm("Make the master, with the IAM roles that it needs?")
		if err != nil || !yes {
			return errors.Join(errors.New("nothing was made"), err)
		}
	}
	if err := d.explainConcurrency(ctx); err != nil {
		return err
	}
	key, err := d.ensureKey(ctx)
	if err != nil {
		return err
	}
	if err := d.ensureOriginSecret(ctx); err != nil {
		return err
	}
	if err := d.prepare(ctx); err != nil {
		return err
	}
	if err := d.deployStacks(ctx); err != nil {
		return err
	}
	d.tidy(ctx)
	return d.finish(ctx, key)
}

// Diff shows what Deploy would change in the stacks.
func (d *Deployment) Diff(ctx context.Context) error {
	if err := d.identify(ctx); err != nil {
		return err
	}
	if err := d.planConcurrency(ctx); err != nil {
		return err
	}
	if err := d.build(ctx); err != nil {
		return err
	}
	return d.Tools.CDK(ctx, append([]string{"diff"}, d.CDKFlags...)...)
}

func (d *Deployment) build(ctx context.Context) error {
	d.printStep("Building the programs and the templates, which takes a few minutes the first time")
	if err := d.Tools.Build(ctx, d.File.InstancesPerShare); err != nil {
		return fmt.Errorf("the build failed, as it says above: %w", err)
	}
	return nil
}

// prepare writes the templates, and makes what they refer to.
func (d *Deployment) prepare(ctx context.Context) error {
	if err := d.build(ctx); err != nil {
		return err
	}
	if err := ssm.EnsureSwitch(ctx, d.vault()); err != nil {
		return err
	}
	if err := d.bootstrap(ctx); err != nil || !d.File.HasProberTask() {
		return err
	}
	d.prepareECS(ctx)
	d.printStep("Uploading the prober's image")
	if err := d.pushImage(ctx); err != nil {
		return fmt.Errorf("uploading the prober's image failed; it is safe to run this again: %w", err)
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

// tidy sets the budget, and deletes the stacks that the settings no longer ask for.
func (d *Deployment) tidy(ctx context.Context) {
	budgetErr := d.budget().set(ctx, d.File.MonthlyBudget, d.File.AlarmEmail)
	budgetIsMissing := budgetErr != nil && d.File.MonthlyBudget > 0
	if budgetIsMissing {
		d.printLine("warning: the budget alert can't be set, so watch the bill another way: %v", budgetErr)
	}
	for _, part := range settings.GlobalParts() {
		if d.File.Has(part) || part == settings.OldBudget && budgetIsMissing {
			continue
		}
		if err := d.removeGlobal(ctx, part); err != nil {
			d.printLine("warning: the stack %s in %s is not needed, and may still be billed: %v",
				d.stack(part).name, settings.GlobalRegion, err)
		}
	}
}
