package notify

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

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
	if isUnreachableUser(sendErr) || isMessageGone(sendErr) {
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

// isMessageGone reports whether an edit failed because the message was deleted, or is that of a former bot.
func isMessageGone(err error) bool {
	code := discord.ErrorOf(err).Code
	return code == discordgo.ErrCodeUnknownMessage || code == discordgo.ErrCodeCannotEditFromAnotherUser
}

// isChannelUnusable reports whether a call failed because the channel is gone, or the bot may no longer use it.
func isChannelUnusable(err error) bool {
	status := discord.ErrorOf(err).Status
	return status == http.StatusForbidden || status == http.StatusNotFound
}

// stopIfBarred returns errStop, and keeps every run from calling until the failure's next try, after a global rate
// limit or a refused token. Discord bans an address that goes on calling after either of these.
func (r *run) stopIfBarred(sendErr error, failure outbox.Failure) error {
	if answer := discord.ErrorOf(sendErr); answer.Global || answer.Status == http.StatusUnauthorized {
		r.lease.keepUntil = failure.Due
		return errStop
	}
	return nil
}

// orBare sends message, or bare if Discord refuses message for its content.
func orBare(message, bare discord.Message, send func(discord.Message) error) error {
	err := send(message)
	if discord.ErrorOf(err).RefusesContent() {
		return send(bare)
	}
	return err
}
