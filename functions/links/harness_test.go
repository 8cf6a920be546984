package links_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/web/html/htmltest"

	function "github.com/opence-serverless/master/functions/links"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/routes"
)

const nelly protocol.DiscordID = 80351110224678912

type fixture struct {
	*mastertest.Master
	discord *discordtest.Discord
}

func newFixture(t *testing.T, settings ...string) fixture {
	return newFixtureWith(t, discordtest.New(t), settings...)
}

func newFixtureWith(t *testing.T, discord *discordtest.Discord, settings ...string) fixture {
	m := mastertest.New(t, append(discord.LinkSettings(), settings...)...)
	m.Serve(routes.Links, function.New)
	return fixture{m, discord}
}

// game returns the client of a new player's game.
func (f fixture) game() *client.Client { return f.Client(protocol.GenerateKey()) }

func (f fixture) wantPass(game *client.Client, code protocol.Code) protocol.Pass {
	f.T.Helper()
	pass, err := game.Pass(f.T.Context())
	f.Want(code, err)
	return pass
}

// browser is a player's. It reaches the master in process, and Discord's stand-in on loopback.
type browser struct {
	*htmltest.Browser
	masterURL string
}

func (f fixture) browser() browser {
	toMaster := htmltest.RequireNoStore(f.T, f.game().HTTP.Transport.RoundTrip)
	b := htmltest.NewBrowser(f.T, htmltest.Transport(func(r *http.Request) (*http.Response, error) {
		if strings.HasPrefix(r.URL.String(), f.discord.Site+"/") {
			return http.DefaultTransport.RoundTrip(r)
		}
		return toMaster(r)
	}))
	b.Log = f.Logged
	return browser{Browser: b, masterURL: f.Settings.PublicURL}
}

// consent goes from the game's link as far as Discord's page.
func (b browser) consent(game *client.Client) htmltest.Page {
	target, code := mastertest.LinkURL(game)
	return b.Open(target).Want(http.StatusOK, code).Click("#continue")
}

func (b browser) link(game *client.Client) htmltest.Page { return b.consent(game).Click("#authorize") }

func (b browser) signIn() htmltest.Page {
	return b.Open(b.masterURL + "/link/manage").Click("#continue").Click("#authorize")
}

// formToken returns the token in the forms of a signed-in player's page.
func formToken(page htmltest.Page) string { return page.Form("signout").Fields.Get("token") }
