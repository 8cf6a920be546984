//go:build full

package rehearsal_test

import (
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
)

func TestAnOperatorGoesFromDiscordToTheList(t *testing.T) {
	d := discordtest.New(t)
	s := rehearsal.Deploy(t, rehearsal.Options{
		Master: d.GuildSettings(), Secrets: map[config.Name]string{config.DiscordToken: d.Token},
	})
	d.HTTP = s.HTTP
	wantText := func(m discordtest.Message, phrase string) {
		t.Helper()
		if !strings.Contains(m.Text(), phrase) {
			t.Fatalf("%q is not in:\n%s\n%s", phrase, m.Text(), s.Log())
		}
	}
	notified := func(messages func() []discordtest.Message, want int) discordtest.Message {
		t.Helper()
		blackbox.Eventually(t, "notify delivers", func() bool {
			if err := s.RunJob("notify"); err != nil {
				t.Fatal(err)
			}
			return len(messages()) == want
		})
		return messages()[want-1]
	}
	s.BuildFunctions("discord")
	s.Find(`interactions go to `+s.URL+`/discord/interactions\n`, "discord", "setup", "--wait", "90s")

	operator, key := d.Join("olga"), protocol.GenerateKey()
	approver, admin := d.Join("anna", discordtest.ApproverRole), d.Join("adam", discordtest.AdminRole)
	dms := func() []discordtest.Message { return d.DMs(operator.ID) }
	steps := operator.Run("apply", discordtest.Text("region", "eu"), discordtest.Number("servers", 6))
	wantText(steps.Message, "--sign ")
	_, command, _ := strings.Cut(steps.Content, "--sign ")
	wantText(operator.Submit(operator.Press(steps.Message, "Open"), map[string]string{
		"name": "Gulch Club", "public_key": key.Public().String(),
		"proof": applications.Prove(key, strings.Fields(command)[0]).Signature, "note": "Grüße",
	}).Message, "Your application is in")

	post := notified(d.Posts, 1)
	wantText(post, "`Grüße`")
	pressed := approver.Press(post, "Approve for 6 servers")
	wantText(pressed.Message, "**Approved** by `anna (Discord)`")
	if replayed := d.Send(pressed.Sent); !strings.Contains(string(replayed.Raw), `"replay"`) {
		t.Errorf("a replay got %d %s", replayed.Status, replayed.Raw)
	}
	wantText(notified(dms, 1), s.Line().String())

	game := blackbox.Game(t, s.Client(key), "main")
	if _, err := game.Publish(t.Context()); err != nil {
		t.Fatal(err)
	}
	blackbox.AwaitListed(t, game)
	wantText(operator.Run("status").Message, "`main` is **listed**")

	wantText(admin.Run("admin").Message, s.URL+"/admin/")
	wantText(admin.Run("mod hide", discordtest.Text("server", string(game.ID()))).Message, "**Done:**")
	wantText(notified(dms, 2), "Server `main`")
}
