package discord_test

import (
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
)

func TestOnlyItsOwnerErasesAPublishersHistoryAndIsAskedFirst(t *testing.T) {
	g := newGuild(t)
	_, id := g.approved(g.operator)
	change := func(to string) discordtest.Answer { return g.operator.Run("history", discordtest.Text("change", to)) }
	g.wantText(g.operator.Run("history").Message, "is **on**")

	question := g.refused("can't be undone", func() discordtest.Answer { return change("off") })
	thief := g.discord.Join("thief")
	g.refused("does not own", func() discordtest.Answer { return thief.Press(question.Message, "Erase") })
	g.refused("no such publisher", func() discordtest.Answer {
		return thief.Run("history", discordtest.Text("change", "on"), discordtest.Text("publisher", string(id)))
	})
	g.operator.Press(question.Message, "Erase")
	g.wantText(g.operator.Run("history").Message, "is **off**")
	if entry := g.lastEntry(); entry.Action != "history off" || entry.Actor.DiscordID != "" {
		t.Errorf("the audit entry is %+v", entry)
	}

	change("on")
	g.operator.Press(change("erase").Message, "Erase")
	choice, err := g.History.Choice(t.Context(), id)
	g.Check(err)
	if choice.Off || !choice.Erasing {
		t.Errorf("the choice is %+v", choice)
	}
}
