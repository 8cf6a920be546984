package dynamo_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Contract(t, func(t *testing.T, now func() time.Time) store.Store {
		return dynamotest.Open(t, dynamotest.Start(t), now)
	})
}

// The attributes are part of the stored format.
func TestAnItemOfFormatOneOpens(t *testing.T) {
	endpoint := dynamotest.Start(t)
	s := dynamotest.Open(t, endpoint, time.Now)
	item := map[string]types.AttributeValue{
		"pk": &types.AttributeValueMemberS{Value: "publisher"}, "sk": &types.AttributeValueMemberS{Value: "p_a"},
		"v": &types.AttributeValueMemberS{Value: "V"}, "f": &types.AttributeValueMemberN{Value: "1"},
		"expires": &types.AttributeValueMemberN{Value: "9999999999"},
		"d":       &types.AttributeValueMemberB{Value: []byte("{}")},
	}
	input := &dynamodb.PutItemInput{TableName: new("test-registry"), Item: item}
	_, err := dynamotest.Client(endpoint).PutItem(t.Context(), input)
	want := []store.Item{{Key: store.Publisher.Key("p_a"), Version: "V",
		Format: 1, Expires: 9999999999, Data: []byte("{}")}}
	if got, getErr := s.Get(t.Context(), want[0].Key); err != nil || getErr != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v: %v, %v", got, err, getErr)
	}
}
