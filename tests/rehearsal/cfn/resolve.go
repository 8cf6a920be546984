package cfn

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// resolver evaluates the intrinsic functions that the stack uses, and refuses the rest.
type resolver struct {
	t *Template
	d *Deployment
}

func (r resolver) resolve(n node) (node, error) {
	switch n := n.(type) {
	case string:
		if strings.Contains(n, "{{resolve:") {
			return nil, fmt.Errorf("the rehearsal can't resolve %s", n)
		}
	case []node:
		resolved := make([]node, len(n))
		for i := range n {
			element, err := r.resolve(n[i])
			if err != nil {
				return nil, err
			}
			resolved[i] = element
		}
		return resolved, nil
	case map[string]node:
		resolved := make(map[string]node, len(n))
		for key := range n {
			value, err := r.resolve(n[key])
			if err != nil {
				return nil, err
			}
			if key == "Ref" || strings.HasPrefix(key, "Fn::") {
				return r.call(key, value)
			}
			resolved[key] = value
		}
		return resolved, nil
	}
	return n, nil
}

// call evaluates a function whose argument is resolved already.
func (r resolver) call(function string, argument node) (node, error) {
	var first, second node
	if pair, _ := argument.([]node); len(pair) == 2 {
		first, second = pair[0], pair[1]
	}
	list, isList := second.([]node)
	index, isIndex := first.(float64)
	switch {
	case function == "Ref":
		return r.ref(fmt.Sprint(argument))
	case function == "Fn::GetAtt":
		return Resource{ID: fmt.Sprint(first), t: r.t, d: r.d}.Attribute(fmt.Sprint(second))
	case function == "Fn::Join" && isList:
		texts := make([]string, len(list))
		for i := range list {
			texts[i] = fmt.Sprint(list[i])
		}
		return strings.Join(texts, fmt.Sprint(first)), nil
	case function == "Fn::Split":
		for part := range strings.SplitSeq(fmt.Sprint(second), fmt.Sprint(first)) {
			list = append(list, part)
		}
		return list, nil
	case function == "Fn::Select" && isIndex && index >= 0 && index < float64(len(list)):
		return list[int(index)], nil
	case function == "Fn::Sub" && second == nil:
		return r.substitute(fmt.Sprint(argument))
	case function == "Fn::ImportValue":
		return r.imported(fmt.Sprint(argument))
	}
	return nil, fmt.Errorf("the rehearsal can't evaluate %s of %v", function, argument)
}

func (r resolver) ref(name string) (string, error) {
	pseudo := map[string]string{
		"AWS::AccountId": r.d.Account, "AWS::Region": r.d.Region, "AWS::StackName": r.t.Stack,
		"AWS::Partition": "aws", "AWS::URLSuffix": "amazonaws.com",
	}
	if value, found := pseudo[name]; found {
		return value, nil
	}
	parameter, found := r.t.Parameters[name]
	switch {
	case !found:
		return Resource{ID: name, t: r.t, d: r.d}.Attribute(Ref)
	case parameter.Type == "AWS::SSM::Parameter::Value<String>":
		return r.d.Parameter(parameter.Default)
	}
	return "", fmt.Errorf("the rehearsal has no value for the parameter %s, a %s", name, parameter.Type)
}

var variable = regexp.MustCompile(`\$\{(.*?)\}`)

func (r resolver) substitute(text string) (string, error) {
	var errs []error
	text = variable.ReplaceAllStringFunc(text, func(reference string) string {
		value, err := r.ref(variable.FindStringSubmatch(reference)[1])
		errs = append(errs, err)
		return value
	})
	return text, errors.Join(errs...)
}

func (r resolver) imported(name string) (node, error) {
	for _, t := range r.d.Templates {
		for _, output := range t.Outputs {
			if output.Export.Name == name && t != r.t {
				return resolver{t, r.d}.resolve(output.Value)
			}
		}
	}
	return nil, fmt.Errorf("no other stack exports %s", name)
}

// Ref is the attribute that the Ref function gives.
const Ref = "Ref"

// Attribute returns one of the values that AWS gives a resource as it makes it.
func (r Resource) Attribute(attribute string) (string, error) {
	defined, found := r.t.Resources[r.ID]
	if !found {
		return "", fmt.Errorf("%s has no resource %s", r.t.Stack, r.ID)
	}
	service, kind, _ := strings.Cut(strings.ToLower(strings.TrimPrefix(defined.Type, "AWS::")), "::")
	name, err := r.name()
	arn := func(resource string) string {
		return fmt.Sprintf("arn:aws:%s:%s:%s:%s", service, r.d.Region, r.d.Account, resource)
	}
	switch {
	case attribute == Ref, attribute == "GroupId":
		return name, err
	case attribute == "Arn" && service == "dynamodb":
		return arn("table/" + name), err
	case attribute == "Arn":
		return arn(kind + ":" + name), err
	case attribute == "FunctionUrl":
		return fmt.Sprintf("https://%s.lambda-url.%s.on.aws/", strings.ToLower(r.ID), r.d.Region), nil
	case attribute == "DomainName" && kind == "distribution":
		return r.d.Domain, nil
	}
	return "", fmt.Errorf("the rehearsal has no value for %s of a %s", attribute, defined.Type)
}

var nameProperties = map[string]string{
	"AWS::DynamoDB::Table": "TableName", "AWS::DynamoDB::GlobalTable": "TableName",
	"AWS::Lambda::Function": "FunctionName", "AWS::SSM::Parameter": "Name",
}

// name returns the name that the template gives a resource, or else one like CloudFormation's.
func (r Resource) name() (string, error) {
	defined := r.t.Resources[r.ID]
	properties, _ := defined.Properties.(map[string]node)
	given, named := properties[nameProperties[defined.Type]]
	if !named {
		return r.t.Stack + "-" + r.ID, nil
	}
	name, err := resolver{r.t, r.d}.resolve(given)
	return fmt.Sprint(name), err
}
