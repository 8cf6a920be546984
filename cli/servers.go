package cli

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/servers/status"
)

type serverCommands struct {
	ListServers listServersCmd   `cmd:"" help:"List the servers, and why each is or isn't listed."`
	Hide        hideCmd          `cmd:"" help:"Keep a server off the list."`
	Unhide      unhideCmd        `cmd:"" help:"Let a hidden server be listed again."`
	Trust       trustCmd         `cmd:"" help:"List a server without testing that its UDP port can be reached."`
	Untrust     untrustCmd       `cmd:"" help:"Undo trust, so that a server's UDP port is tested again."`
	Unrank      unrankCmd        `cmd:"" help:"Take a server out of the rankings, but keep it on the list."`
	Rank        rankCmd          `cmd:"" help:"Put a server back in the rankings."`
	RecentNames recentNamesCmd   `cmd:"" help:"List the names that a server has had in the last 30 days."`
	NameRule    nameRuleCommands `cmd:"" help:"Block or reserve words in the list."`
}

type listServersCmd struct {
	jsonFlag
	Publisher string `arg:"" optional:"" help:"List only those of the publisher with this name or id."`
}

func (listServersCmd) Help() string {
	return examples("opence-master list-servers", "opence-master list-servers p_kz3c5lb2xvq7mdpa --json")
}

func (c *listServersCmd) Run(ctx context.Context, names *lookup.Names, reporter *status.Reporter, out *output) error {
	id, err := names.OptionalPublisher(ctx, c.Publisher)
	if err != nil {
		return err
	}
	reports, err := reporter.Reports(ctx, id)
	if err != nil {
		return err
	}
	type row struct {
		protocol.MeServer
		Publisher protocol.PublisherID `json:"publisher"`
		Live      bool                 `json:"live"`
		Serial    int64                `json:"serial"`
		why       string
	}
	rows := make([]row, len(reports))
	for i, r := range reports {
		rows[i] = row{r.Public(), r.Server.Publisher, r.Live, r.Server.Serial, whyForAdmin(r)}
	}
	return table[row]{
		heading: []string{"ID", "PUBLISHER", "INSTANCE", "NAME", "PLAYERS", "LISTED", "SINCE", "WHY"},
		cells: func(r row) []string {
			return []string{string(r.ID), string(r.Publisher), string(r.Instance), r.Name,
				fmt.Sprintf("%d/%d", r.Players, r.MaxPlayers), yesNo(r.Listed), formatTime(r.Explanation.Since), r.why}
		},
		empty: "no servers",
	}.print(out, c.jsonFlag, rows)
}

// whyForAdmin returns a server's explanation. For a hidden one, the usual advice would be to ask an admin.
func whyForAdmin(r status.Report) string {
	switch why := r.Explanation; {
	case why.Cause == status.CauseHidden:
		return fmt.Sprintf(`hidden: %s. To list it again, run "opence-master unhide %s"`, why.Message, r.Hide.Server)
	case why.Cure != "":
		return why.Message + ": " + why.Cure
	default:
		return why.Message
	}
}

// serverArg is the argument of a decision about a server.
type serverArg struct {
	Server string `arg:"" help:"Its name or id, from list-servers."`
}

// ProvideServer gives Run the server that the argument names.
func (a serverArg) ProvideServer(ctx context.Context, e *env) (servers.Ref, error) {
	m, err := e.master(ctx)
	if err != nil {
		return servers.Ref{}, err
	}
	return newNames(m).Server(ctx, a.Server)
}

type hideCmd struct {
	serverArg
	reasonFlag
	lengthFlag
}

func (hideCmd) Help() string {
	return "It also hides the same publisher's other servers that have the same name, " +
		"or that are the same running game. The operator sees the reason in the game's log, " +
		"in check, and in Discord's /status.\n\n" +
		examples(`opence-master hide "Toad Hall" --reason "Offensive name"`, "opence-master hide 4c5f15237c866f6f --for 12h")
}

func (c *hideCmd) Run(ctx context.Context, ref servers.Ref, all *servers.Servers, actor audit.Actor, out *output) error {
	return out.printOutcome(all.Hide(ctx, actor, ref, c.Reason, c.length))
}

type unhideCmd struct{ serverArg }

func (unhideCmd) Help() string { return examples("opence-master unhide 4c5f15237c866f6f") }

func (c *unhideCmd) Run(
	ctx context.Context, ref servers.Ref, all *servers.Servers, actor audit.Actor, out *output,
) error {
	return out.printOutcome(all.Unhide(ctx, actor, ref))
}

type trustCmd struct{ serverArg }

func (trustCmd) Help() string { return examples("opence-master trust 4c5f15237c866f6f") }

func (c *trustCmd) Run(
	ctx context.Context, ref servers.Ref, all *servers.Servers, actor audit.Actor, out *output,
) error {
	return out.printOutcome(all.SetTrusted(ctx, actor, ref, true))
}

type untrustCmd struct{ serverArg }

func (untrustCmd) Help() string { return examples("opence-master untrust 4c5f15237c866f6f") }

func (c *untrustCmd) Run(
	ctx context.Context, ref servers.Ref, all *servers.Servers, actor audit.Actor, out *output,
) error {
	return out.printOutcome(all.SetTrusted(ctx, actor, ref, false))
}

type unrankCmd struct{ serverArg }

func (unrankCmd) Help() string { return examples("opence-master unrank 4c5f15237c866f6f") }

func (c *unrankCmd) Run(
	ctx context.Context, ref servers.Ref, all *servers.Servers, actor audit.Actor, out *output,
) error {
	return out.printOutcome(all.SetUnranked(ctx, actor, ref, true))
}

type rankCmd struct{ serverArg }

func (rankCmd) Help() string { return examples("opence-master rank 4c5f15237c866f6f") }

func (c *rankCmd) Run(ctx context.Context, ref servers.Ref, all *servers.Servers, actor audit.Actor, out *output) error {
	return out.printOutcome(all.SetUnranked(ctx, actor, ref, false))
}

type recentNamesCmd struct {
	serverArg
	jsonFlag
}

func (recentNamesCmd) Help() string { return examples("opence-master recent-names 4c5f15237c866f6f") }

func (c *recentNamesCmd) Run(ctx context.Context, names *lookup.Names, all *servers.Servers, out *output) error {
	id, err := names.ServerID(ctx, c.Server)
	if err != nil {
		return err
	}
	recent, err := all.RecentNames(ctx, id)
	if err != nil {
		return err
	}
	return table[servers.PastName]{
		heading: []string{"LAST PUBLISHED", "NAME"},
		cells:   func(n servers.PastName) []string { return []string{formatTime(n.Until), n.Name} },
		empty:   "no names",
	}.print(out, c.jsonFlag, recent)
}
