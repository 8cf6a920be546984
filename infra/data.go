package infra

import (
	"cmp"
	"math"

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

// newLiveTable returns the table of servers and nonces, which takes nearly every write.
func newLiveTable(stack awscdk.Stack, file *settings.File) awsdynamodb.Table {
	props := tableProps(file)
	if !file.Provisioned {
		return newUnbackedTable(stack, "Live", props)
	}
	least := number(file.MinUnits)
	props.BillingMode, props.ReadCapacity, props.WriteCapacity = awsdynamodb.BillingMode_PROVISIONED, least, least
	props.MaxReadRequestUnits, props.MaxWriteRequestUnits = nil, nil
	live := newUnbackedTable(stack, "Live", props)
	upTo := func(most int) *awsdynamodb.EnableScalingProps {
		return &awsdynamodb.EnableScalingProps{
			MinCapacity: least, MaxCapacity: number(max(file.MinUnits, cmp.Or(most, settings.MaxUnits))),
		}
	}
	aimFor := func(share float64) *awsdynamodb.UtilizationScalingProps {
		return &awsdynamodb.UtilizationScalingProps{TargetUtilizationPercent: new(math.Round(100 * share))}
	}
	live.AutoScaleReadCapacity(upTo(file.MaxReads)).ScaleOnUtilization(aimFor(dynamo.ReadTarget))
	live.AutoScaleWriteCapacity(upTo(file.MaxWrites)).ScaleOnUtilization(aimFor(dynamo.WriteTarget))
	return live
}

// newScratchTable returns the table of all other short-lived items. Strangers drive those, so it is always on demand.
func newScratchTable(stack awscdk.Stack, file *settings.File) awsdynamodb.Table {
	return newUnbackedTable(stack, "Scratch", tableProps(file))
}

func newUnbackedTable(stack awscdk.Stack, id string, props *awsdynamodb.TableProps) awsdynamodb.Table {
	props.RemovalPolicy = awscdk.RemovalPolicy_DESTROY
	table := awsdynamodb.NewTable(stack, &id, props)
	suppressNag(table, "DDB3", "It holds addresses, which must not outlast their deletion, and it fills again by itself.")
	return table
}

// tableProps returns what the tables have in common. It sets no name, because a retained table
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
