package load

import (
	"net/http"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
)

// timeInteractions times the bot's answers to a stand-in for Discord.
func timeInteractions(b *testing.B, on size, m *sampleMaster, discord *discordtest.Discord) {
	draw, admin := random(), discord.Join("admin", discordtest.AdminRole, discordtest.ApproverRole)
	// Each interaction's answer must hold a phrase, so that a refusal isn't timed in its place.
	timeEach := func(work, phrase string, send func(i int) discordtest.Answer) {
		sent := 0
		timing(b, "Discord: "+work, on, median(requestsEach, func() {
			answer := send(sent)
			if answer.Status != http.StatusOK || !strings.Contains(strings.ToLower(string(answer.Raw)), phrase) {
				b.Errorf("%s: got %d %.400s, want %q", work, answer.Status, answer.Raw, phrase)
			}
			sent++
		}))
	}
	applicant := func(i int) *discordtest.User {
		user := discord.Join(m.pending[i].Contact.DiscordName)
		user.ID = m.pending[i].Contact.DiscordID
		discord.SetMember(user.ID)
		return user
	}
	running := draw.Perm(len(m.games) / serversEach)
	publisher := func(i int) discordtest.Option {
		return discordtest.Text("publisher", string(m.publishers[running[i%len(running)]].id))
	}
	servers := draw.Perm(len(m.games))
	server := func(i int) discordtest.Option { return discordtest.Text("server", string(m.games[servers[i]].ID())) }

	timeEach("`/servers`", "playing", func(int) discordtest.Answer { return admin.Run("servers") })
	timeEach("`/apply`", "open", func(int) discordtest.Answer {
		return discord.Join("newcomer").Run("apply", discordtest.Text("region", "eu"), discordtest.Number("servers", 2))
	})
	var reviews [requestsEach]discordtest.Answer
	timeEach("`/review`", "approve", func(i int) discordtest.Answer {
		reviews[i] = admin.Run("review", discordtest.Text("application", string(m.pending[i].ID)))
		return reviews[i]
	})
	timeEach("the Approve button", "approved", func(i int) discordtest.Answer {
		return admin.Press(reviews[i].Message, "Approve")
	})
	timeEach("`/status`", "approved", func(i int) discordtest.Answer { return applicant(i).Run("status") })
	timeEach("`/admin`", "/admin/login", func(int) discordtest.Answer { return admin.Run("admin") })
	timeEach("`/mod quota`", "quota", func(i int) discordtest.Answer {
		return admin.Run("mod quota", publisher(i), discordtest.Number("servers", 10+i))
	})
	timeEach("`/mod hide`", "hidden", func(i int) discordtest.Answer { return admin.Run("mod hide", server(i)) })

	for _, c := range []struct{ command, option, typed string }{
		{"mod suspend", "publisher", m.publishers[running[0]].name[:3]},
		{"mod revoke", "target", m.publishers[running[0]].name[:3]},
		{"mod hide", "server", string(m.games[servers[requestsEach]].ID())[:4]},
	} {
		timing(b, "Discord: suggestions for `/"+c.command+"`", on, median(requestsEach, func() {
			if len(admin.Complete(c.command, discordtest.Text(c.option, c.typed))) == 0 {
				b.Errorf("%s suggests nothing for %q", c.command, c.typed)
			}
		}))
	}
}
