package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo"
)

type exportAtCmd struct {
	When moment `arg:"" help:"A time such as 2026-10-19T18:00:00Z, or how long ago, such as 30m or 7d."`
	exportCmd
}

func (exportAtCmd) Help() string {
	return "DynamoDB restores that moment to a new table, which takes minutes. The command exports that table and " +
		"deletes it. The master is not changed: import the file to bring back what is missing.\n\n" +
		examples("opence-master --stack main export-at 2026-10-19T18:00:00Z --out restored.json")
}

func (c *exportAtCmd) Run(
	ctx context.Context, account awsAccount, settings *config.Settings, identity *config.Identity, out *output,
) (err error) {
	registry, live, _ := settings.Tables()
	client, restored := dynamodb.NewFromConfig(account.Config), fmt.Sprintf("%s-at-%d", registry, c.When.at.Unix())
	_, err = client.RestoreTableToPointInTime(ctx, &dynamodb.RestoreTableToPointInTimeInput{
		SourceTableName: &registry, TargetTableName: &restored, RestoreDateTime: &c.When.at,
		BillingModeOverride: types.BillingModePayPerRequest,
	})
	_, exists := errors.AsType[*types.TableAlreadyExistsException](err)
	_, underway := errors.AsType[*types.TableInUseException](err)
	if _, outside := errors.AsType[*types.InvalidRestoreTimeException](err); outside {
		return usageError(fmt.Sprintf("DynamoDB has no backup of %s: choose a time at least 5 minutes ago, "+
			"within the last %d days, and after the first deployment", c.When, store.BackupDays))
	}
	if err != nil && !exists && !underway { // those two are from a run that was interrupted
		return err
	}
	defer func() { err = errors.Join(err, c.deleteTable(ctx, client, restored)) }()

	fmt.Fprintf(out.stderr, "restoring %s to a new table, which may take 20 minutes\n", c.When)
	waiter := dynamodb.NewTableExistsWaiter(client)
	if err := waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: &restored}, 3*time.Hour); err != nil {
		return err
	}
	db := dynamo.New(client, dynamo.Tables{Registry: restored, Live: live}, time.Now)
	return c.exportCmd.Run(ctx, db, identity, out)
}

// deleteTable runs even after an interrupt, since the table holds what people have asked to have erased.
func (c *exportAtCmd) deleteTable(ctx context.Context, client *dynamodb.Client, table string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if _, err := client.DeleteTable(ctx, &dynamodb.DeleteTableInput{TableName: &table}); err != nil {
		return fmt.Errorf("the temporary table %s still exists: run \"export-at %s\" again to finish, "+
			"and to delete it (%w)", table, c.When, err)
	}
	return nil
}
