package discord_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
)

func (g *guild) play(o mastertest.Operator, instance, name string, players uint8) *gamesim.Game {
	g.T.Helper()
	game := o.Game(protocol.Instance(instance))
	game.Change(func(l *protocol.Listing) { l.Name, l.Players = name, players })
	_, err := game.Publish(g.T.Context())
	g.Check(err)
	return game
}

func TestServersShowsTheBusiestGamesButNoHiddenOrImpossibleOne(t *testing.T) {
	g := newGuild(t, "PROBE=false")
	first := g.operator.Run("servers")
	g.wantText(first.Message, "Nobody is playing now", "No server is listed")

	o := g.Approved(8)
	g.play(o, "a", "Quiet", 1)
	busy := g.play(o, "b", "`@everyone` [x](http://a.ru)", 9)
	g.play(o, "c", "Overfull", 99)
	hidden := g.play(o, "d", "Rude", 5)
	_, err := g.Servers.Hide(t.Context(), mastertest.Admin, g.Ref(hidden.ID()), "", 0)
	g.Check(err)

	again := g.operator.Press(first.Message, "Refresh")
	g.wantText(again.Message, "10 people are playing now", "2 servers",
		"**9/16** `'@everyone' [x](http://a(.)ru)` · `Blood Gulch` · `CTF` · "+
			"[Join](https://master.test/servers/"+string(busy.ID())+")\n**1/16** `Quiet`")
	g.wantNoText(again.Message, "Overfull", "Rude", string(hidden.ID()))
	if !first.Private() || !isUpdate(again) {
		t.Errorf("the answers are %s and %s", first.Raw, again.Raw)
	}
}

// The stand-in fails the test if a message breaks one of Discord's limits.
func TestServersFitsInAMessageAt512Servers(t *testing.T) {
	g := newGuild(t, "PROBE=false", "PUBLIC_URL=https://master.test/"+strings.Repeat("p", 150))
	for range 64 {
		o := g.Approved(8)
		for n := range 8 {
			g.play(o, fmt.Sprint("game", n), strings.Repeat("w.ww", 8), 16)
		}
	}
	g.wantText(g.operator.Run("servers").Message, "8,192 people are playing now", "512 servers", "[Join]")
}

func TestAPlayerStartsChangesAndStopsTheirAlert(t *testing.T) {
	g := newGuild(t, "PROBE=false")
	player := g.discord.Join("pia")
	start := func(players int) discordtest.Answer {
		return player.Run("notify start", discordtest.Number("players", players))
	}
	g.wantText(start(0).Message, "Refused", "from 1 to 10000")
	g.wantText(start(4).Message, "at least 4 people are playing")
	g.play(g.Approved(0), "main", "Gulch", 4)
	g.wantText(g.lastDM(player), "4 people are playing now", "`Gulch`", "/notify stop")

	g.wantText(start(1).Message, "at least 1 person is playing", "The next can come")
	g.wantText(player.Run("status").Message, "at least 1 person is playing")
	for range 2 {
		g.wantText(player.Run("notify stop").Message, "Stopped")
	}
	if g.Holds(player.ID) {
		t.Error("the player's id is still stored")
	}
}
