package discord_test

import (
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// onlySuggestion returns the one value that a command suggests for what was typed.
func (g *guild) onlySuggestion(command, option, typed string) discordtest.Option {
	g.T.Helper()
	choices := g.admin.Complete(command, discordtest.Text(option, typed))
	if len(choices) != 1 {
		g.T.Fatalf("/%s suggests %v for %q", command, choices, typed)
	}
	return discordtest.Text(option, choices[0].Value)
}

func TestEachModerationTakesEffectNamesTheAdminAndTellsThePublisher(t *testing.T) {
	g := newGuild(t)
	g.approved(g.approver, "name", "Bystanders")
	key, _ := g.approved(g.operator)
	_, err := g.publish(key, "main")
	g.Check(err)
	g.Probe(true)
	reason := discordtest.Text("reason", "Rude name")
	for _, c := range []struct {
		action, option, typed string
		more                  []discordtest.Option
		listed                int
		told                  string
	}{
		{"hide", "server", "simulated", []discordtest.Option{reason}, 0, "is **hidden** by an admin: `Rude name`"},
		{"unhide", "server", "", nil, 1, "Server `main`"},
		{"suspend", "publisher", "gulch", []discordtest.Option{reason}, 0, "**suspended**: `Rude name`"},
		{"resume", "publisher", "", nil, 1, "**resumed**"},
		{"quota", "publisher", "GULCH", []discordtest.Option{discordtest.Number("servers", 7)}, 1, "**resumed**"},
	} {
		answer := g.admin.Run("mod "+c.action, append(c.more, g.onlySuggestion("mod "+c.action, c.option, c.typed))...)
		g.wantText(answer.Message, "**Done:**")
		if e := g.lastEntry(); !answer.Private() || len(g.Listed()) != c.listed || e.Action != c.action ||
			e.Actor.Name != "adam" || e.Actor.DiscordID != g.admin.ID {
			t.Errorf("after %s: private %t, %d listed, and the entry is %+v", c.action, answer.Private(), len(g.Listed()), e)
		}
		g.wantText(g.lastDM(g.operator), c.told)
	}
	g.wantText(g.operator.Run("status").Message, "1 of 7 servers")
}

func TestRevokingWaitsForItsConfirmation(t *testing.T) {
	for typed, want := range map[string]protocol.Code{
		"approved": protocol.CodePublisherRevoked, "a key of": protocol.CodeKeyRevoked,
	} {
		g := newGuild(t)
		key, _ := g.approved(g.operator)
		ask := func() discordtest.Answer {
			target := g.onlySuggestion("mod revoke", "target", typed)
			return g.admin.Run("mod revoke", target, discordtest.Text("reason", "Stolen"))
		}
		question := g.refused("can't be undone", ask)
		g.wantUnchanged(func() { g.admin.Press(question.Message, "Cancel") })
		g.Clock.Advance(time.Hour)
		g.refused("over an hour old", func() discordtest.Answer { return g.admin.Press(question.Message, "Revoke") })

		question = ask()
		g.restart()
		done := g.admin.Press(question.Message, "Revoke")
		if !isUpdate(done) || len(done.Buttons()) > 0 || g.lastEntry().Actor.Name != "adam" {
			t.Errorf("got %s, and the entry %+v", done.Raw, g.lastEntry())
		}
		_, err := g.publish(key, "main")
		g.Want(want, err)
		g.wantText(g.lastDM(g.operator), "**revoked**: `Stolen`")
	}
}

func TestModerationNamesWhatIsWrongWithItsOptions(t *testing.T) {
	g := newGuild(t)
	_, id := g.approved(g.operator)
	publisher := discordtest.Text("publisher", string(id))
	for _, c := range []struct {
		want, command string
		options       []discordtest.Option
	}{
		{`no publisher "\<\@1\>"`, "mod suspend", []discordtest.Option{discordtest.Text("publisher", "<@1>")}},
		{"printable ASCII", "mod suspend", []discordtest.Option{publisher, discordtest.Text("reason", "é")}},
		{"from 1 to 1000", "mod quota", []discordtest.Option{publisher, discordtest.Number("servers", 0)}},
		{"no server", "mod hide", []discordtest.Option{discordtest.Text("server", "main")}},
		{"no publisher has the key", "mod revoke", []discordtest.Option{discordtest.Text("target", "0123456789abcdef")}},
		{"all digits", "mod block", nil},
		{"No change", "mod resume", []discordtest.Option{publisher}},
		{"no such command", "mod ban", nil},
	} {
		g.refused(c.want, func() discordtest.Answer { return g.admin.Run(c.command, c.options...) })
	}
}

func TestABlockStopsEvenAFormThatIsOpenAndOutlivesAPurge(t *testing.T) {
	g, key := newGuild(t), protocol.GenerateKey()
	f, user := g.form(g.operator), discordtest.Person("user", g.operator.ID)
	g.admin.Run("mod block", user, discordtest.Text("reason", "Spam"))
	if e := g.lastEntry(); e.Action != "block" || e.Actor.DiscordID != g.admin.ID {
		t.Errorf("the entry is %+v", e)
	}
	g.refused("blocked from applying: Spam", func() discordtest.Answer {
		return g.operator.Submit(f.Answer, f.filled(key))
	})
	g.wantText(g.operator.Run("status").Message, "blocked", "`Spam`")

	g.admin.Run("mod unblock", user)
	_, post := g.apply(g.operator)
	g.wantText(g.admin.Run("mod block", user).Message, "still pending")
	g.deny(post, "no")
	g.Clock.Advance(31 * 24 * time.Hour)
	g.Check(g.Applications.Purge(t.Context()))
	g.refused("blocked from applying", func() discordtest.Answer { return runApply(g.operator, 1) })
}

func TestAdminGivesAPrivateLinkThatSignsThatPersonInOnce(t *testing.T) {
	g := newGuild(t)
	answer := g.admin.Run("admin")
	match := regexp.MustCompile(`<(https://master\.test/admin/\S+)>`).FindStringSubmatch(answer.Content)
	if match == nil || !answer.Private() || answer.Flags&discordgo.MessageFlagsSuppressEmbeds == 0 {
		t.Fatalf("got %s", answer.Raw)
	}
	link, err := url.Parse(match[1])
	g.Check(err)
	all, token := sessions.New(g.Store, g.Now), sessions.Token(link.Query().Get(sessions.TokenField))
	if person, err := all.LinkOwner(t.Context(), token); person.DiscordID != g.admin.ID || person.Name != "adam" {
		t.Fatalf("the link is for %+v (%v)", person, err)
	}
	_, err = all.SignIn(t.Context(), token, sessions.Browser{})
	g.Check(err)
	if _, err := all.SignIn(t.Context(), token, sessions.Browser{}); err == nil {
		t.Error("the link worked twice")
	}
}
