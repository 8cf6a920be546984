package infra

import (
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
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
	statements := slices.Concat(more,
		// One statement, since one read may name both tables. No kind is in both.
		s.allowKinds(readActions, slices.Concat(access.Reads, access.Writes), store.Registry, store.Live),
		s.allowKinds(writeActions, access.Writes, store.Registry),
		s.allowKinds(writeActions, access.Writes, store.Live),
		s.allowSecrets(access.Secrets))
	// Inline, so that no function or task starts before its policy exists.
	return awsiam.NewRole(scope, new("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(&principal, nil),
		InlinePolicies: &map[string]awsiam.PolicyDocument{
			"access": awsiam.NewPolicyDocument(&awsiam.PolicyDocumentProps{Statements: &statements}),
		},
	})
}

// allowKinds allows actions on those of the kinds that the tables hold, by their partition keys.
func (s *service) allowKinds(actions []string, kinds []store.Kind, tables ...store.Table) []awsiam.PolicyStatement {
	arns := map[store.Table]*string{store.Registry: s.registry.TableArn(), store.Live: s.live.TableArn()}
	var resources []*string
	var partitions []string
	for _, table := range tables {
		held := slices.DeleteFunc(table.Kinds(), func(kind store.Kind) bool { return !slices.Contains(kinds, kind) })
		for _, kind := range held {
			partitions = append(partitions, store.Key{Kind: kind}.Partition(), store.Key{Kind: kind, Shard: "*"}.Partition())
		}
		if len(held) > 0 {
			resources = append(resources, arns[table])
		}
	}
	if len(resources) == 0 {
		return nil
	}
	statement := allow(actions, resources...)
	statement.AddCondition(new("ForAllValues:StringLike"), map[string][]string{"dynamodb:LeadingKeys": partitions})
	return []awsiam.PolicyStatement{statement}
}

// allowSecrets allows reading parameters. Their ARNs are spelt out, since a
// reference to the public URL's would be a cycle through the distribution.
func (s *service) allowSecrets(names []config.Name) []awsiam.PolicyStatement {
	var parameters []*string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		parameters = append(parameters, s.stack.FormatArn(&awscdk.ArnComponents{
			Service: new("ssm"), Resource: new("parameter" + s.file.Name.Parameter(name)),
		}))
	}
	if len(parameters) == 0 {
		return nil
	}
	return []awsiam.PolicyStatement{allow([]string{"ssm:GetParameter"}, parameters...)}
}

func allow(actions []string, resources ...*string) awsiam.PolicyStatement {
	return awsiam.NewPolicyStatement(&awsiam.PolicyStatementProps{Actions: jsii.Strings(actions...), Resources: &resources})
}
