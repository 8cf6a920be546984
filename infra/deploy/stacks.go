package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/smithy-go"

	"github.com/opence-serverless/master/infra/settings"
)

// deployStacks runs cdk deploy, and then deletes the stacks that the settings no longer ask for.
func (d *Deployment) deployStacks(ctx context.Context) error {
	if err := d.unprotectFailedDataStack(ctx); err != nil {
		return err
	}
	if err := d.Tools.CDK(ctx, "deploy", "--all"); err != nil {
		return fmt.Errorf("cdk deploy failed, as it says above; it is safe to run this again: %w", err)
	}
	for _, part := range settings.GlobalParts() {
		if d.File.Has(part) {
			continue
		}
		if err := d.remove(ctx, d.stack(part)); err != nil {
			d.printLine("warning: the stack %s in %s is not needed, and may still be billed: %v",
				d.stack(part).name, settings.GlobalRegion, err)
		}
	}
	return nil
}

// unprotectFailedDataStack lets the CDK replace a data stack whose creation failed. The
// CDK protects a stack before it creates it, and then can't delete it to retry.
func (d *Deployment) unprotectFailedDataStack(ctx context.Context) error {
	data := d.stack(settings.Data)
	found, err := data.describe(ctx)
	if err != nil || found == nil {
		return err
	}
	// A failed update has other statuses, so a stack with one of these never held data.
	neverMade := found.StackStatus == types.StackStatusRollbackComplete ||
		found.StackStatus == types.StackStatusRollbackFailed
	if !neverMade || !aws.ToBool(found.EnableTerminationProtection) {
		return nil
	}
	d.printLine("The stack %s failed to be created, and will be made again.", data.name)
	_, err = data.client.UpdateTerminationProtection(ctx, &cloudformation.UpdateTerminationProtectionInput{
		StackName: &data.name, EnableTerminationProtection: new(false),
	})
	return err
}

// remove deletes a stack, if it exists. The CDK never deletes a stack that is no longer in the app.
func (d *Deployment) remove(ctx context.Context, s stack) error {
	if found, err := s.describe(ctx); err != nil || found == nil {
		return err
	}
	d.printLine("Deleting the stack %s, which the settings no longer ask for.", s.name)
	if _, err := s.client.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &s.name}); err != nil {
		return err
	}
	waiter := cloudformation.NewStackDeleteCompleteWaiter(s.client)
	return waiter.Wait(ctx, &cloudformation.DescribeStacksInput{StackName: &s.name}, 5*time.Minute)
}

// stack is a CloudFormation stack, and a client for its region.
type stack struct {
	name   string
	client *cloudformation.Client
}

func (d *Deployment) stack(part settings.Part) stack {
	name, region := d.File.NameAndRegion(part)
	client := cloudformation.NewFromConfig(d.AWS, func(o *cloudformation.Options) { o.Region = region })
	return stack{name: name, client: client}
}

// describe returns nil if there is no such stack.
func (s stack) describe(ctx context.Context) (*types.Stack, error) {
	out, err := s.client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &s.name})
	// CloudFormation has no error code for this.
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && strings.Contains(refusal.ErrorMessage(), "does not exist") {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the stack %s: %w", s.name, err)
	}
	return &out.Stacks[0], nil
}
