package notify

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
)

// destination is where a notice goes: a Discord user's id, or one of the constants.
type destination string

const (
	logChannel destination = "log channel"
	nowhere    destination = "nowhere"
)

func (s *sender) destinationOf(ctx context.Context, n outbox.Notice) (destination, error) {
	var contact registry.Contact
	var err error
	switch n.Event {
	case outbox.Applied, outbox.Flooded, outbox.Closed:
		if s.settings.Discord.Channel == "" {
			return nowhere, nil
		}
		return logChannel, nil
	case outbox.Decided:
		var a store.Record[applications.Application]
		a, err = s.application(ctx, n)
		contact = a.Value.Contact
	case outbox.Unreachable, outbox.Reachable, outbox.Vanished, outbox.Returned:
		if wanted, err := s.applications.WantsAlerts(ctx, n.Publisher); !wanted {
			return nowhere, err
		}
		fallthrough
	default:
		contact, err = s.registry.Contact(ctx, n.Publisher)
	}
	if contact.DiscordID == "" {
		return nowhere, err
	}
	return destination(contact.DiscordID), err
}

// application reads a notice's application, which may have been deleted.
func (s *sender) application(ctx context.Context, n outbox.Notice) (store.Record[applications.Application], error) {
	return store.Load[applications.Application](ctx, s.store, store.Application.Key(string(n.Application)))
}

// sendFunc calls Discord, and nothing else, so any error is Discord's.
// The writes that it returns are committed when the notice is dequeued.
type sendFunc func(context.Context) ([]store.Write, error)

func sendNothing(context.Context) ([]store.Write, error) { return nil, nil }

// prepare builds a notice's message from the store, and returns the function that sends it.
func (r *run) prepare(ctx context.Context, notice queued, to destination) (sendFunc, error) {
	switch notice.Value.Event {
	case outbox.Applied, outbox.Closed:
		return r.preparePost(ctx, notice)
	case outbox.Flooded:
		alert := discord.Message{Text: fmt.Sprintf("⚠️ **More than %s came within an hour.** "+
			"The rest of that hour's are not posted: find them with `/review`, or on the admin pages.",
			english.Plural(r.settings.ApplicationsPerHour, "application", ""))}
		return func(ctx context.Context) ([]store.Write, error) {
			_, err := r.client.Post(ctx, r.settings.Discord.Channel, notice.Sort, alert)
			return nil, err
		}, nil
	}
	text, err := r.dmText(ctx, notice.Value)
	if protocol.CodeOf(err) == protocol.CodeNotFound {
		return sendNothing, nil
	}
	bare := discord.Message{Text: "There is news of your application or your servers, but Discord refused its text. " +
		"Run `/status` in the master's Discord server to read it."}
	return sendEither(discord.Message{Text: text}, bare, func(ctx context.Context, m discord.Message) ([]store.Write, error) {
		return nil, r.client.SendDM(ctx, string(to), notice.Sort, m)
	}), err
}

// sendEither returns a function that sends message, or bare if Discord refuses message for its content.
// Users' text can cause that, so bare must have none.
func sendEither(message, bare discord.Message, send func(context.Context, discord.Message) ([]store.Write, error)) sendFunc {
	return func(ctx context.Context) (writes []store.Write, err error) {
		err = orBare(message, bare, func(m discord.Message) (err error) {
			writes, err = send(ctx, m)
			return err
		})
		return writes, err
	}
}

// preparePost prepares to post an application in the log channel, or to update its post.
func (r *run) preparePost(ctx context.Context, notice queued) (sendFunc, error) {
	n, channel := notice.Value, r.settings.Discord.Channel
	a, err := r.application(ctx, n)
	if err != nil || !a.Exists() {
		return sendNothing, err
	}
	post, err := store.LoadOrAbsent[discord.MessageRef](ctx, r.store, store.Post.Key(string(n.Application)))
	if err != nil || n.Event == outbox.Closed && !post.Exists() { // one past the hourly limit was never posted
		return sendNothing, err
	}
	key, err := r.actionKey.Get(ctx)
	if err != nil {
		return nil, err
	}
	message, err := discord.ApplicationMessage(ctx, r.registry, r.applications, key, a.Value)
	bare := discord.BareApplicationMessage(key, a.Value)
	return sendEither(message, bare, func(ctx context.Context, message discord.Message) (_ []store.Write, err error) {
		if !post.Exists() {
			post.Value, err = r.client.Post(ctx, channel, notice.Sort, message)
			if err != nil {
				return nil, err
			}
			return []store.Write{post.Put()}, nil
		}
		err = r.client.Edit(ctx, post.Value, message)
		if post.Value.Channel != channel && isChannelUnusable(err) {
			return nil, nil // the post is in a former log channel, whose permissions nobody will fix
		}
		return nil, err
	}), err
}
