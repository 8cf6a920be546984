package notify

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/store"
)

// liveRefresh is how often the live message is edited when nothing has changed.
// That renews its time, and finds out whether it was deleted.
const liveRefresh = 5 * time.Minute

// updateLiveMessage keeps one message in the live channel showing who is playing.
func (r *run) updateLiveMessage(ctx context.Context) error {
	post, err := store.LoadOrAbsent[channelPost](ctx, r.store, store.Post.Key("live"))
	if err != nil {
		return err
	}
	channel, last, now := r.settings.Discord.LiveChannel, post.Value, r.now()
	switch {
	case last.Message.ID != "" && last.Message.Channel != channel:
		return r.retireLiveMessage(ctx, post)
	case channel == "":
		return nil
	}
	if last.Message.ID == "" {
		// A master with no publisher may be about to get a backup, which has a live message of its own.
		first, err := r.store.Range(ctx, store.Query{Kind: store.Publisher, Limit: 1})
		if err != nil || len(first) == 0 {
			return err
		}
	}
	playing, site, err := r.playing(ctx)
	if err != nil {
		return err
	}
	message, bare := playing.Message(site), playing.BareMessage(site)
	content := fmt.Sprintf("%.12x", sha256.Sum256([]byte(message.Embed.Title+message.Embed.Description)))
	if last.Time/60 == now.Unix()/60 || content == last.Content && now.Sub(time.Unix(last.Time, 0)).Abs() < liveRefresh {
		return nil
	}
	message.Text = "-# Updated " + discord.Ago(now.Unix()) + ". `/notify start` tells you when people are playing."
	bare.Text = message.Text
	return r.sendToChannel(ctx, "the live message", post, func() (channelPost, error) {
		next := channelPost{Message: last.Message, Time: now.Unix(), Content: content}
		err := orBare(message, bare, func(m discord.Message) (err error) {
			if last.Message.ID != "" {
				if err := r.client.Edit(ctx, last.Message, m); !isMessageGone(err) {
					return err
				}
			}
			next.Content = "" // Discord may answer with what an earlier try posted, so the next run edits it
			next.Message, err = r.client.Post(ctx, channel, fmt.Sprint("live", channel, last.Message.ID, last.Time), m)
			return err
		})
		return next, err
	})
}

// retireLiveMessage empties the message in a former live channel, which would otherwise show its last list for good.
func (r *run) retireLiveMessage(ctx context.Context, post postRecord) error {
	return r.sendToChannel(ctx, "the former live message", post, func() (channelPost, error) {
		err := r.client.Edit(ctx, post.Value.Message, discord.Message{Text: "`/servers` shows who is playing now."})
		if isChannelUnusable(err) {
			err = nil // nobody will fix a former channel's permissions
		}
		return channelPost{Time: post.Value.Time}, err
	})
}
