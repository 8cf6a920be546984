package deploy_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// stackState is what the account's CloudFormation knows of a stack.
type stackState struct {
	status    string
	protected bool
}

// cloudFormation answers a call, from stacks that are keyed by region and name.
func (a *account) cloudFormation(w http.ResponseWriter, r *http.Request) {
	refuse := func(code, message string) { writeError(w, http.StatusBadRequest, code, message) }
	region := strings.Split(r.Header.Get("Authorization"), "/")[2]
	action, key := r.FormValue("Action"), region+" "+r.FormValue("StackName")
	stack, exists := a.stacks[key]
	var result string
	switch {
	case action == "DescribeType" && a.noFunctionURLs:
		refuse("TypeNotFoundException", "no such type")
		return
	case action == "DescribeType":
	case !exists:
		refuse("ValidationError", "Stack with id "+r.FormValue("StackName")+" does not exist")
		return
	case action == "DescribeStacks":
		result = fmt.Sprintf("<Stacks><member><StackStatus>%s</StackStatus>"+
			"<EnableTerminationProtection>%t</EnableTerminationProtection></member></Stacks>", stack.status, stack.protected)
	case action == "UpdateTerminationProtection":
		a.stacks[key] = stackState{stack.status, r.FormValue("EnableTerminationProtection") == "true"}
	case action == "DeleteStack" && !stack.protected:
		delete(a.stacks, key)
	default:
		refuse("ValidationError", action+" is refused")
		return
	}
	writeResult(w, action, result)
}

func TestOnlyADataStackThatWasNeverMadeLosesItsProtection(t *testing.T) {
	const data = "us-east-1 opence-main-data"
	for status, protected := range map[string]bool{
		"ROLLBACK_COMPLETE": false, "ROLLBACK_FAILED": false,
		"CREATE_COMPLETE": true, "UPDATE_ROLLBACK_COMPLETE": true, "UPDATE_ROLLBACK_FAILED": true,
	} {
		a := newAccount(t, "")
		a.stacks[data], a.failDeploy = stackState{status, true}, 1 // to show that it happens before the CDK runs
		wantError(t, a.Deploy(t.Context()), "rolled back")
		if a.stacks[data] != (stackState{status, protected}) {
			t.Errorf("a stack in %s became %+v", status, a.stacks[data])
		}
	}
}

func TestAStackThatIsTurnedOffIsDeletedOnceTheServiceNoLongerUsesIt(t *testing.T) {
	const waf = "us-east-1 opence-main-eu-west-1-waf"
	kept := []string{
		"eu-west-1 opence-main-data", "eu-west-1 opence-main-service", "us-east-1 opence-main-eu-west-1-budget",
		"us-east-1 opence-main-eu-west-2-waf", "us-east-1 opence-other-eu-west-1-waf",
	}
	a := newAccount(t, "region = 'eu-west-1'")
	for _, key := range append(kept, waf) {
		a.stacks[key] = stackState{status: "CREATE_COMPLETE"}
	}
	a.failDeploy = 1
	wantError(t, a.Deploy(t.Context()), "rolled back")
	if _, exists := a.stacks[waf]; !exists {
		t.Error("the WAF was deleted, though the distribution still has it")
	}
	check(t, a.Deploy(t.Context()))
	if got := slices.Sorted(maps.Keys(a.stacks)); !slices.Equal(got, kept) || strings.Contains(a.output.String(), "warning") {
		t.Errorf("it left %q, and said:\n%s", got, &a.output)
	}
}

func TestAStackThatCannotBeDeletedIsNamedAndFailsNothing(t *testing.T) {
	a := newAccount(t, "")
	a.stacks["us-east-1 opence-main-us-east-1-waf"] = stackState{status: "CREATE_COMPLETE", protected: true}
	check(t, a.Deploy(t.Context()))
	if output := a.output.String(); !strings.Contains(output, "warning: the stack opence-main-us-east-1-waf") {
		t.Errorf("it said:\n%s", output)
	}
}
