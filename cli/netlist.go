package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/netlist"
)

type netlistCommands struct {
	Netlist        netlistCmd        `cmd:"" help:"Show the state of the netlist (the list of VPN addresses), with its sources and rules."`
	BuildNetlist   buildNetlistCmd   `cmd:"" help:"Fetch every source, and build the netlist now."`
	PublishNetlist publishNetlistCmd `cmd:"" help:"Publish a netlist that was held back because its size changed too much."`
}

const netlistOff = "the netlist is off: it comes on once players can link, or with MASTER_NETLIST=on"

type netlistCmd struct{ jsonFlag }

func (netlistCmd) Help() string {
	return "Rules are changed on the admin pages.\n\n" + examples("opence-master netlist", "opence-master netlist --json")
}

func (c *netlistCmd) Run(ctx context.Context, list *netlist.Netlist, secrets *config.Secrets, out *output) error {
	on, err := secrets.NetlistOn(ctx)
	if err != nil {
		return err
	}
	if !on {
		out.warnf(netlistOff)
	}
	status, err := list.Status(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(out, status)
	}
	return printNetlist(out, status)
}

func printNetlist(out *output, status netlist.Status) error {
	if b := status.Current; b.Exists() {
		out.printf("published: serial %d, built %s, %d ranges, %d addresses", b.Serial, formatTime(b.Time), b.Ranges,
			b.Addresses)
	} else {
		out.printf("published: nothing yet")
	}
	if trouble := status.Trouble(); trouble != "" {
		out.printf("%s", trouble)
	}
	if status.Held.Exists() {
		out.printf("to publish it: opence-master publish-netlist %s", status.Held.ID())
	}
	for _, rule := range status.Rules {
		out.printf("%s", strings.TrimSuffix(fmt.Sprintf("rule: %s %s: %s", rule.Action, rule.Target, rule.Note), ": "))
	}
	return table[netlist.Source]{
		heading: []string{"SOURCE", "FORM", "FETCHED", "ENTRIES", "SKIPPED", "FAILURE"},
		cells: func(s netlist.Source) []string {
			return []string{s.Name, string(s.Form), formatTime(s.Fetched), fmt.Sprint(s.Entries), fmt.Sprint(s.Skipped),
				s.Failure}
		},
		empty: "no sources",
	}.print(out, jsonFlag{}, status.Sources)
}

type buildNetlistCmd struct{}

func (buildNetlistCmd) Help() string {
	return "This machine downloads the sources. The command fails if a source does, " +
		"or if the new netlist is not published.\n\n" +
		examples("opence-master build-netlist", "opence-master --stack main build-netlist")
}

func (buildNetlistCmd) Run(ctx context.Context, list *netlist.Netlist, secrets *config.Secrets, out *output) error {
	on, err := secrets.NetlistOn(ctx)
	if err != nil {
		return err
	}
	if !on {
		return errors.New(netlistOff)
	}
	if err := list.Run(ctx, true); err != nil {
		return err
	}
	status, err := list.Status(ctx)
	if err != nil {
		return err
	}
	errs := []error{printNetlist(out, status)}
	if status.Trouble() != "" {
		errs = append(errs, errors.New("the new build was not published"))
	}
	for _, source := range status.Sources {
		if source.Failure != "" {
			errs = append(errs, fmt.Errorf("%s could not be fetched", source.Name))
		}
	}
	return errors.Join(errs...)
}

type publishNetlistCmd struct {
	Build string `arg:"" help:"The id of the version that was held back. The netlist command prints it."`
}

func (publishNetlistCmd) Help() string {
	return examples("opence-master publish-netlist 6c1f0e5d2a9b4c7e8f3a1b2c3d4e5f60")
}

func (c *publishNetlistCmd) Run(ctx context.Context, list *netlist.Netlist, actor audit.Actor, out *output) error {
	return out.printOutcome(list.PublishHeld(ctx, actor, c.Build))
}
