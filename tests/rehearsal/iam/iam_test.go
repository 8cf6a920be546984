package iam_test

import (
	"strings"
	"testing"

	"github.com/opence-serverless/master/tests/rehearsal/iam"
)

const document = `{"Version":"2012-10-17","Statement":[
	{"Effect":"Allow","Action":["dynamodb:PutItem","dynamodb:Batch*"],"Resource":"table/live",
	 "Condition":{"ForAllValues:StringLike":{"dynamodb:LeadingKeys":["server","nonce#*"]},
		"Null":{"dynamodb:LeadingKeys":"false"}}},
	{"Effect":"Allow","Action":["dynamodb:BatchGetItem","dynamodb:Scan"],"Resource":["table/live"],
	 "Condition":{"ForAllValues:StringEquals":{"dynamodb:LeadingKeys":["pulse","rate#*"]}}},
	{"Effect":"Allow","Action":"ssm:GetParameter","Resource":"parameter/a.b/*"}]}`

func TestOneStatementMustAllowTheActionTheResourceAndEveryKey(t *testing.T) {
	policy, err := iam.Parse([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		action, resource string
		keys             []string
		want             bool
	}{
		{"dynamodb:PutItem", "table/live", []string{"server"}, true},
		{"dynamodb:putitem", "table/live", []string{"nonce#1"}, true},
		{"dynamodb:BatchGetItem", "table/live", []string{"server", "nonce#1"}, true},
		{"dynamodb:DeleteItem", "table/live", []string{"server"}, false},
		{"dynamodb:PutItem", "table/live2", []string{"server"}, false},
		{"dynamodb:PutItem", "table/live", []string{"servers"}, false},
		{"dynamodb:PutItem", "table/live", []string{"Server"}, false},
		{"dynamodb:PutItem", "table/live", nil, false},
		{"dynamodb:BatchGetItem", "table/live", []string{"pulse"}, true},
		{"dynamodb:BatchGetItem", "table/live", []string{"rate#1"}, false},
		{"dynamodb:BatchGetItem", "table/live", []string{"server", "pulse"}, false},
		{"dynamodb:Scan", "table/live", nil, true},
		{"ssm:GetParameter", "parameter/a.b/c/d", nil, true},
		{"ssm:GetParameter", "parameter/axb/c", nil, false},
		{"ssm:GetParameters", "parameter/a.b/c", nil, false},
	} {
		if r := (iam.Request{Action: c.action, Resource: c.resource, LeadingKeys: c.keys}); policy.Allows(r) != c.want {
			t.Errorf("%v: want allowed to be %v", r, c.want)
		}
	}
}

func TestAPolicyThatTheCheckerDoesNotUnderstandIsRefused(t *testing.T) {
	for _, statement := range []string{
		`{"Effect":"Deny","Action":"*","Resource":"*"}`,
		`{"Effect":"Allow","NotAction":"iam:*","Resource":"*"}`,
		`{"Effect":"Allow","Action":"*","NotResource":"x"}`,
		`{"Effect":"Allow","Action":"*","Resource":"x/${aws:userid}"}`,
		`{"Effect":"Allow","Action":"*","Resource":"*","Condition":{"ForAnyValue:StringLike":{"dynamodb:LeadingKeys":"a"}}}`,
		`{"Effect":"Allow","Action":"*","Resource":"*","Condition":{"ForAllValues:StringLike":{"dynamodb:Attributes":"a"}}}`,
	} {
		if _, err := iam.Parse([]byte(`{"Statement":[` + statement + `]}`)); err == nil {
			t.Errorf("read %s", statement)
		}
	}
}

func FuzzNoPolicyAllowsAnActionThatItDoesNotName(f *testing.F) {
	f.Add(document)
	f.Add(`{"Statement":[{"Effect":"Allow","Resource":"?"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		policy, _ := iam.Parse([]byte(text))
		if policy.Allows(iam.Request{Action: text + "!", Resource: "x"}) && !strings.ContainsAny(text, `*\`) {
			t.Error("allowed an action that is longer than the policy")
		}
	})
}
