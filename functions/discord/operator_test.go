package discord_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/servers"
)

func TestStatusFollowsOnesOwnApplicationPrivately(t *testing.T) {
	g := newGuild(t)
	g.wantText(g.operator.Run("status").Message, "no application or publisher")
	key, post := g.apply(g.operator)
	status := g.operator.Run("status")
	g.wantText(status.Message, "`Gulch Club`", string(key.Public().ID()), "**pending**")
	if !status.Private() {
		t.Error("/status is public")
	}
	g.wantText(g.admin.Press(status.Message, "Refresh").Message, "no application or publisher")
	g.deny(post, "Not yet")
	g.wantText(g.operator.Press(status.Message, "Refresh").Message, "**denied**", "`Not yet`")
}

func TestStatusSaysWhyEachServerIsNotListedAndWhatToDo(t *testing.T) {
	g := newGuild(t)
	key, id := g.approved(g.operator)
	g.wantText(g.operator.Run("status").Message, "**approved**", "0 of 4 servers",
		string(key.Public().ID()), "No server has published")
	_, err := g.publish(key, "good")
	g.Check(err)
	g.Probe(true)
	silent, err := g.publish(key, "silent")
	g.Check(err)
	g.Probe(false)
	report, err := g.Status.Report(t.Context(), servers.Ref{Publisher: id, ID: silent})
	g.Check(err)

	status := g.operator.Run("status").Message
	g.wantText(status, "2 of 4 servers", "`good` is **listed** as `Simulated good`", "UDP port 2302",
		"`silent` is **not listed**: "+discord.Escape(report.Explanation.Message),
		"What to do: "+discord.Escape(report.Explanation.Cure))
	g.wantNoText(status, g.From.String())
}

func TestStatusPagesThroughSixtyFourServers(t *testing.T) {
	g := newGuild(t)
	key, id := g.approved(g.operator)
	g.admin.Run("mod quota", discordtest.Text("publisher", string(id)), discordtest.Number("servers", 64))
	for i := range 64 {
		_, err := g.publish(key, protocol.Instance(fmt.Sprintf("server-%02d", i)))
		g.Check(err)
	}
	g.Probe(false)
	page := g.operator.Run("status")
	all := page.Text()
	for strings.Contains(string(page.Raw), `"label":"Next`) {
		page = g.operator.Press(page.Message, "Next")
		all += page.Text()
	}
	for i := range 64 {
		if times := strings.Count(all, fmt.Sprintf("`server-%02d`", i)); times != 1 {
			t.Errorf("server %d is shown %d times", i, times)
		}
	}
	if choices := g.admin.Complete("mod hide", discordtest.Text("server", "")); len(choices) != 25 {
		t.Errorf("%d servers are suggested", len(choices))
	}
}

func TestAlertsAreOffUntilAnOwnerTurnsThemOn(t *testing.T) {
	g := newGuild(t)
	_, id := g.approved(g.operator)
	g.refused("owns no publisher", func() discordtest.Answer {
		return g.admin.Run("alerts", discordtest.Text("turn", "on"))
	})
	check := func(want bool, word string) {
		t.Helper()
		g.wantText(g.operator.Run("status").Message, "Alerts are "+word)
		if got, err := g.Applications.WantsAlerts(t.Context(), id); got != want || err != nil {
			t.Errorf("alerts are %t (%v), want %s", got, err, word)
		}
	}
	check(false, "off")
	g.operator.Run("alerts", discordtest.Text("turn", "on"))
	check(true, "on")
	g.operator.Run("alerts", discordtest.Text("turn", "off"))
	check(false, "off")
}

func (f keyForm) newKey(key protocol.SecretKey) map[string]string {
	return map[string]string{"public_key": key.Public().String(), "proof": f.proof(key)}
}

func TestAnOwnerReplacesALeakedKey(t *testing.T) {
	g := newGuild(t)
	leaked, _ := g.approved(g.operator)
	choices := g.operator.Complete("key revoke", discordtest.Text("key", ""))
	if len(choices) != 1 || choices[0].Value != string(leaked.Public().ID()) {
		t.Fatalf("the choices are %v", choices)
	}
	question := g.refused("can't be undone", func() discordtest.Answer {
		return g.operator.Run("key revoke", discordtest.Text("key", choices[0].Value))
	})
	g.wantText(question.Message, "last active key")
	g.operator.Press(question.Message, "Revoke")
	_, err := g.publish(leaked, "main")
	g.Want(protocol.CodeKeyRevoked, err)

	fresh, f := protocol.GenerateKey(), g.open(g.operator, g.operator.Run("key add"))
	g.refused("make a new one", func() discordtest.Answer { return g.operator.Submit(f.Answer, f.newKey(leaked)) })
	g.wantText(g.operator.Submit(f.Answer, f.newKey(fresh)).Message, "is active")
	_, err = g.publish(fresh, "main")
	g.Check(err)
	g.wantText(g.operator.Run("status").Message, "`"+string(fresh.Public().ID())+"` (and 1 revoked)")
}

func TestANewKeyNeedsItsProofWhateverThePolicy(t *testing.T) {
	g := newGuild(t, "REQUIRE_PROOF=false")
	g.approved(g.operator)
	f := g.open(g.operator, g.operator.Run("key add"))
	for _, proof := range []string{"", f.proof(protocol.GenerateKey())} {
		g.refused("**Proof**", func() discordtest.Answer {
			return g.operator.Submit(f.Answer, map[string]string{"public_key": keygen, "proof": proof})
		})
	}
	g.refused("secret key", func() discordtest.Answer {
		return g.operator.Submit(f.Answer, map[string]string{"public_key": keyFile})
	})
	if g.Holds(seedHex) {
		t.Error("the seed is stored")
	}
}

func TestKeysAreChangedOnlyByTheirOwner(t *testing.T) {
	g, fresh := newGuild(t), protocol.GenerateKey()
	key, id := g.approved(g.operator)
	thief := g.discord.Join("theo")
	g.approved(thief)
	theirs := discordtest.Text("key", string(key.Public().ID()))
	g.refused("own no such publisher", func() discordtest.Answer {
		return thief.Run("key add", discordtest.Text("publisher", string(id)))
	})
	g.refused("not the id of an active key of yours", func() discordtest.Answer {
		return thief.Run("key revoke", theirs)
	})
	question, f := g.operator.Run("key revoke", theirs), g.open(g.operator, g.operator.Run("key add"))
	g.refused("does not own", func() discordtest.Answer { return thief.Press(question.Message, "Revoke") })
	g.refused("not given to you", func() discordtest.Answer { return thief.Submit(f.Answer, f.newKey(fresh)) })
	if choices := thief.Complete("key revoke", theirs); len(choices) > 0 {
		t.Errorf("another's key is suggested: %v", choices)
	}
}

func TestAnOwnerOfSeveralPublishersChoosesWhichGetsTheKey(t *testing.T) {
	g, fresh := newGuild(t), protocol.GenerateKey()
	g.approved(g.operator)
	_, second := g.approved(g.operator, "name", "Second Club")
	g.refused("you own 2 publishers", func() discordtest.Answer { return g.operator.Run("key add") })
	chosen := g.operator.Complete("key add", discordtest.Text("publisher", "SECOND"))[0].Value
	f := g.open(g.operator, g.operator.Run("key add", discordtest.Text("publisher", chosen)))
	g.operator.Submit(f.Answer, f.newKey(fresh))
	if owner, err := g.Registry.KeyHolder(t.Context(), fresh.Public().ID()); owner.Publisher != second {
		t.Errorf("the key went to %q (%v)", owner.Publisher, err)
	}
}

func TestStatusSaysThatAListedServerWhosePublishesAreRefusedWillExpire(t *testing.T) {
	g := newGuild(t)
	key, _ := g.approved(g.operator)
	game := gamesim.NewGame(g.Client(key), "main")
	_, err := game.Publish(t.Context())
	g.Check(err)
	g.Probe(true)
	g.Clock.Advance(30 * time.Second)
	game.Region = "!"
	_, err = game.Publish(t.Context())
	g.Want(protocol.CodeSchema, err)
	g.wantText(g.operator.Run("status").Message, "🟡", "will expire", "What to do: region")
}
