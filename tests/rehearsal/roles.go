//go:build full

package rehearsal

import (
	"encoding/json"
	"slices"

	"github.com/opence-serverless/master/tests/rehearsal/cfn"
	"github.com/opence-serverless/master/tests/rehearsal/iam"
)

type policyProperties struct {
	PolicyName     string
	PolicyDocument json.RawMessage
	Roles          []string
}

// roleProperties has no managed policies and no boundary, so a role with either is refused.
type roleProperties struct {
	AssumeRolePolicyDocument struct {
		Version   string
		Statement []struct {
			Effect, Action string
			Principal      struct{ Service string }
		}
	}
	Policies          []policyProperties
	Description, Tags json.RawMessage
}

// assumeRole gives a caller the policies of a role, which must trust the service that runs it.
func (s *Stack) assumeRole(caller, arn, service string) {
	s.T.Helper()
	roles := s.deployment.Resources("AWS::IAM::Role")
	at := slices.IndexFunc(roles, func(r cfn.Resource) bool { return must(r.Attribute("Arn"))(s) == arn })
	if at < 0 {
		s.T.Fatalf("the templates have no role %q, for %s", arn, caller)
	}
	role := must(cfn.AllProperties[roleProperties](roles[at]))(s)
	trusted := false
	for _, statement := range role.AssumeRolePolicyDocument.Statement {
		if statement.Effect == "Allow" && statement.Action == "sts:AssumeRole" && statement.Principal.Service == service {
			trusted = true
		}
	}
	if !trusted {
		s.T.Fatalf("%s can't assume the role of %s", service, caller)
	}
	for _, attached := range propertiesByRef(s, "AWS::IAM::Policy", cfn.AllProperties[policyProperties]) {
		if slices.Contains(attached.Roles, must(roles[at].Attribute(cfn.Ref))(s)) {
			role.Policies = append(role.Policies, attached)
		}
	}
	var policy iam.Policy
	for _, p := range role.Policies {
		policy = append(policy, must(iam.Parse(p.PolicyDocument))(s)...)
	}
	s.account.Grant(caller, policy)
}

// permits reports whether a function's own policy lets a principal take an action.
func (s *Stack) permits(f *function, principal, action string) bool {
	s.T.Helper()
	type permission struct{ FunctionName, Principal, Action string }
	for _, p := range propertiesByRef(s, "AWS::Lambda::Permission", cfn.Properties[permission]) {
		if p == (permission{f.arn, principal, action}) {
			return true
		}
	}
	return false
}
