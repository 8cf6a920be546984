package account_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/opence-serverless/master/tests/rehearsal/account"
	"github.com/opence-serverless/master/tests/rehearsal/iam"
)

func TestACallIsAllowedOnlyIfEveryItemInItIs(t *testing.T) {
	policy, err := iam.Parse([]byte(`{"Statement":[{"Effect":"Allow",
		"Resource":"arn:aws:dynamodb:us-east-1:111111111111:table/live",
		"Action":["dynamodb:PutItem","dynamodb:Query","dynamodb:BatchGetItem","dynamodb:BatchWriteItem"],
		"Condition":{"ForAllValues:StringLike":{"dynamodb:LeadingKeys":"own"}}}]}`))
	if err != nil {
		t.Fatal(err)
	}
	items := strings.NewReplacer("OWN", `{"pk":{"S":"own"}}`, "OTHER", `{"pk":{"S":"other"}}`)
	for _, c := range []struct {
		caller, operation, body string
		want                    bool
	}{
		{"role", "PutItem", `{"TableName":"live","Item":OWN}`, true},
		{"stranger", "PutItem", `{"TableName":"live","Item":OWN}`, false},
		{account.Operator, "PutItem", `{"TableName":"live","Item":OTHER}`, true},
		{"role", "PutItem", `{"TableName":"registry","Item":OWN}`, false},
		{"role", "BatchGetItem", `{"RequestItems":{"live":{"Keys":[OWN]}}}`, true},
		{"role", "BatchGetItem", `{"RequestItems":{"live":{"Keys":[OWN,OTHER]}}}`, false},
		{"role", "BatchGetItem", `{"RequestItems":{"live":{"Keys":[OWN]},"registry":{"Keys":[OWN]}}}`, false},
		{"role", "TransactWriteItems", `{"TransactItems":[{"Put":{"TableName":"live","Item":OWN}}]}`, true},
		{"role", "TransactWriteItems", `{"TransactItems":[{"Put":{"TableName":"live","Item":OWN}},
			{"ConditionCheck":{"TableName":"live","Key":OWN}}]}`, false},
		{"role", "Query", `{"TableName":"live","KeyConditionExpression":"pk = :a",
			"ExpressionAttributeValues":{":a":{"S":"own"}}}`, true},
		{"role", "Query", `{"TableName":"live","KeyConditionExpression":"pk = :a",
			"ExpressionAttributeValues":{":a":{"S":"other"}}}`, false},
		// What the checker can't read, it refuses.
		{"role", "Query", `{"TableName":"live","KeyConditionExpression":"#k = :a",
			"ExpressionAttributeValues":{":a":{"S":"own"}}}`, false},
		{"role", "BatchWriteItem", `{"RequestItems":{"live":[{"PutRequest":{"Item":OWN}}]}}`, false},
	} {
		a := account.New()
		a.Grant("role", policy)
		r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(items.Replace(c.body))), httptest.NewRecorder()
		r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+c.caller+"/20260101/us-east-1/dynamodb/aws4_request")
		r.Header.Set("X-Amz-Target", "DynamoDB_20120810."+c.operation)
		a.ServeHTTP(w, r)
		allowed := a.Calls()[0].Refusal == ""
		if allowed != c.want || strings.Contains(w.Body.String(), "AccessDenied") == c.want {
			t.Errorf("%+v: got %s", c, w.Body)
		}
	}
}

func TestAsAProxyItRefusesAndNamesTheCaller(t *testing.T) {
	a := account.New()
	server := httptest.NewServer(a)
	defer server.Close()
	proxy := &url.URL{Scheme: "http", Host: server.Listener.Addr().String(), User: url.UserPassword("role", "")}
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxy)}}
	if response, err := client.Get("https://elsewhere.invalid/"); err == nil {
		response.Body.Close()
		t.Error("the request went through")
	}
	calls := a.Calls()
	if len(calls) != 1 || calls[0].Caller != "role" || calls[0].Service != account.OtherService || calls[0].Refusal == "" {
		t.Errorf("the calls are %+v", calls)
	}
}
