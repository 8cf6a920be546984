// Package ssm keeps a deployed master's secrets in AWS Systems Manager
// parameters, under /opence/<name>/. It implements config.Vault.
package ssm

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/opence-serverless/master/shared/config"
)

// What a deployment keeps beside the vault's own settings. It also keeps config.PublicKey, for the stack to read.
const (
	// OriginSecret is the value that CloudFront sends and, during a rotation, a
	// comma and the one before it. The stack reads it as it deploys.
	OriginSecret config.Name = "ORIGIN_SECRET"
	// Settings is the stack's MASTER_ variables, as a JSON list. The stack writes it.
	Settings config.Name = "SETTINGS"
	// Enabled is the distribution's SwitchState. The stack reads it as it deploys.
	Enabled config.Name = "ENABLED"
	// Resources names the distribution, and what the ceiling watches. The stack writes it.
	Resources config.Name = "RESOURCES"
)

// Stack is the name of a deployed master.
type Stack string

var stackName = regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)*$`)

// Check refuses a name that AWS would refuse in some resource's name.
func (s Stack) Check() error {
	if len(s) > 24 || !stackName.MatchString(string(s)) {
		return errors.New("must be up to 24 lower-case letters, digits and single dashes, starting with a letter")
	}
	return nil
}

// Parameter returns the SSM parameter that holds one of the master's settings.
func (s Stack) Parameter(name config.Name) string {
	return "/opence/" + string(s) + "/" + string(name)
}

// LogGroup returns the CloudWatch log of the master's "functions" or its "prober".
func (s Stack) LogGroup(of string) string { return "/opence/" + string(s) + "/" + of }

// Vault implements config.Vault.
type Vault struct {
	stack Stack
	// Three calls and not the client, with which the linker would keep all of SSM's: 4 MB in each program.
	get    func(context.Context, *ssm.GetParameterInput, ...func(*ssm.Options)) (*ssm.GetParameterOutput, error)
	put    func(context.Context, *ssm.PutParameterInput, ...func(*ssm.Options)) (*ssm.PutParameterOutput, error)
	remove func(context.Context, *ssm.DeleteParameterInput, ...func(*ssm.Options)) (*ssm.DeleteParameterOutput, error)
}

// New returns the vault of a stack. It makes no call.
func New(client *ssm.Client, stack Stack) *Vault {
	return &Vault{stack: stack, get: client.GetParameter, put: client.PutParameter, remove: client.DeleteParameter}
}

// Get implements config.Vault.
func (v *Vault) Get(ctx context.Context, name config.Name) (string, error) {
	parameter := v.stack.Parameter(name)
	out, err := v.get(ctx, &ssm.GetParameterInput{Name: &parameter, WithDecryption: new(true)})
	if absent(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", parameter, err)
	}
	return aws.ToString(out.Parameter.Value), nil
}

// Put implements config.Vault. An empty value removes the setting. The master's
// key, which players have pinned, can be neither replaced nor removed.
func (v *Vault) Put(ctx context.Context, name config.Name, value string) (err error) {
	parameter, permanent := v.stack.Parameter(name), name == config.Key
	// CloudFormation can't decrypt what it puts in a function's environment.
	kind := types.ParameterTypeSecureString
	if name == config.PublicKey || name == OriginSecret || name == Enabled {
		kind = types.ParameterTypeString
	}
	switch {
	case value != "":
		_, err = v.put(ctx, &ssm.PutParameterInput{
			Name: &parameter, Value: &value, Type: kind, Overwrite: new(!permanent),
		})
	case permanent:
		err = errors.New("the master's key is never removed")
	default:
		_, err = v.remove(ctx, &ssm.DeleteParameterInput{Name: &parameter})
		if absent(err) {
			return nil
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", parameter, err)
	}
	return nil
}

func absent(err error) bool {
	_, notFound := errors.AsType[*types.ParameterNotFound](err)
	return notFound
}
