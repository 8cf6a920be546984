package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/opence-serverless/master/infra/settings"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
)

// newDataStack returns the registry, alone in a stack of its own.
func newDataStack(app constructs.Construct, file *settings.File) awsdynamodb.Table {
	stack := newStack(app, file, settings.Data, "An OpenCE master's registry: its publishers, keys and decisions")
	stack.SetTerminationProtection(new(true))
	props := tableProps(file)
	props.RemovalPolicy, props.DeletionProtection = awscdk.RemovalPolicy_RETAIN, new(true)
	props.PointInTimeRecoverySpecification = &awsdynamodb.PointInTimeRecoverySpecification{
		PointInTimeRecoveryEnabled: new(true), RecoveryPeriodInDays: number(store.BackupDays),
	}
	return awsdynamodb.NewTable(stack, new("Registry"), props)
}

func newLiveTable(stack awscdk.Stack, file *settings.File) awsdynamodb.Table {
	props := tableProps(file)
	props.RemovalPolicy = awscdk.RemovalPolicy_DESTROY
	live := awsdynamodb.NewTable(stack, new("Live"), props)
	suppressNag(live, "DDB3",
		"It holds addresses, which must not outlast their deletion, and servers fill it again as they publish.")
	return live
}

// tableProps returns what both tables have in common. It sets no name, because a retained table
// with a fixed name would block the retry of a failed first deployment.
func tableProps(file *settings.File) *awsdynamodb.TableProps {
	return &awsdynamodb.TableProps{
		PartitionKey:        &awsdynamodb.Attribute{Name: new(dynamo.PartitionKey), Type: awsdynamodb.AttributeType_STRING},
		SortKey:             &awsdynamodb.Attribute{Name: new(dynamo.SortKey), Type: awsdynamodb.AttributeType_STRING},
		TimeToLiveAttribute: new(dynamo.ExpiryAttribute),
		BillingMode:         awsdynamodb.BillingMode_PAY_PER_REQUEST,
		MaxReadRequestUnits: optional(file.MaxReads), MaxWriteRequestUnits: optional(file.MaxWrites),
	}
}
