package cli

import (
	"context"

	"github.com/opence-serverless/master/cli/alarms"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/routes"
)

type testAlarmCmd struct{}

func (testAlarmCmd) Help() string { return examples("opence-master test-alarm") }

func (testAlarmCmd) Run(ctx context.Context, e *env, settings *config.Settings, secrets *config.Secrets) error {
	if e.stack != "" {
		return usageError("a master on AWS e-mails its alarms, so test-alarm takes no --stack")
	}
	e.warnIfServeOverrides(settings, config.AlarmWebhook, config.DiscordToken)
	sender := alarms.Sender{Settings: settings, Secrets: secrets}
	if err := sender.Send(ctx, routes.Alarm{Name: "test", Message: "nothing is wrong"}); err != nil {
		return err
	}
	e.printf("sent a test alarm")
	return nil
}
