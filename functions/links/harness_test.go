package links_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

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
	return newRigWith(t, discordtest.New(t), settings...)
}

func newRigWith(t *testing.T, discord *discordtest.Discord, settings ...string) fixture {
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

// browser keeps cookies, and reaches the master in process and Discord's stand-in on loopback.
type browser struct {
	fixture
	master http.RoundTripper
	http   *http.Client
}

func (f fixture) browser() *browser {
	jar, err := cookiejar.New(nil)
	f.Check(err)
	b := &browser{fixture: f, master: f.game().HTTP.Transport}
	b.http = &http.Client{Jar: jar, Transport: b}
	return b
}

func (b *browser) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.HasPrefix(request.URL.String(), b.discord.Site+"/") {
		return http.DefaultTransport.RoundTrip(request)
	}
	response, err := b.master.RoundTrip(request)
	if response.Request = request; response.Header.Get("Cache-Control") != "no-store" {
		b.T.Errorf("%s may be cached", request.URL.Path)
	}
	return response, err
}

type page struct {
	b      *browser
	url    *url.URL
	status int
	header http.Header
	html   string
}

func (b *browser) send(method, target, form string) page {
	b.T.Helper()
	request, err := http.NewRequestWithContext(b.T.Context(), method, target, strings.NewReader(form))
	b.Check(err)
	response, err := b.http.Do(request)
	b.Check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	b.Check(err)
	return page{b, response.Request.URL, response.StatusCode, response.Header, string(body)}
}

func (b *browser) open(target string) page {
	b.T.Helper()
	return b.send(http.MethodGet, target, "")
}

// consent goes from the game's link as far as Discord's page.
func (b *browser) consent(game *client.Client) page {
	b.T.Helper()
	target, code := game.LinkURL()
	return b.open(target).want(http.StatusOK, code).click("continue")
}

func (b *browser) link(game *client.Client) page {
	b.T.Helper()
	return b.consent(game).click("authorize")
}

func (b *browser) signIn() page {
	b.T.Helper()
	return b.open(b.Settings.PublicURL + "/link/manage").click("continue").click("authorize")
}

func (p page) find(pattern string) string {
	p.b.T.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(p.html)
	if match == nil {
		p.b.T.Fatalf("%s has no %s:\n%s", p.url.Path, pattern, p.html)
	}
	return html.UnescapeString(match[1])
}

func (p page) resolve(reference string) string {
	target, err := p.url.Parse(reference)
	p.b.Check(err)
	return target.String()
}

func (p page) href(id string) string {
	p.b.T.Helper()
	return p.resolve(p.find(`id="` + id + `" href="([^"]*)"`))
}

func (p page) click(id string) page {
	p.b.T.Helper()
	return p.b.open(p.href(id))
}

func (p page) token() string {
	p.b.T.Helper()
	return p.find(`name="token" value="([^"]*)"`)
}

func (p page) submit(action, fields string) page {
	p.b.T.Helper()
	return p.b.send(http.MethodPost, p.resolve(p.find(`action="([^"]*/`+action+`)"`)), "token="+p.token()+"&"+fields)
}

func (p page) want(status int, texts ...string) page {
	p.b.T.Helper()
	for _, text := range append(texts, "<main") {
		if p.status != status || !strings.Contains(html.UnescapeString(p.html), text) {
			_, content, _ := strings.Cut(p.html, "<main")
			p.b.T.Fatalf("%s: got %d, want %d with %q:\n%s\n%s", p.url.Path, p.status, status, text, content, p.b.Logged)
		}
	}
	return p
}
