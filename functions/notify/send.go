package notify

import (
	"context"
	"fmt"
	"net/http"

	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// A notice's place is a Discord user's id, or one of these.
const (
	logChannel = "log channel"
	nowhere    = "nowhere"
)

// placeOf says where a notice goes.
func (c *courier) placeOf(ctx context.Context, n outbox.Notice) (string, error) {
	var contact registry.Contact
	var err error
	switch n.Event {
	case outbox.Applied, outbox.Flooded, outbox.Closed:
		if c.Settings.Discord.Channel == "" {
			return nowhere, nil
		}
		return logChannel, nil
	case outbox.Decided:
		var a store.Record[registry.Application]
		a, err = c.application(ctx, n)
		contact = a.Value.Contact
	case outbox.Unreachable, outbox.Reachable:
		if wanted, err := c.Registry.WantsAlerts(ctx, n.Publisher); !wanted {
			return nowhere, err
		}
		fallthrough
	default:
		contact, err = c.Registry.Contact(ctx, n.Publisher)
	}
	if contact.DiscordID == "" {
		return nowhere, err
	}
	return contact.DiscordID, err
}

// application reads a notice's application, which may have been deleted.
func (c *courier) application(ctx context.Context, n outbox.Notice) (store.Record[registry.Application], error) {
	return store.Load[registry.Application](ctx, c.Store, store.Application.Key(string(n.Application)))
}

// sender makes a notice's call. Its writes are committed as the notice leaves
// the queue, and its errors are all Discord's.
type sender func(context.Context) ([]store.Write, error)

func sendNothing(context.Context) ([]store.Write, error) { return nil, nil }

// prepare reads all that a notice's call needs.
func (r *round) prepare(ctx context.Context, notice store.Record[outbox.Notice], place string) (sender, error) {
	switch notice.Value.Event {
	case outbox.Applied, outbox.Closed:
		return r.prepareCard(ctx, notice)
	case outbox.Flooded:
		alert := discord.Message{Text: fmt.Sprintf("⚠️ **More than %s came within an hour.** The rest of that hour's are not posted: "+
			"find them with `/review`, or on the admin pages.", english.Plural(r.Settings.ApplicationsPerHour, "application", ""))}
		return func(ctx context.Context) ([]store.Write, error) {
			_, err := r.client.Post(ctx, r.Settings.Discord.Channel, notice.Sort, alert)
			return nil, err
		}, nil
	}
	text, err := r.letter(ctx, notice.Value)
	if protocol.CodeOf(err) == protocol.CodeNotFound {
		return sendNothing, nil
	}
	return func(ctx context.Context) ([]store.Write, error) {
		return nil, r.client.SendDM(ctx, place, notice.Sort, discord.Message{Text: text})
	}, err
}

// prepareCard posts an application, or brings its post up to date.
func (r *round) prepareCard(ctx context.Context, notice store.Record[outbox.Notice]) (sender, error) {
	n, channel := notice.Value, r.Settings.Discord.Channel
	a, err := r.application(ctx, n)
	if err != nil || !a.Exists() {
		return sendNothing, err
	}
	post, err := store.Load[discord.MessageRef](ctx, r.Store, store.Post.Key(string(n.Application)))
	if err != nil || n.Event == outbox.Closed && !post.Exists() { // it came in a flood
		return sendNothing, err
	}
	seal, err := r.seals.Get(ctx)
	if err != nil {
		return nil, err
	}
	card, err := discord.ApplicationMessage(ctx, r.Master, seal, a.Value)
	return func(ctx context.Context) (_ []store.Write, err error) {
		if !post.Exists() {
			if post.Value, err = r.client.Post(ctx, channel, notice.Sort, card); err != nil {
				return nil, err
			}
			return []store.Write{post.Put()}, nil
		}
		err = r.client.Edit(ctx, post.Value, card)
		if status := discord.ErrorOf(err).Status; post.Value.Channel != channel && (status == http.StatusForbidden || status == http.StatusNotFound) {
			return nil, nil // nobody will mend a channel that the master has left
		}
		return nil, err
	}, err
}
