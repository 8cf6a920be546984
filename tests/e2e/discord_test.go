package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/tests/blackbox"
)

// bot is a master with a stand-in for Discord.
type bot struct {
	*blackbox.Master
	discord *discordtest.Discord
}

func newBot(t *testing.T, backend blackbox.Backend) bot {
	d := discordtest.New(t)
	return bot{blackbox.New(t, backend, d.GuildSettings()...), d}
}

func (b bot) serve() *blackbox.Process {
	p := b.Serve()
	b.Set("PUBLIC_URL=" + b.URL)
	return p
}

// setup runs discord setup with a token on its standard input, and checks how it ends.
func (b bot) setup(token string, code int, phrases ...string) {
	b.T.Helper()
	b.wantResult(b.RunWithInput(token+"\r\n", "discord", "setup", "--token-stdin", "--wait", "60s"), code, phrases...)
}

// wantResult checks a command's exit code and output, which must never hold the token.
func (b bot) wantResult(r blackbox.Result, code int, phrases ...string) {
	b.T.Helper()
	output := r.Stdout + r.Stderr
	missing := slices.DeleteFunc(phrases, func(phrase string) bool { return strings.Contains(output, phrase) })
	if r.Code != code || len(missing) > 0 || strings.Contains(output, b.discord.Token) {
		b.T.Fatalf("exit %d, want %d, with %q and without the token:\n%s", r.Code, code, missing, output)
	}
}

func TestFromSetupToAListedServer(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		b := newBot(t, backend)
		serve, d := b.serve(), b.discord
		b.setup("\ufeffBot "+d.Token, 0, "client_id="+discordtest.ApplicationID, "permissions=19456",
			"scope=bot+applications.commands",
			"who may approve: Approvers", "can post in #applications",
			"interactions go to "+b.URL+"/discord/interactions")

		operator, key := d.Join("olga"), protocol.GenerateKey()
		steps := operator.Run("apply", discordtest.Text("region", "eu"), discordtest.Number("servers", 6))
		_, command, _ := strings.Cut(steps.Content, "--sign ")
		proof := applications.Prove(key, strings.Fields(command)[0])
		operator.Submit(operator.Press(steps.Message, "Open"), map[string]string{
			"name": "Gulch Club", "public_key": key.Public().String(), "proof": proof.Signature,
		})
		blackbox.Eventually(t, "the application is posted", func() bool { return len(d.Posts()) == 1 })

		// Decided while the master is down, and by the command line.
		serve.Stop()
		b.Find(`, quota (6)\n`, "approve", d.Posts()[0].Embeds[0].Footer.Text)
		b.serve()
		blackbox.Eventually(t, "the applicant is told", func() bool { return len(d.DMs(operator.ID)) == 1 })
		if posts := d.Posts(); len(posts) != 1 || !strings.Contains(posts[0].Content, "**Approved** by") {
			t.Errorf("the posts are %+v", posts)
		}
		game := blackbox.Game(t, b.Client(key), "main")
		if _, err := game.Publish(t.Context()); err != nil {
			t.Fatal(err)
		}
		blackbox.AwaitListed(t, game)
	})
}

func TestSetupNamesWhatIsLeftToDoAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	b := newBot(t, blackbox.SQLite)
	d := b.discord
	again := func(code int, phrases ...string) {
		t.Helper()
		b.wantResult(b.Run("discord", "setup", "--wait", "0s"), code, phrases...)
	}
	serve := b.serve()
	again(2, "--token-stdin")
	b.setup("two words", 2, "wrong character")
	b.setup("wrong", 1, "not one that Discord knows")
	if stored, _ := os.ReadDir(filepath.Join(b.Dir, "master.db.secrets")); len(stored) > 0 {
		t.Fatalf("a bad token stored %v", stored)
	}

	d.SetInvited(false)
	b.setup(d.Token, 1, "the bot is not in Discord server", "https://discord.com/oauth2/authorize?",
		"the token is stored")
	d.SetInvited(true)
	d.Deny(discordgo.PermissionViewChannel)
	again(1, "can't see channel")
	d.Deny(discordgo.PermissionSendMessages | discordgo.PermissionEmbedLinks)
	again(1, "give it Send Messages and Embed Links")
	d.Deny(0)
	b.setup("wrong", 1, "not one that Discord knows") // and the good one stays
	again(0, "the bot is ready")
	if warnings := b.Run("discord", "setup").Stderr; warnings != "" {
		t.Errorf("a good setup warns: %s", warnings)
	}
	d.SetPublic(true)
	again(0, "every member can read #applications")

	good := slices.Clone(b.Environ)
	for setting, want := range map[string]string{
		"DISCORD_CHANNEL=42": "not a text channel", "DISCORD_CHANNEL=": "MASTER_DISCORD_CHANNEL is not set",
		"DISCORD_LIVE_CHANNEL=42":                     "MASTER_DISCORD_LIVE_CHANNEL is 42, which is not a text channel",
		"DISCORD_DIGEST_CHANNEL=42":                   "MASTER_DISCORD_DIGEST_CHANNEL is 42, which is not a text channel",
		"DISCORD_ADMIN_ROLES=42":                      "has 42, which is not a role",
		"DISCORD_APPROVER_ROLES=" + discordtest.Guild: "which is not a role",
	} {
		b.Set(setting)
		again(1, want)
		b.Environ = slices.Clone(good)
	}
	b.Set("DISCORD_DIGEST_CHANNEL="+discordtest.PlayersChannel, "DISCORD_DIGEST=Daily")
	again(0, "the daily digest goes to #playing")
	b.Set("DISCORD_DIGEST=monthly")
	again(2, "must be daily or weekly")
	b.Environ = slices.Clone(good)
	b.Set("DISCORD_APPROVER_ROLES=")
	again(0, "nobody may approve")

	serve.Stop()
	d.SetEndpoint("")
	again(1, "the interactions URL is not set")
	b.Set("PUBLIC_URL=", "DISCORD_PUBLIC_KEY="+discordtest.New(t).PublicKey())
	b.serve()
	again(1, "another application's key")
	if d.Endpoint() != "" || len(d.Posts()) > 0 {
		t.Errorf("setup set the URL to %q, and posted %v", d.Endpoint(), d.Posts())
	}
	b.Set("DISCORD_GUILD=")
	again(2, "MASTER_DISCORD_GUILD")
}

func TestCommandsOnlyKeepsTheCommandsCurrentAndDoesNothingWithoutAToken(t *testing.T) {
	t.Parallel()
	b := newBot(t, blackbox.SQLite)
	b.wantResult(b.Run("discord", "setup", "--commands-only"), 0, "no Discord bot is set up")
	if calls := b.discord.Calls(); len(calls) > 0 {
		t.Fatalf("it called %v", calls)
	}
	b.Set("DISCORD_TOKEN="+b.discord.Token, "REGIONS=moon,mars")
	b.wantResult(b.Run("discord", "setup", "--commands-only"), 0, "registered 11 commands")
	apply := b.discord.Commands()[0]
	want := []discordtest.Choice{{Name: "moon", Value: "moon"}, {Name: "mars", Value: "mars"}}
	if apply.Name != "apply" || !slices.Equal(apply.Options[0].Choices, want) {
		t.Errorf("registered %+v", apply)
	}
	if calls := b.discord.Calls(); len(calls) != 2 {
		t.Errorf("it called %v", calls)
	}
}

func TestTheCommandLineBlocksAndUnblocks(t *testing.T) {
	t.Parallel()
	b := newBot(t, blackbox.SQLite)
	b.Set("REQUIRE_PROOF=false")
	apply := []string{
		"add-application", "--display-name", "Spam Club", "--public-key", protocol.GenerateKey().Public().String(),
		"--discord-id", "42",
	}
	b.Must("discord", "block", "42", "--reason", "Spam")
	var blocks []applications.Block
	err := json.Unmarshal([]byte(b.Must("discord", "list-blocked", "--json")), &blocks)
	if err != nil || len(blocks) != 1 || blocks[0].DiscordID != "42" {
		t.Errorf("the blocks are %+v (%v)", blocks, err)
	}
	b.wantResult(b.Run(apply...), 1, "blocked from applying: Spam")
	b.Must("discord", "unblock", "42")
	b.wantResult(b.Run(apply...), 0, "pending")
}

func TestTheCommandLineForgetsAContact(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		const user, name = "80351110224678912", "olga.k"
		b := newBot(t, backend)
		b.Set("REQUIRE_PROOF=false")
		application := b.Find(`application (a_\w+)`, "add-application", "--display-name", "Gulch Club",
			"--public-key", protocol.GenerateKey().Public().String(), "--discord-id", user, "--discord-name", name)
		publisher := b.Find(`publisher (p_\w+)`, "approve", application)
		b.wantResult(b.Run("export"), 0, user, name)
		b.wantResult(b.Run("forget-contact", publisher), 0, "erased the contact details of "+publisher)
		export := b.Must("export")
		if strings.Contains(export, user) || strings.Contains(export, name) || !strings.Contains(export, publisher) {
			t.Errorf("the export is %s", export)
		}
		b.wantResult(b.Run("forget-contact", publisher), 0, "has no contact details")
		b.wantResult(b.Run("forget-contact", "p_nobody"), 1, "there is no publisher")
	})
}
