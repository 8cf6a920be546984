package deploy_test

import (
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/infra/deploy/deploytest"
)

func TestOnlyADataStackThatWasNeverMadeLosesItsProtection(t *testing.T) {
	const data = region + " opence-main-data"
	for status, protected := range map[string]bool{
		"ROLLBACK_COMPLETE": false, "ROLLBACK_FAILED": false,
		"CREATE_COMPLETE": true, "UPDATE_ROLLBACK_COMPLETE": true, "UPDATE_ROLLBACK_FAILED": true,
	} {
		a := newAccount(t, "")
		a.Stacks[data] = &deploytest.Stack{Status: status, Protected: true}
		a.failDeploy = 1 // to show that it happens before the CDK runs
		wantError(t, a.Deploy(t.Context()), "rolled back")
		if a.Stacks[data].Protected != protected {
			t.Errorf("a stack in %s became %+v", status, a.Stacks[data])
		}
	}
}

func TestAStackThatIsTurnedOffIsDeletedOnceTheServiceNoLongerUsesIt(t *testing.T) {
	const waf = "us-east-1 opence-main-eu-west-1-waf"
	kept := []string{
		"eu-west-1 opence-main-data", "eu-west-1 opence-main-service",
		"us-east-1 opence-main-eu-west-2-waf", "us-east-1 opence-other-eu-west-1-waf",
	}
	a := newAccount(t, "")
	for _, key := range append(kept, waf, "us-east-1 opence-main-eu-west-1-budget") {
		a.Stacks[key] = &deploytest.Stack{Status: "CREATE_COMPLETE", Template: []byte("{}")}
	}
	a.failDeploy = 1
	wantError(t, a.Deploy(t.Context()), "rolled back")
	if _, exists := a.Stacks[waf]; !exists {
		t.Error("the WAF was deleted, though the distribution still has it")
	}
	check(t, a.Deploy(t.Context()))
	if got := slices.Sorted(maps.Keys(a.Stacks)); !slices.Equal(got, kept) || strings.Contains(a.output.String(), "warning") {
		t.Errorf("it left %q, and said:\n%s", got, &a.output)
	}
}

func TestAStackThatCannotBeDeletedIsNamedAndFailsNothing(t *testing.T) {
	a := newAccount(t, "")
	a.Stacks["us-east-1 opence-main-eu-west-1-waf"] = &deploytest.Stack{Status: "CREATE_COMPLETE", Protected: true}
	check(t, a.Deploy(t.Context()))
	if output := a.output.String(); !strings.Contains(output, "warning: the stack opence-main-eu-west-1-waf") {
		t.Errorf("it said:\n%s", output)
	}
}

func TestDestroyingNeedsTheMastersNameAndKeepsTheKeyAndTheRegistry(t *testing.T) {
	a := newAccount(t, "")
	check(t, a.Deploy(t.Context()))
	a.TakeChanges()
	wantError(t, a.Destroy(t.Context(), ""), "CONFIRM=main")
	wantError(t, a.DestroyEverything(t.Context(), "other"), "nothing was deleted")
	a.answer("yes\nMain\n")
	wantError(t, a.Destroy(t.Context(), ""), "nothing was deleted")
	check(t, a.Destroy(t.Context(), ""))
	if changes := a.TakeChanges(); !slices.Equal(changes, []string{"deleted opence-main-service"}) {
		t.Errorf("it did %q", changes)
	}
}

func TestDestroyingEverythingLeavesOnlyTheKeyFileAndGoesOnAfterAFailure(t *testing.T) {
	a := newAccount(t, "waf_rate = 600")
	check(t, a.Deploy(t.Context()))
	key := a.Get(keyParameter).Value
	check(t, os.Remove(a.KeyFile))
	a.Set("/opence/main2/KEY", "another master's")
	a.Stacks["us-east-1 opence-main-"+region+"-waf"] = &deploytest.Stack{Status: "CREATE_COMPLETE"}
	a.Stacks[region+" opence-main-data"] = &deploytest.Stack{
		Status: "CREATE_COMPLETE", Protected: true,
		Template: []byte(`{"Resources":{"Registry":{"Type":"AWS::DynamoDB::Table"}}}`),
	}
	var tableCalls []string
	a.Storage = a.Before(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		tableCalls = append(tableCalls, path.Ext(r.Header.Get("X-Amz-Target"))+string(body))
	}))
	a.Denied = []string{"dynamodb"}
	wantError(t, a.DestroyEverything(t.Context(), "main"), "AccessDenied")
	a.Denied = nil
	check(t, a.DestroyEverything(t.Context(), "main"))

	if !slices.Equal(tableCalls, []string{
		`.UpdateTable{"DeletionProtectionEnabled":false,"TableName":"opence-main-data-Registry"}`,
		`.DeleteTable{"TableName":"opence-main-data-Registry"}`,
	}) {
		t.Errorf("DynamoDB got %q", tableCalls)
	}
	left := a.Get(keyParameter).Value + a.Get(originParameter).Value + a.Get(publicKeyParameter).Value
	if left != "" || len(a.Stacks)+len(a.Budgets) > 0 || a.Get("/opence/main2/KEY").Value == "" {
		t.Errorf("it left %v and %v, or a secret, or took another master's", a.Stacks, a.Budgets)
	}
	if saved, err := os.ReadFile(a.KeyFile); err != nil || string(saved) != key {
		t.Errorf("the key was not saved first: %v", err)
	}
}
