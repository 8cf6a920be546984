package infra

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

// The actions that the store needs. IAM authorises each item of a transaction as one of these.
var (
	readActions  = []string{"dynamodb:BatchGetItem", "dynamodb:Query", "dynamodb:ConditionCheckItem"}
	writeActions = []string{"dynamodb:PutItem", "dynamodb:UpdateItem", "dynamodb:DeleteItem"}
)

// newRole returns a role that may use the kinds and secrets in access, plus the statements
// in more. The CDK's grants are not used, because they cover a whole table.
func (s *service) newRole(
	scope constructs.Construct, principal string, access routes.Access, more ...awsiam.PolicyStatement,
) awsiam.Role {
	access = access.OnAWS()
	readable := slices.Concat(access.Reads, access.Writes)
	statements := slices.Concat(more,
		// One statement, since one read may name both tables. No kind is in both.
		s.allowKinds(readActions, readable, store.Registry, store.Live),
		s.allowWrites(access.Writes, readable, store.Registry),
		s.allowWrites(access.Writes, readable, store.Live),
		s.allowSecrets(access.Secrets))
	// Inline, so that no function or task starts before its policy exists.
	return awsiam.NewRole(scope, new("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(&principal, nil),
		InlinePolicies: &map[string]awsiam.PolicyDocument{
			"access": awsiam.NewPolicyDocument(&awsiam.PolicyDocumentProps{Statements: &statements}),
		},
	})
}

// allowWrites allows writing a table's own writable kinds.
//
// AWS doesn't say whether LeadingKeys holds one item's key in a transaction, or the keys of all its items.
// In case it is all, the statement also names the other table's readable kinds. That gives nothing away,
// since nobody reads a kind from the table that it doesn't belong to.
func (s *service) allowWrites(writable, readable []store.Kind, table store.Table) []awsiam.PolicyStatement {
	elsewhere := func(kind store.Kind) bool { return kind.Table != table }
	kinds := slices.DeleteFunc(slices.Clone(writable), elsewhere)
	for _, kind := range readable {
		if elsewhere(kind) {
			kinds = append(kinds, kind)
		}
	}
	return s.allowKinds(writeActions, kinds, table)
}

// allowKinds allows actions on the kinds' partition keys, in those of the tables that hold any of the kinds.
func (s *service) allowKinds(actions []string, kinds []store.Kind, tables ...store.Table) []awsiam.PolicyStatement {
	arns := map[store.Table][]*string{
		store.Registry: {s.registry.TableArn()}, store.Live: {s.live.TableArn(), s.scratch.TableArn()},
	}
	var resources []*string
	for _, table := range tables {
		if slices.ContainsFunc(kinds, func(kind store.Kind) bool { return kind.Table == table }) {
			resources = append(resources, arns[table]...)
		}
	}
	if len(resources) == 0 {
		return nil
	}
	var partitions []string
	for _, kind := range kinds {
		partitions = append(partitions, store.Key{Kind: kind}.Partition(), store.Key{Kind: kind, Shard: "*"}.Partition())
	}
	slices.Sort(partitions)
	statement := allow(actions, resources...)
	statement.AddCondition(new("ForAllValues:StringLike"),
		map[string][]string{"dynamodb:LeadingKeys": slices.Compact(partitions)})
	return []awsiam.PolicyStatement{statement}
}

// allowSecrets allows reading parameters. Their ARNs are spelt out, since a
// reference to the public URL's would be a cycle through the distribution.
func (s *service) allowSecrets(names []config.Name) []awsiam.PolicyStatement {
	var parameters []*string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		parameters = append(parameters, s.parameterARN(name))
	}
	if len(parameters) == 0 {
		return nil
	}
	return []awsiam.PolicyStatement{allow([]string{"ssm:GetParameter"}, parameters...)}
}

func allow(actions []string, resources ...*string) awsiam.PolicyStatement {
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{Actions: jsii.Strings(actions...), Resources: &resources})
}
