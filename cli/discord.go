package cli

import (
	"context"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/registry/applications"
)

type discordCommands struct {
	Discord struct {
		Setup       discordSetupCmd `cmd:"" help:"Connect the master's bot to Discord, and check it."`
		Block       blockCmd        `cmd:"" help:"Keep a Discord user from applying."`
		Unblock     unblockCmd      `cmd:"" help:"Let a blocked user apply again."`
		ListBlocked listBlockedCmd  `cmd:"" help:"List the users who are blocked from applying."`
	} `cmd:"" help:"Set up the Discord bot, and block applicants."`
}

type blockCmd struct {
	User   string `arg:"" help:"Their Discord id."`
	Reason string `help:"The reason, which the user sees." placeholder:"TEXT"`
}

func (blockCmd) Help() string {
	return examples(`opence-master discord block 80351110224678912 --reason "Repeated false applications"`)
}

func (c *blockCmd) Run(ctx context.Context, apps *applications.Applications, actor audit.Actor, out *output) error {
	return out.printOutcome(apps.Block(ctx, actor, c.User, c.Reason))
}

type unblockCmd struct {
	User string `arg:"" help:"Their Discord id."`
}

func (unblockCmd) Help() string { return examples("opence-master discord unblock 80351110224678912") }

func (c *unblockCmd) Run(ctx context.Context, apps *applications.Applications, actor audit.Actor, out *output) error {
	return out.printOutcome(apps.Unblock(ctx, actor, c.User))
}

type listBlockedCmd struct{ jsonFlag }

func (listBlockedCmd) Help() string { return examples("opence-master discord list-blocked --json") }

func (c *listBlockedCmd) Run(ctx context.Context, apps *applications.Applications, out *output) error {
	blocks, err := apps.Blocks(ctx)
	if err != nil {
		return err
	}
	return table[applications.Block]{
		heading: []string{"USER", "SINCE", "REASON"},
		cells:   func(b applications.Block) []string { return []string{b.DiscordID, formatTime(b.Since), b.Reason} },
		empty:   "nobody is blocked",
	}.print(out, c.jsonFlag, blocks)
}
