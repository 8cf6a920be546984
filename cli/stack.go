package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	awsssm "github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/servers/lookup"
)

type stackCommands struct {
	Logs     logsCmd     `cmd:"" help:"Show the log of a master on AWS."`
	ExportAt exportAtCmd `cmd:"" help:"Export the data of a master on AWS as it was at any time in the last 35 days."`
}

// awsAccount is the way to an AWS account, and the master in it that --stack names.
type awsAccount struct {
	aws.Config
	stack ssm.Stack
}

func (e *env) account(ctx context.Context) (account awsAccount, err error) {
	if e.stack == "" {
		return account, usageError("this is for a master on AWS: give --stack NAME")
	}
	account.stack = ssm.Stack(strings.ToLower(e.stack))
	if err := account.stack.Check(); err != nil {
		return account, usageError("--stack " + err.Error())
	}
	account.Config, err = awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return account, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if account.Region == "" {
		err = usageError("--stack needs the master's region: set AWS_REGION, or a region in your AWS profile")
	}
	return account, err
}

// loadStack returns the settings and the vault of the master that --stack names.
func (e *env) loadStack(ctx context.Context) ([]string, config.Vault, error) {
	account, err := e.account(ctx)
	if err != nil {
		return nil, nil, err
	}
	stack := account.stack
	vault := ssm.New(awsssm.NewFromConfig(account.Config), stack)
	stored, err := vault.Get(ctx, ssm.Settings)
	if err != nil {
		return nil, nil, fmt.Errorf("the settings of %q can't be read with these AWS credentials: %w", stack, err)
	}
	if stored == "" {
		return nil, nil, fmt.Errorf("no master named %q is deployed in %s of this account: check --stack, "+
			"AWS_REGION and AWS_PROFILE", stack, account.Region)
	}
	var environ []string
	if err := json.Unmarshal([]byte(stored), &environ); err != nil {
		return nil, nil, fmt.Errorf("%s is damaged: %w", stack.Parameter(ssm.Settings), err)
	}
	url, err := vault.Get(ctx, config.PublicURL)
	if err != nil {
		return nil, nil, err
	}
	environ = append(environ, config.PublicURL.Variable()+"="+url)

	// The shell's settings may be another master's, so only one counts: a pair of
	// tables, which is how a restored backup is read.
	for _, pair := range e.environ {
		if tables, ok := strings.CutPrefix(pair, "MASTER_DB=dynamodb:"); ok && strings.Contains(tables, ",") {
			e.warnf("using the tables in MASTER_DB, and not those of %q", stack)
			environ = append(environ, pair)
		}
	}
	return environ, vault, nil
}

// moment is an argument that is a past time, given as such or as how long ago it was.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) error {
	period, err := lookup.ParsePeriod(string(text), "", time.Now())
	if err != nil || period.Start.IsZero() || period.Start.After(time.Now()) {
		return fmt.Errorf("%q must be a past time, such as 2026-10-19T18:00:00Z, or how long ago, such as 30m or 7d", text)
	}
	m.at = period.Start.UTC().Truncate(time.Second)
	return nil
}

func (m moment) String() string { return m.at.Format(time.RFC3339) }
