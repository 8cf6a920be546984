package notify

import (
	"context"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// announce sends the messages for players: the live message, the digest and their own alerts. None is queued: each is
// made from the list or the history when it is sent, so it is never stale. A process looks at them once a minute.
func (r *run) announce(ctx context.Context) error {
	minute := r.now().Unix() / 60
	if r.announcedAt.Swap(minute) == minute {
		return nil
	}
	var errs []error
	for _, task := range []func(context.Context) error{r.updateLiveMessage, r.postDigest, r.alertPlayers} {
		if r.mustStop(ctx) {
			break
		}
		err := task(ctx)
		if errors.Is(err, errStop) {
			break
		}
		if !errors.Is(err, servers.ErrOutage) { // a list that an outage emptied is no news
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// playing returns who is playing now, and the master's URL.
func (r *run) playing(ctx context.Context) (_ discord.Playing, site string, _ error) {
	snapshot, err := r.list.Snapshot(ctx)
	if err != nil {
		return discord.Playing{}, "", err
	}
	line, err := r.identity.Line(ctx)
	return discord.NewPlaying(snapshot), line.URL, err
}

// channelPost is the stored state of the live message, or of the digests. It is beside the applications'
// posts, so that neither a restore nor a wipe of the live table makes the bot post again.
type channelPost struct {
	Message discord.MessageRef `json:"message,omitzero"`
	Time    int64              `json:"time,omitempty"`    // of the last edit, or the end of the last digest's period
	Content string             `json:"content,omitempty"` // a hash of what the live message shows

	Failure      outbox.Failure `json:"failure,omitzero"`
	FailingSince int64          `json:"failing_since,omitempty"`
}

type postRecord = store.Record[channelPost]

// sendToChannel calls Discord through send, unless an earlier failure is still being waited out, and stores the state
// that send returns. If send fails, it stores the failure instead. what names the message, for the log.
func (r *run) sendToChannel(ctx context.Context, what string, post postRecord, send func() (channelPost, error)) error {
	if r.waiting(post.Value.Failure) {
		return nil
	}
	if err := r.openAndLease(ctx, post.Check()); err != nil {
		return err
	}
	next, sendErr := send()
	if sendErr != nil {
		next = post.Value
		next.Failure = nextFailure(next.Failure, sendErr, r.now())
		if next.FailingSince == 0 {
			next.FailingSince = r.now().Unix()
		}
		log := r.log.With("message", what, "error", next.Failure.Trouble)
		if r.now().Sub(time.Unix(next.FailingSince, 0)) >= stuckAfter {
			log.Error(routes.StuckNotices.Message)
		} else {
			log.Warn("a message did not reach Discord, and will be tried again")
		}
	}
	post.Value = next
	// A crash here repeats the call in a minute, with a nonce that Discord still remembers.
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	stop := r.stopIfBarred(sendErr, next.Failure)
	if err := store.ApplyUnlessChanged(ctx, r.store, post.Put()); err != nil {
		return err
	}
	return stop
}
