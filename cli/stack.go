package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
)

// loadStack returns the settings and the vault of the master that --stack names.
func (e *env) loadStack(ctx context.Context) ([]string, config.Vault, error) {
	stack := ssm.Stack(strings.ToLower(e.stack))
	if err := stack.Check(); err != nil {
		return nil, nil, usageError("--stack " + err.Error())
	}
	aws, err := awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if aws.Region == "" {
		return nil, nil, usageError("--stack needs the master's region: set AWS_REGION, or a region in your AWS profile")
	}
	vault := ssm.New(awsssm.NewFromConfig(aws), stack)
	stored, err := vault.Get(ctx, ssm.Settings)
	if err != nil {
		return nil, nil, fmt.Errorf("the settings of %q can't be read with these AWS credentials: %w", stack, err)
	}
	if stored == "" {
		return nil, nil, fmt.Errorf("no master named %q is deployed in %s of this account: check --stack, "+
			"AWS_REGION and AWS_PROFILE", stack, aws.Region)
	}
	var environ []string
	if err := json.Unmarshal([]byte(stored), &environ); err != nil {
		return nil, nil, fmt.Errorf("%s is damaged: %w", stack.Parameter(ssm.Settings), err)
	}
	url, err := vault.Get(ctx, config.PublicURL)
	environ = append(environ, config.PublicURL.Variable()+"="+url)

	// The shell's settings may be another master's, so only one counts: a pair of
	// tables, which is how a restored backup is read.
	for _, pair := range e.environ {
		if tables, ok := strings.CutPrefix(pair, "MASTER_DB=dynamodb:"); ok && strings.Contains(tables, ",") {
			e.warnf("using the tables in MASTER_DB, and not those of %q", stack)
			environ = append(environ, pair)
		}
	}
	return environ, vault, err
}
