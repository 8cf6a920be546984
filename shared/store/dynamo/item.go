package dynamo

import (
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/opence-serverless/master/shared/store"
)

// The attributes that a table's definition names. Both keys are strings.
const (
	PartitionKey    = "pk"
	SortKey         = "sk"
	ExpiryAttribute = "expires"
)

// The other attributes have short names, because names are billed too.
const (
	versionAttribute = "v"
	formatAttribute  = "f"
	dataAttribute    = "d"
	countAttribute   = "n"
)

// farFuture is the expiry of a counter that has none, so that one update
// expression serves every counter.
const farFuture = 253402300799

type attributes = map[string]types.AttributeValue

func ofText(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func ofNumber(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func text(a types.AttributeValue) string {
	if s, ok := a.(*types.AttributeValueMemberS); ok {
		return s.Value
	}
	return ""
}

func number(a types.AttributeValue) int64 {
	if n, ok := a.(*types.AttributeValueMemberN); ok {
		value, _ := strconv.ParseInt(n.Value, 10, 64) // we write only int64s
		return value
	}
	return 0
}

func encodeKey(key store.Key) attributes {
	return attributes{PartitionKey: ofText(key.Partition()), SortKey: ofText(key.Sort)}
}

func encode(it store.Item) attributes {
	a := encodeKey(it.Key)
	a[versionAttribute], a[formatAttribute] = ofText(string(it.Version)), ofNumber(int64(it.Format))
	if len(it.Data) > 0 {
		a[dataAttribute] = &types.AttributeValueMemberB{Value: it.Data}
	}
	if it.Expires != 0 {
		a[ExpiryAttribute] = ofNumber(it.Expires)
	}
	return a
}

func decode(key store.Key, a attributes) store.Item {
	it := store.Item{
		Key:     key,
		Version: store.Version(text(a[versionAttribute])),
		Format:  int(number(a[formatAttribute])),
		Expires: number(a[ExpiryAttribute]),
		Count:   number(a[countAttribute]),
	}
	if it.Expires == farFuture {
		it.Expires = 0
	}
	if data, ok := a[dataAttribute].(*types.AttributeValueMemberB); ok {
		it.Data = data.Value
	}
	return it
}

// encodeWrite states store.Write.Holds as a condition expression. An expired item counts as absent.
func (s *Store) encodeWrite(w store.Write) types.TransactWriteItem {
	condition, values := "attribute_not_exists(v) OR expires <= :now", attributes{":now": ofNumber(s.now().Unix())}
	if w.Read != "" {
		condition = "(v = :read AND (attribute_not_exists(expires) OR expires > :now))"
		values[":read"] = ofText(string(w.Read))
	}
	switch w.Op {
	case store.OpPut:
		// The SDK repeats a put whose answer it lost.
		condition += " OR v = :own"
		values[":own"] = ofText(string(w.Version))
		return types.TransactWriteItem{Put: &types.Put{TableName: s.table(w.Key), Item: encode(w.Item),
			ConditionExpression: &condition, ExpressionAttributeValues: values}}
	case store.OpDelete:
		return types.TransactWriteItem{Delete: &types.Delete{TableName: s.table(w.Key), Key: encodeKey(w.Key),
			ConditionExpression: &condition, ExpressionAttributeValues: values}}
	default:
		return types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{
			TableName: s.table(w.Key), Key: encodeKey(w.Key),
			ConditionExpression: &condition, ExpressionAttributeValues: values,
		}}
	}
}

// BilledBytes returns the size that DynamoDB bills an item at: its attributes' names and values.
// The cost model's tests use it. It is here so that it measures what the store really writes.
func BilledBytes(it store.Item) (size int) {
	for name, value := range encode(it) {
		size += len(name)
		switch v := value.(type) {
		case *types.AttributeValueMemberS:
			size += len(v.Value)
		case *types.AttributeValueMemberB:
			size += len(v.Value)
		case *types.AttributeValueMemberN:
			size += (len(v.Value)+1)/2 + 1
		}
	}
	return size
}
