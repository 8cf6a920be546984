package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/servers"
)

type checkCmd struct {
	masterArgs
	jsonFlag
	KeyFile string `name:"key" default:"publisher.key" help:"The game server's key file." placeholder:"FILE"`
}

func (checkCmd) Help() string {
	return "Run it on the game server's machine, with the master's line of masters.txt: " +
		"it checks that machine's clock too. It exits 0 if a server is listed and " +
		"nothing needs fixing.\n\n" +
		examples("opence-master check https://master.example.org ed25519:3d40... --key publisher.key")
}

// checkResult is what check found.
type checkResult struct {
	Master string `json:"master"`
	// ClockOffset is how many seconds this machine's clock is ahead of the master's.
	ClockOffset int64 `json:"clock_offset"`
	protocol.Me
}

func (c *checkCmd) Run(ctx context.Context, out *output) error {
	line, err := c.parse()
	if err != nil {
		return err
	}
	key, err := config.ReadKeyFile(c.KeyFile)
	if err != nil {
		return usageError("--key must name the game server's key file: " + err.Error())
	}
	caller := client.New(line, key)
	about, offset, err := fetchAbout(ctx, caller)
	if err != nil {
		return err
	}
	found := checkResult{Master: about.Master.Name, ClockOffset: offset}
	if !c.JSON {
		out.printf("master: %s, key id %s", found.Master, line.Key.ID())
		out.printf("clock: %+d s from the master's, and %d s are allowed", offset, protocol.MaxSkew)
	}
	// By the master's clock, so that a wrong one here doesn't hide the rest.
	caller.Now = func() time.Time { return time.Now().Add(-time.Duration(offset) * time.Second) }
	found.Me, err = caller.Me(ctx)
	if err != nil {
		return errors.Join(found.clockProblem(), err)
	}
	if c.JSON {
		err = printJSON(out, found)
	} else {
		found.print(out)
	}
	return errors.Join(err, found.clockProblem(), found.listingProblem())
}

// fetchAbout checks that the master has the pinned key, and returns how many seconds this clock is ahead.
func fetchAbout(ctx context.Context, caller *client.Client) (about protocol.About, offset int64, err error) {
	about, err = caller.About(ctx)
	switch {
	case err != nil:
		return about, 0, fmt.Errorf("no master answers at %s: %w", caller.Master.URL, err)
	case about.Master.PublicKey.IsZero():
		return about, 0, fmt.Errorf("what answers at %s is not a master: check the URL in masters.txt", caller.Master.URL)
	case about.Master.PublicKey != caller.Master.Key:
		return about, 0, fmt.Errorf("the master there has key id %s, and the key given has %s: "+
			"get its line of masters.txt from its admins",
			about.Master.PublicKey.ID(), caller.Master.Key.ID())
	}
	return about, caller.Now().Unix() - about.Master.Time, nil
}

func (c checkResult) print(out *output) {
	if c.Publisher == nil {
		out.printf("key %s: its application is %s", c.KeyID, c.Status)
		return
	}
	p := c.Publisher
	out.printf("key %s: publisher %s (%s), %s, with %d of its %d servers live", c.KeyID, p.ID, p.Name, p.Status,
		len(p.Servers), p.Quota)
	for _, server := range slices.Concat(p.Servers, p.Inactive) {
		why := server.Explanation
		out.printf("")
		out.printf("%s (%s): %s, since %s", server.Instance, server.ID, why.Cause, formatTime(why.Since))
		out.printf("  %s", why.Message)
		if why.Cure != "" {
			out.printf("  cure: %s", why.Cure)
		}
	}
}

func (c checkResult) clockProblem() error {
	if protocol.Within(c.ClockOffset, 0, protocol.MaxSkew) {
		return nil
	}
	return fmt.Errorf("this machine's clock is %+d s off, so the master refuses its publishes: set it, or turn NTP on",
		c.ClockOffset)
}

// listingProblem returns what keeps the publisher's servers off the list. A stopped server is no problem.
func (c checkResult) listingProblem() error {
	p := c.Publisher
	switch {
	case c.Application != nil && c.Application.Status == protocol.Denied:
		return withReason("the application was denied", c.Application.Reason)
	case p == nil:
		return errors.New("the application has not been decided yet: wait for an approver")
	case p.Status != protocol.Approved:
		return withReason("the publisher is "+string(p.Status), p.Reason)
	}
	troubled := 0
	for _, server := range slices.Concat(p.Servers, p.Inactive) {
		why := server.Explanation
		stopped := why.Cause == servers.CauseClosed || why.Cause == servers.CauseExpired
		if !stopped && (!server.Listed || why.Cure != "") {
			troubled++
		}
	}
	switch {
	case troubled > 0:
		return fmt.Errorf("%d of the publisher's servers need attention", troubled)
	case len(p.Servers) == 0:
		return errors.New("no server is publishing: check that the game runs as a public game with this key, " +
			"and that its masters.txt has this line")
	}
	return nil
}

func withReason(what, reason string) error {
	if reason == "" {
		return errors.New(what)
	}
	return fmt.Errorf("%s: %s", what, printable(reason))
}
