package dynamo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// CreateTables makes whichever of the tables is missing, and waits for it.
func (s *Store) CreateTables(ctx context.Context) error {
	for _, name := range s.tables.names() {
		_, err := s.client.CreateTable(ctx, &dynamodb.CreateTableInput{
			TableName:   &name,
			BillingMode: types.BillingModePayPerRequest,
			AttributeDefinitions: []types.AttributeDefinition{
				{AttributeName: aws.String(PartitionKey), AttributeType: types.ScalarAttributeTypeS},
				{AttributeName: aws.String(SortKey), AttributeType: types.ScalarAttributeTypeS},
			},
			KeySchema: []types.KeySchemaElement{
				{AttributeName: aws.String(PartitionKey), KeyType: types.KeyTypeHash},
				{AttributeName: aws.String(SortKey), KeyType: types.KeyTypeRange},
			},
		})
		if _, exists := errors.AsType[*types.ResourceInUseException](err); err != nil && !exists {
			return fmt.Errorf("creating the table %s: %w", name, err)
		}
		if err := s.awaitTable(ctx, name); err != nil {
			return fmt.Errorf("waiting for the table %s: %w", name, err)
		}
	}
	return nil
}

func (s *Store) awaitTable(ctx context.Context, name string) error {
	waiter := dynamodb.NewTableExistsWaiter(s.client, func(o *dynamodb.TableExistsWaiterOptions) {
		o.MinDelay = time.Second
		o.Retryable = func(
			_ context.Context, _ *dynamodb.DescribeTableInput, out *dynamodb.DescribeTableOutput, err error,
		) (bool, error) {
			if _, unseen := errors.AsType[*types.ResourceNotFoundException](err); unseen {
				return true, nil
			}
			return err == nil && out.Table.TableStatus == types.TableStatusCreating, err
		}
	})
	return waiter.Wait(ctx, &dynamodb.DescribeTableInput{TableName: &name}, 5*time.Minute)
}

// EnableExpiry has DynamoDB remove expired items from the tables.
func (s *Store) EnableExpiry(ctx context.Context) error {
	for _, name := range s.tables.names() {
		current, err := s.client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &name})
		if err == nil && current.TimeToLiveDescription.TimeToLiveStatus == types.TimeToLiveStatusDisabled {
			_, err = s.client.UpdateTimeToLive(ctx, &dynamodb.UpdateTimeToLiveInput{
				TableName: &name,
				TimeToLiveSpecification: &types.TimeToLiveSpecification{
					AttributeName: aws.String(ExpiryAttribute), Enabled: aws.Bool(true),
				},
			})
		}
		if err != nil {
			return fmt.Errorf("turning on TTL for the table %s: %w", name, err)
		}
	}
	return nil
}
