package discord_test

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bwmarrin/discordgo"
	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/functions/discord"
	"github.com/opence-serverless/master/functions/notify"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

// guild is a master with a bot, and the people around it.
type guild struct {
	*mastertest.Master
	discord                   *discordtest.Discord
	notify                    master.Function
	operator, approver, admin *discordtest.User
}

func newGuild(t *testing.T, settings ...string) *guild {
	t.Helper()
	d := discordtest.New(t)
	g := &guild{
		Master: mastertest.New(t, slices.Concat(d.Settings(), settings)...), discord: d,
		operator: d.Join("olga"),
		approver: d.Join("anna", discordtest.ApproverRole),
		admin:    d.Join("adam", discordtest.AdminRole),
	}
	d.Now = g.Now
	d.SetEndpoint(g.Settings.PublicURL + discord.Path)
	g.Serve(routes.Publish, publish.New)
	g.notify = g.Serve(routes.Notify, notify.New)
	g.restart(settings...)
	return g
}

// restart sends later interactions to a new process, which has the given settings.
func (g *guild) restart(settings ...string) {
	twin := g.Twin(slices.Concat(g.discord.Settings(), settings)...)
	twin.Spy, twin.Log, twin.Router = g.Spy, g.Log, api.NewRouter(twin.Web)
	twin.Serve(routes.Discord, discord.New)
	g.discord.HTTP = twin.Client(protocol.GenerateKey()).HTTP
}

func (g *guild) deliver() {
	g.T.Helper()
	g.Check(g.notify.Job(g.T.Context()))
}

var signCommand = regexp.MustCompile("\nhalo --server --sign (opence-apply-[0-9]+-[0-9a-f]{16})\n")

// keyForm is a form that asks for a key, and the nonce that came with it.
type keyForm struct {
	discordtest.Answer
	nonce string
}

func (g *guild) open(u *discordtest.User, steps discordtest.Answer) keyForm {
	g.T.Helper()
	command := signCommand.FindStringSubmatch(steps.Content)
	if command == nil || !steps.Private() {
		g.T.Fatalf("no private nonce in: %s", steps.Raw)
	}
	return keyForm{u.Press(steps.Message, "Open the form"), command[1]}
}

func runApply(u *discordtest.User, servers int) discordtest.Answer {
	return u.Run("apply", discordtest.Text("region", "eu"), discordtest.Number("servers", servers))
}

func (g *guild) form(u *discordtest.User) keyForm {
	g.T.Helper()
	return g.open(u, runApply(u, 2))
}

func (f keyForm) proof(key protocol.SecretKey) string {
	return hex.EncodeToString(key.Sign([]byte(f.nonce)))
}

// filled returns a good application, with pairs of an input and its text typed over it.
func (f keyForm) filled(key protocol.SecretKey, pairs ...string) map[string]string {
	typed := map[string]string{"name": "Gulch Club", "public_key": key.Public().String(), "proof": f.proof(key)}
	for pair := range slices.Chunk(pairs, 2) {
		typed[pair[0]] = pair[1]
	}
	return typed
}

// apply takes a user through /apply, and returns their key and the application's post.
func (g *guild) apply(u *discordtest.User, pairs ...string) (protocol.SecretKey, discordtest.Message) {
	g.T.Helper()
	key, f := protocol.GenerateKey(), g.form(u)
	g.wantText(u.Submit(f.Answer, f.filled(key, pairs...)).Message, "Your application is in")
	g.deliver()
	return key, g.lastPost()
}

func (g *guild) lastPost() discordtest.Message {
	g.T.Helper()
	posts := g.discord.Posts()
	if len(posts) == 0 {
		g.T.Fatalf("nothing is posted\n%s", g.Logged)
	}
	return posts[len(posts)-1]
}

// approved makes a user the owner of a new publisher.
func (g *guild) approved(u *discordtest.User, pairs ...string) (protocol.SecretKey, protocol.PublisherID) {
	g.T.Helper()
	key, post := g.apply(u, pairs...)
	g.wantText(g.approver.Press(post, "Approve").Message, "Approved")
	g.deliver()
	owner, err := g.Registry.KeyHolder(g.T.Context(), key.Public().ID())
	g.Check(err)
	return key, owner.Publisher
}

func (g *guild) deny(post discordtest.Message, reason string) discordtest.Answer {
	g.T.Helper()
	return g.approver.Submit(g.approver.Press(post, "Deny"), map[string]string{"reason": reason})
}

func (g *guild) publish(key protocol.SecretKey, instance protocol.Instance) (protocol.ServerID, error) {
	game := gamesim.NewGame(g.Client(key), instance)
	_, err := game.Publish(g.T.Context())
	return game.ID(), err
}

func (g *guild) applications() []applications.Application {
	g.T.Helper()
	all, err := g.Applications.All(g.T.Context())
	g.Check(err)
	return all
}

func (g *guild) lastEntry() audit.Entry {
	g.T.Helper()
	entries, err := audit.Search(g.T.Context(), g.Store, audit.Filter{Limit: 1})
	g.Check(err)
	return entries[0]
}

func (g *guild) lastDM(u *discordtest.User) discordtest.Message {
	g.T.Helper()
	g.deliver()
	dms := g.discord.DMs(u.ID)
	if len(dms) == 0 {
		g.T.Fatalf("%s has no direct message\n%s", u.Name, g.Logged)
	}
	return dms[len(dms)-1]
}

func (g *guild) wantText(m discordtest.Message, phrases ...string) {
	g.T.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(m.Text(), phrase) {
			g.T.Fatalf("%q is not in:\n%s\n%s", phrase, m.Text(), g.Logged)
		}
	}
}

func (g *guild) wantNoText(m discordtest.Message, phrases ...string) {
	g.T.Helper()
	for _, phrase := range phrases {
		if strings.Contains(m.Text(), phrase) {
			g.T.Fatalf("%q is in:\n%s", phrase, m.Text())
		}
	}
}

// wantUnchanged fails the test if act changes the durable table, where every decision is.
func (g *guild) wantUnchanged(act func()) {
	g.T.Helper()
	versions := func() map[store.Key]store.Version {
		all := map[store.Key]store.Version{}
		for _, it := range g.Memory.Items(store.Registry) {
			all[it.Key] = it.Version
		}
		return all
	}
	before := versions()
	act()
	if diff := cmp.Diff(before, versions()); diff != "" {
		g.T.Errorf("the registry changed:\n%s", diff)
	}
}

// refused fails the test unless act changes nothing, and is answered privately with the phrase.
func (g *guild) refused(phrase string, act func() discordtest.Answer) (a discordtest.Answer) {
	g.T.Helper()
	g.wantUnchanged(func() { a = act() })
	g.wantText(a.Message, phrase)
	if !a.Private() {
		g.T.Errorf("the refusal is not private: %s", a.Raw)
	}
	return a
}

func isUpdate(a discordtest.Answer) bool { return a.Type == discordgo.InteractionResponseUpdateMessage }
