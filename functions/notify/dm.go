package notify

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// dmText returns the text of a notice's direct message.
func (s *sender) dmText(ctx context.Context, n outbox.Notice) (string, error) {
	describe := s.publisherText
	if n.Event == outbox.Decided {
		describe = s.applicationText
	}
	text, err := describe(ctx, n)
	footer := "\n-# From " + discord.Escape(s.settings.Name) + ". Its commands work in its Discord server, not here."
	return text + footer, err
}

func (s *sender) applicationText(ctx context.Context, n outbox.Notice) (string, error) {
	a, err := s.applications.Get(ctx, n.Application)
	if err != nil {
		return "", err
	}
	if a.Status != protocol.Approved {
		return fmt.Sprintf("Your application as %s was **%s**%s\n`/apply` begins another.",
			discord.Quote(a.Name), a.Status, discord.Because(a.Reason)), nil
	}
	p, err := s.registry.Publisher(ctx, a.Publisher)
	if err != nil {
		return "", err
	}
	line, err := s.identity.Line(ctx)
	return fmt.Sprintf("Your application as %s was **approved**. Key `%s` may list %s at once.\n"+
		"Put this line in your server's `masters.txt`, beside `config.toml`:\n```\n%s\n```\n"+
		"That file replaces the game's built-in master, so name every master that you want: the first four count.\n"+
		"`/status` shows your servers, and why one isn't listed. `/alerts` tells you when one is down.",
		discord.Quote(a.Name), a.PublicKey.ID(), english.Plural(s.registry.Standing(p).Quota, "server", ""), line), err
}

// untilText says when a suspension or a hide ends: at its time, which Discord shows in the reader's zone, or otherwise.
func untilText(n outbox.Notice, otherwise string) string {
	if n.Until == 0 {
		return otherwise
	}
	return fmt.Sprintf("<t:%d:f>", n.Until)
}

func (s *sender) publisherText(ctx context.Context, n outbox.Notice) (string, error) {
	p, err := s.registry.Publisher(ctx, n.Publisher)
	if err != nil {
		return "", err
	}
	name, reason := discord.Quote(p.Name), discord.Because(n.Reason)
	server := fmt.Sprintf("Server `%s` of %s", n.Server, name)
	if n.Server != "" {
		record, err := store.Load[servers.Server](ctx, s.store, servers.Ref{Publisher: p.ID, ID: n.Server}.Key())
		if err != nil {
			return "", err
		}
		if instance := record.Value.Instance; instance != "" {
			server = fmt.Sprintf("Server %s (`%s`) of %s", discord.Quote(string(instance)), n.Server, name)
		}
	}
	switch n.Event {
	case outbox.Suspended:
		return "Your publisher " + name + " is **suspended**" + reason +
			"\nIts servers are unlisted until " + untilText(n, "an admin resumes it") + ".", nil
	case outbox.Resumed:
		return "Your publisher " + name + " is **resumed**. Its servers can be listed again.", nil
	case outbox.Revoked:
		return "Your publisher " + name + " is **revoked**" + reason +
			"\nIts servers are unlisted, and its keys can never be used here again.", nil
	case outbox.KeyRevoked:
		return fmt.Sprintf("Key `%s` of %s is **revoked**%s\nServers that use it are unlisted. "+
			"`/key add` gives the publisher another.", n.Key, name, reason), nil
	case outbox.Hidden:
		return server + " is **hidden** by an admin" + reason +
			"\nIt stays off the list, under any instance or key, until " + untilText(n, "an admin lifts that") + ".", nil
	case outbox.Unhidden:
		return server + " is **no longer hidden** by an admin. `/status` shows whether it is listed.", nil
	case outbox.Unreachable:
		return server + " is **unreachable**: " + discord.Escape(n.Reason) +
			"\n`/status` shows how it is now. `/alerts` turns these messages off.", nil
	case outbox.Vanished:
		return server + " and the master have **lost touch**: " + discord.Escape(n.Reason) +
			"\nCheck that the server runs, and that its machine is online. `/alerts` turns these messages off.", nil
	case outbox.Returned:
		return server + " is **back**, and listed again.", nil
	case outbox.Reachable:
		return server + " is **reachable again**.", nil
	default:
		// A newer master queued it, and will deliver it.
		return "", fmt.Errorf("the outbox has an event that this version doesn't know: %q", n.Event)
	}
}
