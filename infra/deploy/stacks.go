package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/smithy-go"

	"github.com/opence-serverless/master/infra/settings"
)

// deployStacks runs cdk deploy.
func (d *Deployment) deployStacks(ctx context.Context) error {
	if err := d.unprotectFailedDataStack(ctx); err != nil {
		return err
	}
	args := []string{"deploy", "--all"}
	if d.isNew || d.Terminal == nil { // the operator has agreed already, or can't be asked
		args = append(args, "--require-approval", "never")
	}
	d.printStep("Deploying the stacks, which may take 15 minutes")
	if err := d.Tools.CDK(ctx, append(args, d.CDKFlags...)...); err != nil {
		return fmt.Errorf("cdk deploy failed, as it says above; it is safe to run this again: %w", err)
	}
	return nil
}

// wasMade is false for a stack that is absent, or whose creation never began or was undone.
// A failed update has other statuses.
func wasMade(stack *types.Stack) bool {
	return stack != nil && !slices.Contains([]types.StackStatus{
		types.StackStatusReviewInProgress, types.StackStatusRollbackComplete, types.StackStatusRollbackFailed,
	}, stack.StackStatus)
}

// unprotectFailedDataStack lets the CDK replace a data stack whose creation failed. The
// CDK protects a stack before it creates it, and then can't delete it to retry.
func (d *Deployment) unprotectFailedDataStack(ctx context.Context) error {
	data := d.stack(settings.Data)
	found, err := data.describe(ctx)
	if err != nil || found == nil {
		return err
	}
	if wasMade(found) || !aws.ToBool(found.EnableTerminationProtection) {
		return nil
	}
	d.printLine("The stack %s failed to be created, and will be made again.", data.name)
	return data.unprotect(ctx)
}

// removeGlobal deletes a stack in us-east-1, if it exists. The CDK never deletes one that is no longer in the app.
func (d *Deployment) removeGlobal(ctx context.Context, part settings.Part) error {
	if _, err := d.stack(part).describe(ctx); isDenied(err) && !d.File.Has(part) {
		return nil // an account that is limited to another region has no stack there
	}
	return d.remove(ctx, part)
}

// remove deletes a stack, if it exists.
func (d *Deployment) remove(ctx context.Context, part settings.Part) error {
	s := d.stack(part)
	if found, err := s.describe(ctx); err != nil || found == nil {
		return err
	}
	d.printLine("Deleting the stack %s.", s.name)
	if _, err := s.client.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: &s.name}); err != nil {
		return err
	}
	waiter := cloudformation.NewStackDeleteCompleteWaiter(s.client)
	if err := waiter.Wait(ctx, &cloudformation.DescribeStacksInput{StackName: &s.name}, time.Hour); err != nil {
		return fmt.Errorf("%s was not deleted, and its events in CloudFormation's console say why: %w", s.name, err)
	}
	return nil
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

func (s stack) unprotect(ctx context.Context) error {
	_, err := s.client.UpdateTerminationProtection(ctx, &cloudformation.UpdateTerminationProtectionInput{
		StackName: &s.name, EnableTerminationProtection: new(false),
	})
	return err
}
