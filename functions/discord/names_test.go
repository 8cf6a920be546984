package discord_test

import (
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
)

func TestModerationTakesANameThatWasTypedAndNotPicked(t *testing.T) {
	g := newGuild(t)
	key, _ := g.approved(g.operator, "name", "Gulch Club")
	_, err := g.publish(key, "main")
	g.Check(err)
	g.wantText(g.admin.Run("mod hide", discordtest.Text("server", "simulated MAIN")).Message, "**Done:**")
	g.wantText(g.admin.Run("mod suspend", discordtest.Text("publisher", "gulch")).Message, "Gulch Club")
	if e := g.lastEntry(); e.Action != "hide" {
		t.Errorf("a part of a name led to %+v", e)
	}
	g.wantText(g.admin.Run("mod suspend", discordtest.Text("publisher", "gulch club")).Message, "**Done:**")
	g.wantText(g.admin.Run("mod revoke", discordtest.Text("target", "Gulch Club")).Message, "Revoke publisher")
}
