package discord

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"
	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/list"
)

const (
	maxDescription = 4096 // of an embed, in characters. No text has more of those than bytes
	maxGames       = 15   // keeps a message to about one screen
)

// Playing is who is playing now.
type Playing struct {
	Players int
	games   []*protocol.Entry // the busiest first
}

// NewPlaying returns a list's games, without those whose numbers can't be true.
func NewPlaying(snapshot *list.Snapshot) (p Playing) {
	for i := range snapshot.Entries {
		if e := &snapshot.Entries[i]; snapshot.Doubt(e.ID) == "" {
			p.Players += int(e.Players)
			p.games = append(p.games, e)
		}
	}
	slices.SortStableFunc(p.games, func(a, b *protocol.Entry) int { return cmp.Compare(b.Players, a.Players) })
	return p
}

// Message shows the busiest games, each with a link to its page on the master at site.
// Discord makes no link of the game's own join address, so the page offers that.
func (p Playing) Message(site string) Message { return p.message(site, describeGame) }

// BareMessage is Message with no text that an operator chose, for when Discord refuses that.
func (p Playing) BareMessage(site string) Message {
	return p.message(site, func(*protocol.Entry) string { return "players" })
}

func (p Playing) message(site string, describe func(*protocol.Entry) string) Message {
	title := "Nobody is playing now"
	if p.Players > 0 {
		title = english.Plural(p.Players, "person is", "people are") + " playing now"
	}
	end := fmt.Sprintf("[See the whole list](%s/): %s.", site, english.Plural(len(p.games), "server", ""))
	if len(p.games) == 0 {
		end = "No server is listed."
	}
	var lines strings.Builder
	for _, e := range p.games[:min(len(p.games), maxGames)] {
		line := fmt.Sprintf("**%d/%d** %s · [Join](%s)\n", e.Players, e.MaxPlayers, describe(e), ServerPage(site, e.ID))
		if lines.Len()+len(line)+len(end) > maxDescription {
			break
		}
		lines.WriteString(line)
	}
	return Message{Embed: &discordgo.MessageEmbed{Title: title, Description: lines.String() + end}}
}

func describeGame(e *protocol.Entry) string {
	parts := []string{QuoteName(protocol.ServerTitle(e.Name))}
	gametype := protocol.GametypeTitle(e.Variant, e.Gametype, e.Engine)
	for _, text := range []string{protocol.MapTitle(e.Map), gametype, strings.ToUpper(e.Region)} {
		if text != "" {
			parts = append(parts, QuoteName(text))
		}
	}
	if e.Password {
		parts = append(parts, "password")
	}
	return strings.Join(parts, " · ")
}

// ServerPage returns the address of a server's page on the master at site.
func ServerPage(site string, id protocol.ServerID) string { return site + "/servers/" + string(id) }
