package account

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/store/dynamo"
	"github.com/opence-serverless/master/tests/rehearsal/iam"
)

type attributes map[string]struct{ S string }

// itemCall is the part of a call, or of one item of a transaction, that IAM looks at.
type itemCall struct {
	TableName, IndexName      string
	Key, Item                 attributes
	KeyConditionExpression    string
	ExpressionAttributeValues attributes
}

func (c itemCall) needs(action string, keys ...string) iam.Request {
	table := "table/" + c.TableName
	if c.IndexName != "" {
		table += "/index/" + c.IndexName
	}
	return iam.Request{Action: "dynamodb:" + action, Resource: ARN("dynamodb", table), LeadingKeys: keys}
}

func (c itemCall) partition() string {
	if c.Item != nil {
		return c.Item[dynamo.PartitionKey].S
	}
	return c.Key[dynamo.PartitionKey].S
}

var queried = regexp.MustCompile(`^` + dynamo.PartitionKey + ` = (:\w+)`)

// IAM has no action for a transaction: it checks each item as one of these.
var transactionActions = map[string]string{
	"Put": "PutItem", "Update": "UpdateItem", "Delete": "DeleteItem", "ConditionCheck": "ConditionCheckItem",
}

func dynamoDBNeeds(operation string, body []byte) (needs []iam.Request, err error) {
	var in struct {
		itemCall
		RequestItems  map[string]struct{ Keys []attributes }
		TransactItems []map[string]itemCall
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return nil, fmt.Errorf("the checker can't read this %s: %w", operation, err)
	}
	switch operation {
	case "GetItem", "PutItem", "UpdateItem", "DeleteItem":
		needs = append(needs, in.needs(operation, in.partition()))
	case "CreateTable", "DescribeTable", "Scan":
		needs = append(needs, in.needs(operation))
	case "Query":
		match := queried.FindStringSubmatch(in.KeyConditionExpression)
		if match == nil {
			return nil, errors.New("the checker can't find the partition in " + in.KeyConditionExpression)
		}
		needs = append(needs, in.needs(operation, in.ExpressionAttributeValues[match[1]].S))
	case "BatchGetItem":
		for table, wanted := range in.RequestItems {
			var keys []string
			for _, key := range wanted.Keys {
				keys = append(keys, key[dynamo.PartitionKey].S)
			}
			needs = append(needs, itemCall{TableName: table}.needs(operation, keys...))
		}
	case "TransactWriteItems":
		for _, item := range in.TransactItems {
			for kind, c := range item {
				needs = append(needs, c.needs(transactionActions[kind], c.partition()))
			}
		}
		needs = append(needs, pooled(needs)...)
	}
	if len(needs) == 0 {
		return nil, fmt.Errorf("the checker doesn't know what this %s needs", operation)
	}
	return needs, nil
}

// pooled returns each need with the keys of them all. AWS doesn't say whether that is how
// IAM judges a transaction, so a role must allow it that way too.
func pooled(needs []iam.Request) []iam.Request {
	var keys []string
	for _, need := range needs {
		keys = append(keys, need.LeadingKeys...)
	}
	all := slices.Clone(needs)
	for i := range all {
		all[i].LeadingKeys = keys
	}
	return all
}

func ssmNeeds(operation string, body []byte) ([]iam.Request, error) {
	var in struct{ Name string }
	if err := json.Unmarshal(body, &in); err != nil || !strings.HasPrefix(in.Name, "/") {
		return nil, fmt.Errorf("the checker finds no parameter's path in this %s", operation)
	}
	return []iam.Request{{Action: "ssm:" + operation, Resource: ARN("ssm", "parameter"+in.Name)}}, nil
}

var invoked = regexp.MustCompile(`^/2015-03-31/functions/([\w-]+)/invocations$`)

func lambdaNeeds(r *http.Request) ([]iam.Request, error) {
	match := invoked.FindStringSubmatch(r.URL.Path)
	if match == nil || r.Method != http.MethodPost {
		return nil, errors.New("of Lambda's calls, the rehearsal has only Invoke")
	}
	return []iam.Request{{Action: "lambda:InvokeFunction", Resource: ARN("lambda", "function:"+match[1])}}, nil
}

// ceilingNeeds returns the permission for one of the calls that Account.Edge answers. It refuses any other itself.
func ceilingNeeds(service Service, r *http.Request, body []byte) iam.Request {
	switch service {
	case CloudWatch:
		return iam.Request{Action: "cloudwatch:" + path.Base(r.URL.Path), Resource: "*"}
	case SNS:
		form, _ := url.ParseQuery(string(body)) // a malformed one names no topic, and so is refused
		return iam.Request{Action: "sns:" + form.Get("Action"), Resource: form.Get("TopicArn")}
	default:
		action := "cloudfront:UpdateDistribution"
		if r.Method == http.MethodGet {
			action = "cloudfront:GetDistributionConfig"
		}
		id := path.Base(path.Dir(r.URL.Path))
		return iam.Request{Action: action, Resource: "arn:aws:cloudfront::" + ID + ":distribution/" + id}
	}
}
