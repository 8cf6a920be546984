package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/distribution"
)

// openSwitch returns the switch of the master that --stack names. It needs no table, since a flood may throttle those.
func (e *env) openSwitch(ctx context.Context) (*distribution.Switch, error) {
	account, err := e.account(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := e.settings(ctx); err != nil {
		return nil, err
	}
	return distribution.Open(ctx, e.vault, account.Config)
}

type turnOffCmd struct{}

func (turnOffCmd) Help() string { return examples("opence-master --stack main turn-off") }

func (turnOffCmd) Run(ctx context.Context, account awsAccount, edge *distribution.Switch, out *output) error {
	if err := edge.TurnOff(ctx, time.Now()); err != nil {
		return fmt.Errorf("%w\nRun this again, or disable the distribution in CloudFront's console", err)
	}
	out.printf("CloudFront is turning the master off, which takes a few minutes. Nothing is lost.")
	out.printf("It stays off, through deployments too, until: opence-master --stack %s turn-on", account.stack)
	return nil
}

type turnOnCmd struct{}

func (turnOnCmd) Help() string { return examples("opence-master --stack main turn-on") }

func (turnOnCmd) Run(ctx context.Context, edge *distribution.Switch, out *output) error {
	if err := edge.TurnOn(ctx, time.Now()); err != nil {
		return err
	}
	out.printf("CloudFront is turning the master on, which takes a few minutes. Servers are listed as they publish.")
	if edge.DailyCap > 0 {
		out.printf("It is turned off again if it spends $%.2f more before midnight UTC.", edge.DailyCap)
	}
	return nil
}
