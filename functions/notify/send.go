package notify

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/routes"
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
		status := discord.ErrorOf(err).Status
		if post.Value.Channel != channel && (status == http.StatusForbidden || status == http.StatusNotFound) {
			return nil, nil // the post is in a former log channel, whose permissions nobody will fix
		}
		return nil, err
	}), err
}

const (
	// maxRetryDelay is the most that a notice waits between tries, unless Discord asks for more.
	maxRetryDelay = 5 * time.Minute
	// stuckAfter is the age at which a notice's failure raises the alarm.
	stuckAfter = 15 * time.Minute

	codeNoMutualGuilds = 50278 // discordgo has no name for it
)

// sendWithinRateLimit calls send. If a rate limit ends before the run does, it waits and calls again.
func (r *run) sendWithinRateLimit(ctx context.Context, send sendFunc) ([]store.Write, error) {
	const maxWaits = 2
	for waits := 0; ; waits++ {
		writes, err := send(ctx)
		answer := discord.ErrorOf(err)
		if answer.Status != http.StatusTooManyRequests || waits == maxWaits || answer.RetryAfter > r.deadline.Sub(r.now()) {
			return writes, err
		}
		if !sleep.For(ctx, answer.RetryAfter) {
			return nil, ctx.Err()
		}
	}
}

// isUnreachableUser reports whether a direct message failed because its user takes none from the bot.
func isUnreachableUser(err error) bool {
	return slices.Contains([]int{
		discordgo.ErrCodeCannotSendMessagesToThisUser, codeNoMutualGuilds, discordgo.ErrCodeUnknownUser,
		discordgo.ErrCodeInvalidRecipients,
	}, discord.ErrorOf(err).Code)
}

// shouldDrop reports whether a failure is permanent, and logs it if so.
func (r *run) shouldDrop(n outbox.Notice, sendErr error) bool {
	if isUnreachableUser(sendErr) || isLost(sendErr) {
		r.log.Debug("a notice has nowhere to go", "event", n.Event, "error", sendErr)
		return true
	}
	if discord.ErrorOf(sendErr).RefusesContent() {
		r.log.Error("Discord refused a notice even without users' text, so it is dropped",
			"event", n.Event, "application", n.Application, "publisher", n.Publisher, "error", sendErr)
		return true
	}
	return false
}

// nextFailure returns what to record of a failed try: why it failed, and when the next is due.
func nextFailure(last outbox.Failure, sendErr error, now time.Time) outbox.Failure {
	answer := discord.ErrorOf(sendErr)
	delay := max(min(2*time.Second<<min(last.Tries, 10), maxRetryDelay), answer.RetryAfter+time.Second)
	failure := outbox.Failure{Tries: last.Tries + 1, Due: now.Add(delay).Unix(), Trouble: sendErr.Error()}
	limited := answer.Status == http.StatusTooManyRequests || answer.Code == discordgo.ErrCodeOpeningDirectMessagesTooFast
	failure.Refused = answer.Status/100 == 4 && !limited
	if failure.Refused {
		failure.Trouble += `: run "opence-master discord setup"`
	}
	return failure
}

// logUndelivered logs why a notice stays queued, as an alarm once the notice is old.
func (s *sender) logUndelivered(n outbox.Notice, sendErr error) {
	log := s.log.With("event", n.Event, "tries", n.Failure.Tries, "error", sendErr)
	if s.now().Sub(time.Unix(n.Created, 0)) >= stuckAfter {
		log.Error(routes.StuckNotices.Message)
	} else {
		log.Warn("a notice did not reach Discord, and will be tried again")
	}
}
