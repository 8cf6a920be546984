package discord_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/registry"
)

// withListedServer returns a guild whose operator has one listed server, "Simulated toad".
func withListedServer(t *testing.T) *guild {
	g := newGuild(t)
	key, _ := g.approved(g.operator)
	_, err := g.publish(key, "toad")
	g.Check(err)
	g.Probe(true)
	return g
}

func TestARuleShowsWhatItWouldHideAndWaitsForItsConfirmation(t *testing.T) {
	g := withListedServer(t)
	question := g.refused("`Simulated toad` of", func() discordtest.Answer {
		return g.admin.Run("mod add-rule", discordtest.Text("words", "Toad"), discordtest.Text("reason", "No toads"))
	})
	g.wantText(g.admin.Press(question.Message, "Save").Message, "**Done:** blocked")
	g.wantText(g.operator.Run("status").Message, "**not listed**: No toads")
	g.wantText(g.admin.Run("mod remove-rule", g.onlySuggestion("mod remove-rule", "words", "to")).Message, "**Done:**")

	owner := g.onlySuggestion("mod add-rule", "reserve-for", "")
	question = g.refused("no live server", func() discordtest.Answer {
		return g.admin.Run("mod add-rule", discordtest.Text("words", "toad"), owner)
	})
	g.wantText(g.admin.Press(question.Message, "Save").Message, "**Done:** reserved")
	if len(g.Listed()) != 1 {
		t.Error("a publisher's own reservation hides its server")
	}
}

func TestAnOperatorIsToldWhenATimedDecisionEnds(t *testing.T) {
	g := withListedServer(t)
	for command, option := range map[string]string{"mod hide": "server", "mod suspend": "publisher"} {
		subject := g.onlySuggestion(command, option, "")
		g.refused("7d", func() discordtest.Answer { return g.admin.Run(command, subject, discordtest.Text("for", "soon")) })
		g.wantText(g.admin.Run(command, subject, discordtest.Text("for", "2h")).Message, "**Done:**")
		g.wantText(g.lastDM(g.operator), fmt.Sprintf("until <t:%d:f>", g.Now().Add(2*time.Hour).Unix()))
	}
}

func TestAnAdminKeepsNotesAndLeavesAServerOutOfTheRankings(t *testing.T) {
	g := withListedServer(t)
	publisher := g.onlySuggestion("mod note", "publisher", "")
	g.wantText(g.admin.Run("mod note", publisher, discordtest.Text("text", "@everyone **warned**")).Message, "**Done:**")
	notes := g.admin.Run("mod note", publisher)
	if g.wantText(notes.Message, "`@everyone **warned**`"); !notes.Private() {
		t.Error("the notes are shown to the channel")
	}
	g.admin.Run("mod unrank", g.onlySuggestion("mod unrank", "server", ""))
	g.wantText(g.operator.Run("status").Message, "left it out of the rankings")
	g.wantText(g.admin.Run("mod rank", g.onlySuggestion("mod rank", "server", "")).Message, "is in the rankings")
}

func TestTheLongestNoteIsShownWhole(t *testing.T) {
	g := withListedServer(t)
	publisher := g.onlySuggestion("mod note", "publisher", "")
	for _, piece := range []string{"discord.gg", "0123456789"} {
		text := strings.Repeat(piece, registry.MaxNote/len(piece))
		g.admin.Run("mod note", publisher, discordtest.Text("text", text))
		g.Clock.Advance(time.Second)
		g.wantText(g.admin.Run("mod note", publisher).Message, "`"+strings.ReplaceAll(text, ".", "(.)")+"`")
	}
}
