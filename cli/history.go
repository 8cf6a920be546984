package cli

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol"
)

type historyCommands struct {
	Stats struct {
		Players    statsPlayersCmd    `cmd:"" default:"withargs" help:"Print the number of players over time, on all servers or on one."`
		Servers    statsServersCmd    `cmd:"" help:"Rank the servers by player-hours."`
		Publishers statsPublishersCmd `cmd:"" help:"Rank the publishers by player-hours."`
		Games      statsGamesCmd      `cmd:"" help:"List the most recently finished games."`
	} `cmd:"" help:"Print the history, as a table, JSON or CSV."`
	History struct {
		Off   historyOffCmd   `cmd:"" help:"Erase a publisher's history, and stop recording it."`
		On    historyOnCmd    `cmd:"" help:"Start recording a publisher's history again."`
		Erase historyEraseCmd `cmd:"" help:"Erase a publisher's history so far, and go on recording it."`
	} `cmd:"" help:"Turn one publisher's history off or on, or erase it."`
	Verify verifyCmd `cmd:"" help:"Check a game's signed record, offline."`
}

type historyOffCmd struct{ publisherArg }

func (historyOffCmd) Help() string {
	return "The erasure can't be undone. Its games still count in the master's totals, without its name.\n\n" +
		examples("opence-master history off p_kz3c5lb2xvq7mdpa")
}

func (c *historyOffCmd) Run(
	ctx context.Context, id protocol.PublisherID, h *history.History, actor audit.Actor, term terminal, out *output,
) error {
	if err := term.confirm(ctx, fmt.Sprintf("Erase the history of %s for good, and keep no more?", c.Publisher)); err != nil {
		return err
	}
	return out.printOutcome(h.TurnOff(ctx, actor, id))
}

type historyOnCmd struct{ publisherArg }

func (historyOnCmd) Help() string { return examples("opence-master history on p_kz3c5lb2xvq7mdpa") }

func (c *historyOnCmd) Run(
	ctx context.Context, id protocol.PublisherID, h *history.History, actor audit.Actor, out *output,
) error {
	return out.printOutcome(h.TurnOn(ctx, actor, id))
}

type historyEraseCmd struct{ publisherArg }

func (historyEraseCmd) Help() string {
	return "This can't be undone.\n\n" + examples("opence-master history erase p_kz3c5lb2xvq7mdpa")
}

func (c *historyEraseCmd) Run(
	ctx context.Context, id protocol.PublisherID, h *history.History, actor audit.Actor, term terminal, out *output,
) error {
	if err := term.confirm(ctx, fmt.Sprintf("Erase the history of %s for good?", c.Publisher)); err != nil {
		return err
	}
	return out.printOutcome(h.Erase(ctx, actor, id))
}
