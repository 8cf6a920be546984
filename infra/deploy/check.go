package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	cfntypes "github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"

	"github.com/opence-serverless/master/infra/settings"
)

// identify learns which account the credentials are for.
func (d *Deployment) identify(ctx context.Context) error {
	caller, err := sts.NewFromConfig(d.AWS).GetCallerIdentity(ctx, nil)
	if err != nil {
		return fmt.Errorf("no AWS credentials work here: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
			"or AWS_PROFILE\n%w", err)
	}
	d.account = aws.ToString(caller.Account)
	return nil
}

// check returns every problem that would stop the deployment. It changes nothing in the account.
func (d *Deployment) check(ctx context.Context) error {
	if d.File.AlarmEmail == "" {
		return &settings.Error{
			Field:   "stack.alarm_email",
			Problem: "must be set in " + d.SettingsFile + ", or nobody would hear of an outage or a large bill",
		}
	}
	if err := d.identify(ctx); err != nil {
		return err
	}
	d.printStep("Checking account %s, for the master %q in %s", d.account, d.File.Name, d.File.Region)
	service, err := d.stack(settings.Service).describe(ctx)
	if isDenied(err) {
		return fmt.Errorf("these credentials may not use CloudFormation in %s. They must be an administrator's, "+
			"and if the account is limited to one region, stack.region must be that one\n%w", d.File.Region, err)
	}
	if err != nil {
		return err
	}
	d.isNew = !wasMade(service)
	return errors.Join(d.checkFunctionURLs(ctx), d.checkGlobalRegion(ctx), d.planConcurrency(ctx))
}

// isDenied reports whether IAM, or a policy on the whole account, refused a call.
func isDenied(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && strings.HasPrefix(refusal.ErrorCode(), "AccessDenied")
}

// checkGlobalRegion refuses the settings that need a stack in us-east-1, if the account can't have one.
func (d *Deployment) checkGlobalRegion(ctx context.Context) error {
	var errs []error
	for _, option := range []struct {
		part           settings.Part
		field, instead string
	}{
		{
			settings.Certificate, "stack.hosted_zone_id",
			"request a certificate in ACM's console there, and set stack.certificate_arn too",
		},
		{settings.WAF, "stack.waf_rate", "set it to 0"},
	} {
		if !d.File.Has(option.part) {
			continue
		}
		_, err := d.stack(option.part).describe(ctx)
		if isDenied(err) {
			err = &settings.Error{Field: option.field, Problem: fmt.Sprintf(
				"needs a stack in %s, which this account may not have: %s", settings.GlobalRegion, option.instead)}
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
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
