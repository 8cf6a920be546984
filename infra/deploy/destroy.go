package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	dynamotypes "github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/config"
)

// Destroy deletes the service stack. The key and the registry stay, so Deploy brings the master back.
// typed is the master's name if the operator has confirmed already, or "".
func (d *Deployment) Destroy(ctx context.Context, typed string) error {
	loses := "Its key, publishers and decisions are kept."
	if d.File.Domain == "" {
		loses += " Its cloudfront.net URL is lost for good."
	}
	if err := d.confirmByName(ctx, "takes the master off the internet. "+loses, typed); err != nil {
		return err
	}
	if err := d.remove(ctx, settings.Service); err != nil {
		return err
	}
	d.printLine("The master is down. make deploy brings it back.")
	return nil
}

// DestroyEverything deletes the master for good, but for the key's file. It can be run again after any failure.
func (d *Deployment) DestroyEverything(ctx context.Context, typed string) error {
	if err := d.confirmByName(ctx, "deletes the master for good, with all its data and secrets.", typed); err != nil {
		return err
	}
	stored, err := d.vault().Get(ctx, config.Key)
	if err != nil {
		return err
	}
	if stored != "" {
		if err := d.RecoverKey(ctx); err != nil {
			return err
		}
	}
	if err := d.remove(ctx, settings.Service); err != nil {
		return err
	}
	for _, part := range settings.GlobalParts() {
		if err := d.removeGlobal(ctx, part); err != nil {
			return err
		}
	}
	if err := d.destroyRegistry(ctx); err != nil {
		return err
	}
	if err := d.deleteParameters(ctx); err != nil {
		return err
	}
	if err := d.budget().remove(ctx); err != nil {
		return fmt.Errorf("all is deleted but the budget: %w", err)
	}
	d.printLine("The master %q is gone from AWS.", d.File.Name)
	return nil
}

func (d *Deployment) confirmByName(ctx context.Context, effect, typed string) (err error) {
	if err := d.identify(ctx); err != nil {
		return err
	}
	d.printLine("The master %q, in %s of account %s: this %s", d.File.Name, d.File.Region, d.account, effect)
	if typed == "" && d.Terminal != nil {
		typed, err = d.Terminal.ask("Type its name to go on")
	}
	if err == nil && !strings.EqualFold(typed, string(d.File.Name)) {
		err = fmt.Errorf("nothing was deleted: type the master's name, or add CONFIRM=%s", d.File.Name)
	}
	return err
}

// destroyRegistry deletes the table before its stack, which is the only record of the table's name.
func (d *Deployment) destroyRegistry(ctx context.Context) error {
	data := d.stack(settings.Data)
	if found, err := data.describe(ctx); err != nil || found == nil {
		return err
	}
	held, err := data.client.DescribeStackResources(ctx, &cloudformation.DescribeStackResourcesInput{StackName: &data.name})
	if err != nil {
		return err
	}
	for _, resource := range held.StackResources {
		if aws.ToString(resource.ResourceType) == "AWS::DynamoDB::Table" && resource.PhysicalResourceId != nil {
			if err := d.deleteTable(ctx, resource.PhysicalResourceId); err != nil {
				return err
			}
		}
	}
	if err := data.unprotect(ctx); err != nil {
		return err
	}
	return d.remove(ctx, settings.Data)
}

func (d *Deployment) deleteTable(ctx context.Context, table *string) error {
	client := dynamodb.NewFromConfig(d.AWS)
	_, err := client.UpdateTable(ctx, &dynamodb.UpdateTableInput{TableName: table, DeletionProtectionEnabled: new(false)})
	if _, gone := errors.AsType[*dynamotypes.ResourceNotFoundException](err); gone {
		return nil
	}
	if err != nil {
		return err
	}
	d.printLine("Deleting the table %s. DynamoDB keeps a backup of it for 35 days.", *table)
	_, err = client.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: table})
	return err
}

func (d *Deployment) deleteParameters(ctx context.Context) error {
	client := awsssm.NewFromConfig(d.AWS)
	var names []*string
	path := &awsssm.GetParametersByPathInput{Path: new(d.File.Name.Parameter(""))}
	for pages := awsssm.NewGetParametersByPathPaginator(client, path); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, parameter := range page.Parameters {
			names = append(names, parameter.Name)
		}
	}
	for _, name := range names {
		if _, err := client.DeleteParameter(ctx, &awsssm.DeleteParameterInput{Name: name}); err != nil {
			return err
		}
	}
	return nil
}
