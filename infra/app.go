// Package infra is the CDK app. It builds a master's stacks from the route table
// and the operator's settings. It knows only four functions by name: upkeep, which has
// an alarm of its own, the list and the standby, which others call, and ceiling, the job that enforces daily_cap.
//
// The data stack holds the registry. The service stack holds all that can be
// made again. A certificate and a WAF each have a stack in us-east-1,
// if the settings ask for them.
package infra

import (
	"errors"
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/cxapi"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/infra/settings"
)

// Synthesize writes the cloud assembly to the folder out, and returns what
// cdk-nag and the CDK found wrong with it. It needs no AWS account.
func Synthesize(file *settings.File, built assets.Built, out string) error {
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir: &out, AnalyticsReporting: new(false),
		Context: &map[string]any{"@aws-cdk/core:defaultCrossStackReferences": "strong"},
	})
	registry := newDataStack(app, file)
	newServiceStack(app, file, built, registry, newGlobalStacks(app, file))
	return synthesizeChecked(app)
}

// newStack returns a stack that is bound to a region but to no account, so that
// synthesis looks nothing up.
func newStack(app constructs.Construct, file *settings.File, part settings.Part, description string) awscdk.Stack {
	name, region := file.NameAndRegion(part)
	return awscdk.NewStack(app, &name, &awscdk.StackProps{
		Env: &awscdk.Environment{Region: &region}, Description: &description,
		Tags: &map[string]*string{"opence:master": new(string(file.Name))},
	})
}

func number(n int) *float64 { return new(float64(n)) }

// optional returns nil for 0, which in the settings means none.
func optional(n int) *float64 {
	if n == 0 {
		return nil
	}
	return number(n)
}

// suppressNag exempts a construct from one rule of cdk-nag's AWS Solutions pack, or
// from only the given findings of that rule.
func suppressNag(scope constructs.IConstruct, rule, reason string, only ...any) {
	suppression := &cdknag.NagPackSuppression{Id: new("AwsSolutions-" + rule), Reason: &reason}
	if len(only) > 0 {
		suppression.AppliesTo = &only
	}
	cdknag.NagSuppressions_AddResourceSuppressions(scope, &[]*cdknag.NagPackSuppression{suppression}, new(true))
}

// synthesizeChecked synthesises an app under cdk-nag, and returns the errors and
// warnings that the CDK would only record.
//
//nolint:staticcheck // Messages still returns the deprecated type
func synthesizeChecked(app awscdk.App) error {
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(&cdknag.NagPackProps{Reports: new(false)}), nil)
	var found []error
	for _, stack := range *app.Synth(nil).Stacks() {
		for _, message := range *stack.Messages() {
			if message.Level != cxapi.SynthesisMessageLevel_INFO {
				found = append(found, fmt.Errorf("%s: %v", *message.Id, message.Entry.Data))
			}
		}
	}
	return errors.Join(found...)
}
