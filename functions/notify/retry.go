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
	// longestPause is the most that a notice waits between tries, unless Discord asks for more.
	longestPause = 5 * time.Minute
	// stuckAfter is the age at which a notice's failure raises the alarm.
	stuckAfter = 15 * time.Minute

	codeNoMutualGuilds = 50278 // discordgo has no name for it
)

// patiently calls send, and sits out the short rate limits that any burst of posts meets.
func (r *round) patiently(ctx context.Context, send sender) ([]store.Write, error) {
	const mostWaits = 2
	for waits := 0; ; waits++ {
		writes, err := send(ctx)
		answer := discord.ErrorOf(err)
		if answer.Status != http.StatusTooManyRequests || waits == mostWaits || answer.RetryAfter > r.ends.Sub(r.Now()) {
			return writes, err
		}
		select {
		case <-time.After(answer.RetryAfter):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// final reports whether no later try can do better.
func (r *round) final(n outbox.Notice, failure error) bool {
	switch discord.ErrorOf(failure).Code {
	case discordgo.ErrCodeCannotSendMessagesToThisUser, codeNoMutualGuilds, discordgo.ErrCodeUnknownUser,
		discordgo.ErrCodeInvalidRecipients, discordgo.ErrCodeUnknownMessage, discordgo.ErrCodeCannotEditFromAnotherUser:
		r.Log.Debug("a notice has nowhere to go", "event", n.Event, "error", failure)
		return true
	case discordgo.ErrCodeInvalidFormBody:
		r.Log.Error("Discord refused a notice as malformed, so it is dropped", "event", n.Event, "application", n.Application, "publisher", n.Publisher)
		return true
	}
	return false
}

// stalled returns a notice's stall after one more failure.
func stalled(last outbox.Stall, failure error, now time.Time) outbox.Stall {
	answer := discord.ErrorOf(failure)
	pause := max(min(2*time.Second<<min(last.Tries, 10), longestPause), answer.RetryAfter+time.Second)
	stall := outbox.Stall{Tries: last.Tries + 1, Due: now.Add(pause).Unix(), Trouble: failure.Error()}
	limited := answer.Status == http.StatusTooManyRequests || answer.Code == discordgo.ErrCodeOpeningDirectMessagesTooFast
	if stall.Refused = answer.Status/100 == 4 && !limited; stall.Refused {
		stall.Trouble += `: run "opence-master discord setup"`
	}
	return stall
}

// complain logs why a notice stays in the queue, and raises the alarm once it is old.
func (c *courier) complain(n outbox.Notice, failure error) {
	log := c.Log.With("event", n.Event, "tries", n.Stall.Tries, "error", failure)
	if c.Now().Sub(time.Unix(n.Created, 0)) >= stuckAfter {
		log.Error(routes.StuckNotices.Message)
	} else {
		log.Warn("a notice did not reach Discord, and will be tried again")
	}
}
