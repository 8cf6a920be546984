package infra

import (
	"path"
	"slices"
	"testing"

	"github.com/opence-serverless/master/infra/assets"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

type statement struct {
	Effect           string
	Action, Resource oneOrMany
	Principal        expression
	Condition        map[string]map[string]oneOrMany
}

type policy struct {
	PolicyDocument struct{ Statement []statement }
}

type role struct {
	ManagedPolicyArns []expression
	Policies          []policy
}

// allows reports whether the role may act on a resource, and in DynamoDB on that partition.
func (r role) allows(action, resource, partition string) bool {
	return slices.ContainsFunc(r.Policies[0].PolicyDocument.Statement, func(s statement) bool {
		matches := func(patterns oneOrMany, text string) bool {
			return slices.ContainsFunc(patterns, func(pattern expression) bool {
				matched, _ := path.Match(string(pattern), text)
				return matched
			})
		}
		keys, limited := s.Condition["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]
		return matches(s.Action, action) && (!limited || matches(keys, partition)) &&
			slices.ContainsFunc(s.Resource, func(e expression) bool { return e == "*" || e.has(resource) })
	})
}

func (d deployment) roleOf(t *testing.T, row routes.Function) role {
	for _, f := range all[lambdaFunction](d.service, "Lambda::Function") {
		if f.Metadata.Main == assets.Main(row) {
			return all[role](d.service, "IAM::Role")[f.Properties.Role.target()].Properties
		}
	}
	t.Fatalf("%s has no function", row.Name)
	return role{}
}

var tableIDs = map[store.Table]string{store.Registry: "Registry4DB9CCA5", store.Live: "Live848578DF"}

func checkRole(t *testing.T, d deployment, r role, access routes.Access) {
	access = access.OnAWS()
	if len(r.Policies) != 1 || len(r.ManagedPolicyArns) > 0 {
		t.Fatalf("it has more than its one policy: %+v", r)
	}
	for _, kind := range slices.Concat(store.Registry.Kinds(), store.Live.Kinds()) {
		writes := slices.Contains(access.Writes, kind)
		reads := writes || slices.Contains(access.Reads, kind)
		for action, want := range map[string]bool{
			"BatchGetItem": reads, "Query": reads, "ConditionCheckItem": reads,
			"PutItem": writes, "UpdateItem": writes, "DeleteItem": writes,
			"Scan": false, "BatchWriteItem": false, "DeleteTable": false,
		} {
			for _, key := range []store.Key{{Kind: kind}, {Kind: kind, Shard: "7"}} {
				if r.allows("dynamodb:"+action, tableIDs[kind.Table], key.Partition()) != want {
					t.Errorf("%s on %s is allowed: %v", action, key.Partition(), !want)
				}
			}
		}
	}
	for _, s := range config.All() {
		parameter := d.file.Name.Parameter(s.Name) + `"`
		reads, writes := r.allows("ssm:GetParameter", parameter, ""), r.allows("ssm:PutParameter", parameter, "")
		if writes || s.Name != config.PublicURL && reads != slices.Contains(access.Secrets, s.Name) {
			t.Errorf("its access to %s is not its row's", s.Name)
		}
	}
}

func TestEachRoleAllowsWhatItsRowNamesAndNothingElse(t *testing.T) {
	for _, row := range routes.All() {
		t.Run(row.Name, func(t *testing.T) { checkRole(t, custom, custom.roleOf(t, row), row.Access) })
	}
	t.Run("prober", func(t *testing.T) {
		id := only[task](t, standard.service, "ECS::TaskDefinition").Properties.TaskRoleArn.target()
		checkRole(t, standard, all[role](standard.service, "IAM::Role")[id].Properties, routes.Prober)
	})
	if n := count(custom.service, "IAM::Policy"); n > 0 {
		t.Errorf("%d more policies are attached to the roles", n)
	}
}

func TestPublishCannotWriteToTheRegistryOrASession(t *testing.T) {
	r := standard.roleOf(t, routes.Publish)
	for _, action := range []string{"dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem"} {
		for _, kind := range slices.Concat(store.Registry.Kinds(), store.Live.Kinds()) {
			if r.allows(action, tableIDs[store.Registry], kind.Name) {
				t.Errorf("it may %s a %s in the registry", action, kind.Name)
			}
		}
		if r.allows(action, tableIDs[store.Live], store.Session.Name) ||
			!r.allows(action, tableIDs[store.Live], store.Server.Name) {
			t.Errorf("it may %s a session, or may not a server", action)
		}
	}
}
