package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/opence-serverless/master/shared/config/ssm"
)

type stackCommands struct {
	Logs     logsCmd     `cmd:"" help:"Show the log of a master on AWS."`
	ExportAt exportAtCmd `cmd:"" help:"Export the data of a master on AWS as it was at any time in the last 35 days."`
}

// account returns the master that --stack names, and the way to its AWS account.
func (e *env) account(ctx context.Context) (stack ssm.Stack, account aws.Config, err error) {
	if e.stack == "" {
		return stack, account, usageError("this is for a master on AWS: give --stack NAME")
	}
	stack = ssm.Stack(strings.ToLower(e.stack))
	if err := stack.Check(); err != nil {
		return stack, account, usageError("--stack " + err.Error())
	}
	account, err = awsconfig.LoadDefaultConfig(ctx)
	if err != nil {
		return stack, account, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if account.Region == "" {
		err = usageError("--stack needs the master's region: set AWS_REGION, or a region in your AWS profile")
	}
	return stack, account, err
}

// moment is an argument that is a past time, given as such or as how long ago it was.
type moment struct{ at time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	ago, err := time.ParseDuration(strings.ToLower(string(text)))
	m.at = time.Now().Add(-ago)
	if err != nil {
		m.at, err = time.Parse(time.RFC3339, strings.ToUpper(string(text)))
	}
	if err != nil || m.at.After(time.Now()) {
		return fmt.Errorf("%q must be a past time, such as 2026-10-19T18:00:00Z, or how long ago, such as 30m or 48h", text)
	}
	m.at = m.at.UTC().Truncate(time.Second)
	return nil
}

func (m moment) String() string { return m.at.Format(time.RFC3339) }
