package deploy

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/opence-serverless/master/infra/settings"
)

// bootstrapVersion is the parameter that cdk bootstrap leaves in a region.
const bootstrapVersion = "/cdk-bootstrap/hnb659fds/version"

// unreserved is how many instances Lambda makes an account leave unreserved.
const unreserved = 100

// check returns every problem that would stop the deployment. It changes nothing.
func (d *Deployment) check(ctx context.Context) error {
	if d.File.AlarmEmail == "" {
		return &settings.Error{
			Field:   "stack.alarm_email",
			Problem: "must be set in the settings file, or nobody would hear of an outage or a large bill",
		}
	}
	caller, err := sts.NewFromConfig(d.AWS).GetCallerIdentity(ctx, nil)
	if err != nil {
		return fmt.Errorf("no AWS credentials work here: sign in with the AWS CLI, or set AWS_PROFILE\n%w", err)
	}
	account := aws.ToString(caller.Account)
	d.printLine("Deploying the master %q to account %s, in %s.", d.File.Name, account, d.File.Region)

	errs := []error{d.checkFunctionURLs(ctx), d.checkConcurrency(ctx)}
	for _, region := range d.File.Regions() {
		errs = append(errs, d.checkBootstrap(ctx, account, region))
	}
	if d.File.HasProberTask() {
		if err := d.Tools.Docker(ctx); err != nil {
			errs = append(errs, fmt.Errorf("the prober's image needs Docker: start it, "+
				"name another builder in CDK_DOCKER, or set stack.prober_task to false (%w)", err))
		}
	}
	return errors.Join(errs...)
}

func (d *Deployment) checkBootstrap(ctx context.Context, account, region string) error {
	client := ssm.NewFromConfig(d.AWS, func(o *ssm.Options) { o.Region = region })
	_, err := client.GetParameter(ctx, &ssm.GetParameterInput{Name: new(bootstrapVersion)})
	if _, absent := errors.AsType[*types.ParameterNotFound](err); absent {
		return fmt.Errorf("the CDK is not bootstrapped in %s of account %s: run \"make -C infra bootstrap\"", region, account)
	}
	return err
}

// checkFunctionURLs asks AWS whether the region has function URLs, since newer regions get them late.
func (d *Deployment) checkFunctionURLs(ctx context.Context) error {
	_, err := cloudformation.NewFromConfig(d.AWS).DescribeType(ctx, &cloudformation.DescribeTypeInput{
		Type: cfntypes.RegistryTypeResource, TypeName: new("AWS::Lambda::Url"),
	})
	if _, absent := errors.AsType[*cfntypes.TypeNotFoundException](err); absent {
		return &settings.Error{
			Field:   "stack.region",
			Problem: fmt.Sprintf("must have Lambda's function URLs, and %s has none: choose an older region", d.File.Region),
		}
	}
	if err != nil {
		d.printLine("warning: can't tell whether %s has Lambda's function URLs: %v", d.File.Region, err)
	}
	return nil
}

func (d *Deployment) checkConcurrency(ctx context.Context) error {
	account, err := lambda.NewFromConfig(d.AWS).GetAccountSettings(ctx, nil)
	if err != nil && d.File.ReservedConcurrency == 0 { // with nothing reserved, the limit can't fail the deployment
		d.printLine("warning: the account's Lambda limits can't be read: %v", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading the account's Lambda limits: %w", err)
	}
	// Compare with the whole limit: the account's unreserved count already excludes what this master reserved before.
	limit, reserved := int(account.AccountLimit.ConcurrentExecutions), 0
	for _, row := range d.File.Functions() {
		if len(row.Paths) > 0 {
			reserved += d.File.ReservedConcurrency
		}
	}
	if reserved > 0 && limit-reserved < unreserved {
		return &settings.Error{Field: "stack.reserved_concurrency", Problem: fmt.Sprintf(
			"needs a Lambda concurrency of %d, and the account has %d: set it to 0, or ask for more in Service Quotas",
			reserved+unreserved, limit)}
	}
	if limit < unreserved {
		d.printLine("warning: this account runs only %d Lambda instances at once, so a burst will be throttled: "+
			"ask for 1000 in Service Quotas", limit)
	}
	return nil
}
