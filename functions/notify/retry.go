package notify

import (
	"context"
	"net/http"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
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
		select {
		case <-time.After(answer.RetryAfter):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// shouldDrop reports whether a failure is permanent, and logs it if so.
func (r *run) shouldDrop(n outbox.Notice, sendErr error) bool {
	switch discord.ErrorOf(sendErr).Code {
	case discordgo.ErrCodeCannotSendMessagesToThisUser, codeNoMutualGuilds, discordgo.ErrCodeUnknownUser,
		discordgo.ErrCodeInvalidRecipients, discordgo.ErrCodeUnknownMessage, discordgo.ErrCodeCannotEditFromAnotherUser:
		r.log.Debug("a notice has nowhere to go", "event", n.Event, "error", sendErr)
		return true
	case discordgo.ErrCodeInvalidFormBody:
		r.log.Error("Discord refused a notice as malformed, so it is dropped",
			"event", n.Event, "application", n.Application, "publisher", n.Publisher)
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
