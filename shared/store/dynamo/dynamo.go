// Package dynamo is the store on DynamoDB.
package dynamo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/store"
)

// Tables names a master's tables.
type Tables struct {
	Registry, Live string
	// Scratch is optional. It takes over the live items but for StaysInLive, so that Live can have provisioned capacity.
	Scratch string
}

func (t Tables) names() []string {
	if t.Scratch == "" {
		return []string{t.Registry, t.Live}
	}
	return []string{t.Registry, t.Live, t.Scratch}
}

// Store implements store.Store.
type Store struct {
	client *dynamodb.Client
	tables Tables
	now    func() time.Time
}

// New returns the store in the given tables.
func New(client *dynamodb.Client, tables Tables, now func() time.Time) *Store {
	return &Store{client, tables, now}
}

func (s *Store) table(key store.Key) *string {
	switch {
	case key.Kind.Table == store.Registry:
		return &s.tables.Registry
	case s.tables.Scratch == "" || StaysInLive(key):
		return &s.tables.Live
	default:
		return &s.tables.Scratch
	}
}

const (
	maxBatch         = 100
	unprocessedTries = 8
)

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	found := make(map[itemID]attributes, len(keys))
	var distinct []store.Key
	for _, key := range keys {
		if _, seen := found[s.itemID(key)]; !seen {
			found[s.itemID(key)], distinct = nil, append(distinct, key)
		}
	}
	for batch := range slices.Chunk(distinct, maxBatch) {
		if err := s.getBatch(ctx, batch, found); err != nil {
			return nil, err
		}
	}
	items := make([]store.Item, len(keys))
	for i, key := range keys {
		items[i] = decode(key, found[s.itemID(key)])
		if items[i].Expired(s.now()) {
			items[i] = store.Item{Key: key}
		}
	}
	return items, nil
}

// itemID identifies an item across the tables.
type itemID struct{ table, partition, sort string }

func (s *Store) itemID(key store.Key) itemID {
	return itemID{*s.table(key), key.Partition(), key.Sort}
}

func (s *Store) getBatch(ctx context.Context, keys []store.Key, found map[itemID]attributes) error {
	wanted := map[string]types.KeysAndAttributes{}
	for _, key := range keys {
		table := *s.table(key)
		wanted[table] = types.KeysAndAttributes{Keys: append(wanted[table].Keys, encodeKey(key))}
	}
	for try := range unprocessedTries {
		for table, part := range wanted {
			wanted[table] = types.KeysAndAttributes{Keys: part.Keys, ConsistentRead: aws.Bool(true)}
		}
		out, err := s.client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: wanted})
		if err != nil {
			return withFault(err)
		}
		for table, items := range out.Responses {
			for _, item := range items {
				found[itemID{table, text(item[PartitionKey]), text(item[SortKey])}] = item
			}
		}
		wanted = out.UnprocessedKeys
		if len(wanted) == 0 {
			return nil
		}
		if !sleep.For(ctx, rand.N(10*time.Millisecond<<try)) {
			return ctx.Err()
		}
	}
	return fmt.Errorf("%w: keys were left unread after %d tries", store.ErrThrottled, unprocessedTries)
}

// Range implements store.Store.
func (s *Store) Range(ctx context.Context, q store.Query) ([]store.Item, error) {
	low, high := q.Bounds()
	if low > high {
		return nil, nil
	}
	in := &dynamodb.QueryInput{
		TableName:                 s.table(q.Key("")),
		ConsistentRead:            aws.Bool(true),
		ScanIndexForward:          aws.Bool(!q.Reverse),
		KeyConditionExpression:    aws.String("pk = :pk AND sk <= :high"),
		ExpressionAttributeValues: attributes{":pk": ofText(q.Key("").Partition()), ":high": ofText(high)},
	}
	if low != "" { // DynamoDB refuses an empty key
		in.KeyConditionExpression = aws.String("pk = :pk AND sk BETWEEN :low AND :high")
		in.ExpressionAttributeValues[":low"] = ofText(low)
	}
	if q.Limit > 0 {
		in.Limit = aws.Int32(int32(min(q.Limit, 1<<20)) + 1) // one may be After
	}
	var items []store.Item
	for {
		page, err := s.client.Query(ctx, in)
		if err != nil {
			return nil, withFault(err)
		}
		for _, raw := range page.Items {
			it := decode(q.Key(text(raw[SortKey])), raw)
			if it.Sort == q.After || it.Expired(s.now()) {
				continue
			}
			items = append(items, it)
			if len(items) == q.Limit {
				return items, nil
			}
		}
		in.ExclusiveStartKey = page.LastEvaluatedKey
		if len(in.ExclusiveStartKey) == 0 {
			return items, nil
		}
	}
}

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, writes ...store.Write) error {
	if err := store.Validate(writes); err != nil || len(writes) == 0 {
		return err
	}
	parts := make([]types.TransactWriteItem, len(writes))
	for i, w := range writes {
		parts[i] = s.encodeWrite(w)
	}
	var err error
	switch put, del := parts[0].Put, parts[0].Delete; {
	case len(parts) == 1 && put != nil:
		_, err = s.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: put.TableName, Item: put.Item,
			ConditionExpression: put.ConditionExpression, ExpressionAttributeValues: put.ExpressionAttributeValues})
	case len(parts) == 1 && del != nil:
		_, err = s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: del.TableName, Key: del.Key,
			ConditionExpression: del.ConditionExpression, ExpressionAttributeValues: del.ExpressionAttributeValues})
	default:
		_, err = s.client.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: parts})
	}
	return classify(err)
}

func classify(err error) error {
	if conditionFailed(err) {
		return store.ErrConflict
	}
	if _, ok := errors.AsType[*types.TransactionConflictException](err); ok {
		return store.ErrBusy
	}
	if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		for _, reason := range cancelled.CancellationReasons {
			switch aws.ToString(reason.Code) {
			case "ConditionalCheckFailed":
				return store.ErrConflict
			case "TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded":
				return store.ErrBusy
			}
		}
	}
	return withFault(err)
}

func conditionFailed(err error) bool {
	_, failed := errors.AsType[*types.ConditionalCheckFailedException](err)
	return failed
}

// Add implements store.Store.
func (s *Store) Add(ctx context.Context, key store.Key, delta, expires int64) (int64, error) {
	const (
		unexpired = "attribute_not_exists(expires) OR expires > :now"
		expired   = "expires <= :now"
	)
	update := func(condition, expression string) (int64, error) {
		values := attributes{
			":delta": ofNumber(delta), ":now": ofNumber(s.now().Unix()), ":expires": ofNumber(cmp.Or(expires, farFuture)),
		}
		out, err := s.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
			TableName: s.table(key), Key: encodeKey(key), ReturnValues: types.ReturnValueAllNew,
			ConditionExpression: &condition, UpdateExpression: &expression, ExpressionAttributeValues: values,
		}, func(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} })
		if err != nil {
			return 0, err
		}
		return number(out.Attributes[countAttribute]), nil
	}
	// A failed condition counted nothing, so trying again after one can't count twice.
	for range 2 {
		if sum, err := update(unexpired, "SET expires = :expires ADD n :delta"); !conditionFailed(err) {
			return sum, err
		}
		if sum, err := update(expired, "SET expires = :expires, n = :delta"); !conditionFailed(err) {
			return sum, err
		}
	}
	return 0, fmt.Errorf("a %s counter keeps expiring as it is added to", key.Kind.Name)
}
