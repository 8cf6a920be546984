package discord

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/sessions"
)

func (in *interaction) publisher() protocol.PublisherID {
	return named[protocol.PublisherID](in, "publisher")
}

func (in *interaction) reason() string { return given[string](in, "reason") }

func (d *desk) suspend(ctx context.Context, in *interaction) (response, error) {
	return in.report(d.Registry.Suspend(ctx, in.actor(), in.publisher(), in.reason()))
}

func (d *desk) resume(ctx context.Context, in *interaction) (response, error) {
	return in.report(d.Registry.Resume(ctx, in.actor(), in.publisher()))
}

func (d *desk) quota(ctx context.Context, in *interaction) (response, error) {
	return in.report(d.Registry.SetQuota(ctx, in.actor(), in.publisher(), given[int](in, "servers")))
}

func (d *desk) hide(ctx context.Context, in *interaction) (response, error) {
	ref, err := d.Servers.Find(ctx, named[protocol.ServerID](in, "server"))
	if err != nil {
		return response{}, err
	}
	return in.report(d.Servers.SetHidden(ctx, in.actor(), ref, true, in.reason()))
}

func (d *desk) unhide(ctx context.Context, in *interaction) (response, error) {
	ref, err := d.Servers.Find(ctx, named[protocol.ServerID](in, "server"))
	if err != nil {
		return response{}, err
	}
	return in.report(d.Servers.SetHidden(ctx, in.actor(), ref, false, ""))
}

func (d *desk) block(ctx context.Context, in *interaction) (response, error) {
	return in.report(d.Registry.Block(ctx, in.actor(), given[string](in, "user"), in.reason()))
}

func (d *desk) unblock(ctx context.Context, in *interaction) (response, error) {
	return in.report(d.Registry.Unblock(ctx, in.actor(), given[string](in, "user")))
}

// askRevoke answers /mod revoke. The reason is too long for a custom_id, so it waits in a draft.
func (d *desk) askRevoke(ctx context.Context, in *interaction) (response, error) {
	reason, err := audit.CleanReason(in.reason())
	if err != nil {
		return response{}, err
	}
	target := named[string](in, "target")
	id, key := protocol.PublisherID(target), protocol.KeyID(target)
	if key.Valid() {
		holder, err := d.Registry.KeyHolder(ctx, key)
		if err != nil {
			return response{}, err
		}
		id = holder.Publisher
	}
	p, err := d.Registry.Publisher(ctx, id)
	if err != nil {
		return response{}, err
	}
	label, question := "Revoke the publisher", fmt.Sprintf("Revoke publisher %s (`%s`), with all its keys, here and on this master's peers? "+
		"**This can't be undone**, as `/mod suspend` can.", discord.Quote(p.Name), p.ID)
	if key.Valid() {
		label, question = "Revoke the key", d.revokeKeyQuestion(p, key)
	}
	if reason != "" {
		question += "\nReason: " + discord.Quote(reason)
	}
	action := discord.NewAction(verbRevoke, target, in.ID)
	return in.confirm(question, label, action), d.keep(ctx, in, action, draft{fieldReason: reason})
}

func (d *desk) revoke(ctx context.Context, in *interaction) (response, error) {
	asked, err := store.Load[draft](ctx, d.Store, draftKey(in, in.action))
	if err != nil {
		return response{}, err
	}
	if !asked.Exists() {
		return response{}, refuse("that question is over an hour old, or was not put to you: run /mod revoke again")
	}
	if key := protocol.KeyID(in.arg(0)); key.Valid() {
		return in.report(d.Registry.RevokeKey(ctx, in.actor(), key, asked.Value[fieldReason]))
	}
	return in.report(d.Registry.Revoke(ctx, in.actor(), protocol.PublisherID(in.arg(0)), asked.Value[fieldReason]))
}

// signIn answers /admin.
func (d *desk) signIn(ctx context.Context, in *interaction) (response, error) {
	line, err := d.Line(ctx)
	if err != nil {
		return response{}, err
	}
	link, err := sessions.New(d.Store, d.Now).Invite(ctx, in.actor(), line.URL)
	return private(discord.Message{Text: fmt.Sprintf("This link signs you in to the admin pages, once, within %.0f minutes. Give it to nobody.\n<%s>",
		sessions.LinkLife.Minutes(), link)}), err
}
