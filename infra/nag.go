package infra

import (
	"errors"
	"fmt"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/cxapi"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"
)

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
