package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
)

type logsCmd struct {
	Of     string `arg:"" optional:"" default:"functions" enum:"functions,prober" help:"Which log to show: functions or prober."`
	Since  moment `default:"1h" help:"Where to start: a time such as 2026-10-19T18:00:00Z, or how long ago, such as 30m or 7d."`
	Search string `help:"Show only lines with this text." placeholder:"TEXT"`
}

func (logsCmd) Help() string {
	return examples("opence-master --stack main logs", "opence-master --stack main logs --since 48h --search ERROR",
		"opence-master --stack main logs prober")
}

// Run reads no settings, because a deployment that failed has a log and no settings.
func (c *logsCmd) Run(ctx context.Context, account awsAccount, out *output) error {
	group, shown := account.stack.LogGroup(c.Of), 0
	client := cloudwatchlogs.NewFromConfig(account.Config)
	query := &cloudwatchlogs.FilterLogEventsInput{LogGroupName: &group, StartTime: new(c.Since.at.UnixMilli())}
	// Not the SDK's paginator, with which the linker would keep all of this service's calls: 2 MB.
	for more := true; more; more = aws.ToString(query.NextToken) != "" {
		page, err := client.FilterLogEvents(ctx, query)
		if _, absent := errors.AsType[*types.ResourceNotFoundException](err); absent {
			return fmt.Errorf("there is no log %s in %s of this account: check --stack, AWS_REGION and AWS_PROFILE. "+
				"Only a master with prober_task has a prober's log", group, account.Region)
		}
		if err != nil {
			return err
		}
		query.NextToken = page.NextToken
		for _, event := range page.Events {
			line := strings.TrimSpace(aws.ToString(event.Message))
			if strings.Contains(strings.ToLower(line), strings.ToLower(c.Search)) {
				out.printf("%s %s", time.UnixMilli(aws.ToInt64(event.Timestamp)).UTC().Format(time.RFC3339), line)
				shown++
			}
		}
	}
	if shown == 0 {
		fmt.Fprintf(out.stderr, "no lines in %s since %s\n", group, c.Since)
	}
	return nil
}
