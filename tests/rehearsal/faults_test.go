//go:build full

package rehearsal_test

import (
	"strings"
	"testing"

	"github.com/opence-serverless/master/tests/rehearsal"
	"github.com/opence-serverless/master/tests/rehearsal/cfn"
)

// dropping returns an edit that removes text from the resources of a type whose ids begin alike.
func dropping(t *testing.T, kind, prefix, text string) func(*cfn.Deployment) {
	return func(d *cfn.Deployment) {
		dropped := 0
		for _, r := range d.Resources(kind) {
			if strings.HasPrefix(r.ID, prefix) {
				dropped += r.Drop(text)
			}
		}
		if dropped == 0 {
			t.Fatalf("no %s named %s has %s", kind, prefix, text)
		}
	}
}

func TestWhatIsDroppedFromTheTemplateBreaksTheStepThatNeedsIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind, prefix, text string
		step               string
		refused            bool
	}{
		"an action":             {"IAM::Role", "publish", "dynamodb:PutItem", "an applicant's publish", true},
		"a transaction's check": {"IAM::Role", "publish", "dynamodb:ConditionCheckItem", "the first publish", true},
		"a kind of item":        {"IAM::Role", "list", "publisher", "the list", true},
		// The flow has already taken this refusal.
		"the task's action":  {"IAM::Role", "Prober", "dynamodb:PutItem", "the probe", false},
		"a variable":         {"Lambda::Function", "publish", "MASTER_DB", "a stranger's publish", false},
		"the origin secret":  {"CloudFront::Distribution", "Edge", "OriginCustomHeaders", "a stranger's publish", false},
		"a forwarded header": {"CloudFront::OriginRequestPolicy", "Edge", "CloudFront-Viewer-Address", "the list", false},
		"a query key":        {"CloudFront::CachePolicy", "Edge", "region", "the list's filters", false},
		"a method":           {"CloudFront::Distribution", "Edge", "PUT", "a stranger's publish", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := rehearsal.Deploy(t, rehearsal.Options{Edit: dropping(t, "AWS::"+c.kind, c.prefix, c.text)})
			if err := coreFlow(s); err == nil || !strings.HasPrefix(err.Error(), c.step+":") {
				t.Errorf("want the flow to fail at %s, got %v", c.step, err)
			}
			s.Prober.Stop()
			if refused := s.TakeRefused(); c.refused && len(refused) == 0 {
				t.Error("no call was refused")
			}
		})
	}
}
