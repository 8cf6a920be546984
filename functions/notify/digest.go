package notify

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	aDay = 24 * time.Hour
	// digestDelay lets the history take in a period's last sample.
	digestDelay = 2 * time.Minute

	digestServers = 5
	digestMaps    = 3
)

// postDigest posts the digest of the last day or week that is over, once. Earlier ones that were missed stay so.
func (r *run) postDigest(ctx context.Context) error {
	settings := r.settings.Discord
	if settings.DigestChannel == "" || !r.history.Enabled() {
		return nil
	}
	length := 7 * aDay
	if settings.Digest == "daily" {
		length = aDay
	}
	end := r.now().Add(-digestDelay).UTC().Truncate(length) // Go's zero time is the start of a Monday
	post, err := store.LoadOrAbsent[channelPost](ctx, r.store, store.Post.Key("digest"))
	if err != nil {
		return err
	}
	// A period that ends days from now was dated by a wrong clock.
	posted := post.Value.Time >= end.Unix() && post.Value.Time < r.now().Add(aDay).Unix()
	if posted || r.waiting(post.Value.Failure) || r.unknownDigest.Load() == end.Unix() {
		return nil
	}
	recap, err := r.history.Recap(ctx, end.Add(-length), end)
	if err != nil {
		return err
	}
	if recap.Figures == nil {
		r.unknownDigest.Store(end.Unix())
		return nil
	}
	line, err := r.identity.Line(ctx)
	if err != nil {
		return err
	}
	message := digestMessage(recap, line.URL, discord.QuoteName)
	recap.Maps = nil
	bare := digestMessage(recap, line.URL, func(string) string { return "A server" })
	return r.sendToChannel(ctx, "the digest", post, func() (channelPost, error) {
		return channelPost{Time: end.Unix()}, orBare(message, bare, func(m discord.Message) error {
			_, err := r.client.Post(ctx, settings.DigestChannel, fmt.Sprint("digest", end.Unix()), m)
			return err
		})
	})
}

// digestMessage shows a recap whose figures are known. quote shows a name that an operator chose.
func digestMessage(recap history.Recap, site string, quote func(string) string) discord.Message {
	figures, length := recap.Figures, recap.To.Sub(recap.From)
	title := recap.From.Format("Monday 2 January 2006 (UTC)")
	if length > aDay {
		title = "The week from " + title
	}
	lines := []string{"Nobody played."}
	if figures.PeakPlayers > 0 {
		lines[0] = fmt.Sprintf("**%s** in all. The peak was **%s** at once, in the hour from <t:%d:f>.",
			playerHours(figures.PlayerHours), english.Plural(figures.PeakPlayers, "player", ""), recap.PeakHour)
	}
	if len(recap.Servers) > 0 {
		lines = append(lines, "**Most played servers**")
	}
	for i, s := range recap.Servers[:min(len(recap.Servers), digestServers)] {
		lines = append(lines, fmt.Sprintf("%d. %s · %s · [Page](%s)",
			i+1, quote(protocol.ServerTitle(s.Name)), playerHours(s.PlayerHours), discord.ServerPage(site, s.ID)))
	}
	var maps []string
	for _, share := range recap.Maps[:min(len(recap.Maps), digestMaps)] {
		if share.Name != "" {
			maps = append(maps, fmt.Sprintf("%s %.0f%%", quote(protocol.MapTitle(share.Name)), 100*share.Share))
		}
	}
	if len(maps) > 0 {
		lines = append(lines, "**Most played maps** "+strings.Join(maps, ", "))
	}
	if unknown := int(length.Minutes()) - figures.Minutes; unknown >= 60 {
		lines = append(lines, "This leaves out "+english.Plural(unknown/60, "hour", "")+" that the master has no record of.")
	}
	if recap.Simulated {
		lines = append(lines, "⚠️ Some of this history is simulated.")
	}
	lines = append(lines, fmt.Sprintf("Player counts are as the servers report them. [More statistics](%s/stats)", site))
	return discord.Message{Embed: &discordgo.MessageEmbed{Title: title, Description: strings.Join(lines, "\n")}}
}

func playerHours(hours float64) string {
	return humanize.FormatFloat("#,###.#", hours) + " player-hours"
}
