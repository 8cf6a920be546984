package discord_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestApproveGrantsWhatItsButtonSays(t *testing.T) {
	for asked, want := range map[int]int{1: 4, 9: 9, 64: 64} {
		g, key := newGuild(t), protocol.GenerateKey()
		f := g.open(g.operator, runApply(g.operator, asked))
		g.operator.Submit(f.Answer, f.filled(key))
		g.deliver()
		if warned := strings.Contains(g.lastPost().Text(), "PUBLISH"); warned != (want == 64) {
			t.Errorf("for %d servers, a warning of the rate limit: %t", want, warned)
		}
		g.restart("DEFAULT_QUOTA=100")
		g.approver.Press(g.lastPost(), fmt.Sprintf("Approve for %d servers", want))
		p, err := g.Registry.Publisher(t.Context(), g.applications()[0].Publisher)
		g.Check(err)
		if g.Registry.Standing(p).Quota != want {
			t.Errorf("asked for %d, got %d, want %d", asked, g.Registry.Standing(p).Quota, want)
		}
		if actor := g.lastEntry().Actor; actor.Name != "anna" || actor.DiscordID != g.approver.ID {
			t.Errorf("the audit trail names %+v", actor)
		}
	}
}

func TestTwoApproversPressingAtOnceMakeOnePublisher(t *testing.T) {
	g := newGuild(t)
	other := g.discord.Join("rita", discordtest.ApproverRole)
	_, post := g.apply(g.operator)
	g.Spy.Before(func(c storetest.Call) bool {
		return c.Method == storetest.Commit && c.Touches(store.Publisher)
	}, func() {
		other.Press(post, "Approve")
	})
	g.wantText(g.approver.Press(post, "Approve").Message, "**Approved** by `rita (Discord)`")
	g.deliver()
	publishers, err := g.Registry.Publishers(t.Context())
	g.Check(err)
	if len(publishers) != 1 || len(g.discord.DMs(g.operator.ID)) != 1 {
		t.Errorf("%d publishers and %d direct messages", len(publishers), len(g.discord.DMs(g.operator.ID)))
	}
}

func TestALateDenialShowsTheApprovalThatCameFirst(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	denial := g.approver.Press(post, "Deny")
	g.approver.Press(post, "Approve")
	g.wantUnchanged(func() {
		g.wantText(g.approver.Submit(denial, map[string]string{"reason": "no"}).Message, "**Approved**")
		g.wantText(g.approver.Press(post, "Deny").Message, "**Approved**")
	})
}

func TestABadReasonIsOfferedAgain(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	g.refused("**Reason** is needed", func() discordtest.Answer { return g.deny(post, " \n") })
	refusal := g.refused("**Reason** must be printable ASCII", func() discordtest.Answer {
		return g.deny(post, "Trop tôt")
	})
	again := g.approver.Press(refusal.Message, "Edit the form")
	if kept := again.Inputs()["reason"].Value; kept != "Trop tôt" {
		t.Errorf("the form holds %q", kept)
	}
	// The application takes the refusal's place, where embeds were suppressed.
	shown := g.approver.Submit(again, map[string]string{"reason": "Too soon"})
	if !isUpdate(shown) || shown.Flags != discordgo.MessageFlagsEphemeral {
		t.Errorf("the application would stay hidden: %s", shown.Raw)
	}
	g.deliver()
	g.wantText(g.lastPost(), "**Denied**", "Too soon")
}

func TestButtonsOutliveAWipeOfTheLiveTable(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	for _, it := range g.Memory.Items(store.Live) {
		g.Check(g.Store.Commit(t.Context(), it.Delete()))
	}
	g.restart("DISCORD_TOKEN=another")
	g.wantText(g.approver.Press(post, "Approve").Message, "**Approved**")
}

func TestThePostShowsWhatAnApproverNeeds(t *testing.T) {
	g := newGuild(t)
	warnings := []string{"Earlier denials", "revoked or suspended", "Another publisher has this name", "**new**"}
	g.operator.ID = "175928847299117063" // made on 30 April 2016
	_, first := g.apply(g.operator, "name", "First Try")
	g.wantText(first, "made <t:1462015105:R>")
	g.wantNoText(first, warnings...)

	g.deny(first, "Say who you are")
	_, revoked := g.approved(g.operator, "name", "Second Try")
	reason := discordtest.Text("reason", "Fake players")
	g.admin.Press(g.admin.Run("mod revoke", discordtest.Text("target", string(revoked)), reason).Message, "Revoke")
	g.admin.ID = fmt.Sprint((g.Now().Add(-time.Hour).UnixMilli() - 1420070400000) << 22)
	_, namesake := g.approved(g.admin, "name", "Gulch Club")
	g.wantText(g.lastPost(), "**new**")
	g.wantNoText(g.lastPost(), warnings[:3]...)

	_, third := g.apply(g.operator, "name", "GU1CH-club")
	g.wantText(third, warnings[:3]...)
	g.wantText(third, "`Say who you are`", "`Second Try` `"+string(revoked)+"` was **revoked**",
		"`Fake players`", "`Gulch Club` `"+string(namesake))
}

func TestALongHistoryStillFitsAPost(t *testing.T) {
	g := newGuild(t, "APPLICATIONS_PER_DAY=99")
	for range 12 {
		_, post := g.apply(g.operator, "note", strings.Repeat("😀", 500))
		g.deny(post, strings.Repeat("discord.gg", 15))
	}
	_, post := g.apply(g.operator)
	g.wantText(post, "waits for a decision", "and 9 more")
}

var codeSpan = regexp.MustCompile("`[^`\n]+`")

func TestUsersTextStaysInsideCodeSpans(t *testing.T) {
	const name, text = "`@everyone` **X** <@1>", "`` @here ``` [click](https://evil.test) discord.gg/evil ||X|| \\"
	g := newGuild(t)
	g.operator.Name, g.approver.Name = "_X_`", "`*X*"
	_, post := g.apply(g.operator, "name", name, "note", "fine\n# X\u202e\n"+text)
	g.deny(post, text)
	shown := []discordtest.Message{post, g.lastPost(), g.operator.Run("status").Message}
	key, id := g.approved(g.operator, "name", name)
	server, err := g.publish(key, "main")
	g.Check(err)
	g.admin.Run("mod hide", discordtest.Text("server", string(server)), discordtest.Text("reason", text))
	g.admin.Run("mod suspend", discordtest.Text("publisher", string(id)), discordtest.Text("reason", text))
	question := g.admin.Run("mod revoke", discordtest.Text("target", string(id)), discordtest.Text("reason", text))
	shown = append(shown, question.Message, g.lastPost())
	g.deliver()
	for _, m := range append(shown, g.discord.DMs(g.operator.ID)...) {
		g.wantText(m, "'@everyone' **X** <@1>")
		g.wantNoText(m, "discord.gg", "\u202e")
		outsideSpans := discordtest.Message{Content: codeSpan.ReplaceAllString(m.Text(), "")}
		g.wantNoText(outsideSpans, "X", "@everyone", "@here", "<@1>", "evil")
	}
	// An explanation is the master's sentence, so there the reason is escaped instead.
	g.wantText(g.operator.Run("status").Message,
		"\\`\\` \\@here \\`\\`\\` \\[click\\](https\\://evil.test) discord(.)gg/evil \\|\\|X\\|\\| \\\\")
}
