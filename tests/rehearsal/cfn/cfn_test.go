package cfn_test

import (
	"errors"
	"testing"

	"github.com/opence-serverless/master/tests/rehearsal/cfn"
)

// resource returns a resource whose one property, V, is the given JSON.
func resource(t *testing.T, value string) (cfn.Resource, bool) {
	data, _ := cfn.Parse("data", []byte(`{"Resources":{"T":{"Type":"AWS::DynamoDB::Table"}},
		"Outputs":{"O":{"Value":{"Fn::GetAtt":["T","Arn"]},"Export":{"Name":"data:arn"}}}}`))
	service, err := cfn.Parse("service", []byte(`{"Resources":{"R":{"Type":"Test","Properties":{"V":`+value+`}}},
		"Parameters":{
		"Stored":{"Type":"AWS::SSM::Parameter::Value<String>","Default":"/stored"},
		"Missing":{"Type":"AWS::SSM::Parameter::Value<String>","Default":"/missing"}}}`))
	if err != nil {
		return cfn.Resource{}, false
	}
	d := &cfn.Deployment{Templates: []*cfn.Template{data, service}, Account: "1", Region: "r"}
	d.Parameter = func(name string) (string, error) {
		if name != "/stored" {
			return "", errors.New("no such parameter")
		}
		return "new,old", nil
	}
	found := d.Resources("Test")
	if len(found) == 0 {
		t.Log("the value has broken out of its resource")
		return cfn.Resource{}, false
	}
	return found[0], true
}

// values holds what each value resolves to, or "" if it is refused.
var values = map[string]string{
	`{"Fn::Select":[1,{"Fn::Split":[",",{"Ref":"Stored"}]}]}`:   "old",
	`{"Fn::Join":[":",["arn",{"Ref":"AWS::Partition"},"ssm"]]}`: "arn:aws:ssm",
	`{"Fn::ImportValue":"data:arn"}`:                            "arn:aws:dynamodb:r:1:table/data-T",
	`{"Fn::Select":[2,{"Fn::Split":[",",{"Ref":"Stored"}]}]}`:   "",
	`{"Fn::Sub":"assets-${AWS::AccountId}"}`:                    "assets-1",
	`{"Fn::ImportValue":"data:name"}`:                           "",
	`{"Ref":"Missing"}`:                                         "",
	`{"Ref":"T"}`:                                               "",
	`{"Fn::If":["C","a","b"]}`:                                  "",
	`"{{resolve:secretsmanager:x}}"`:                            "",
}

func TestAValueIsResolvedOrRefused(t *testing.T) {
	for value, want := range values {
		r, _ := resource(t, value)
		if got, err := cfn.Properties[struct{ V string }](r); got.V != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", value, got.V, err)
		}
	}
}

func TestAStrictReadRefusesAPropertyThatItWouldIgnore(t *testing.T) {
	r, _ := resource(t, `"x"`)
	if _, err := cfn.AllProperties[struct{ W string }](r); err == nil {
		t.Error("V was ignored")
	}
}

func FuzzWhatIsDroppedIsGone(f *testing.F) {
	for value := range values {
		f.Add(value, "Ref")
	}
	f.Fuzz(func(t *testing.T, value, text string) {
		if r, parsed := resource(t, value); parsed {
			r.Drop(text)
			_, _ = cfn.Properties[struct{ V string }](r) // it may refuse, but not panic
			if again := r.Drop(text); again > 0 {
				t.Errorf("%d were left", again)
			}
		}
	})
}
