package links_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
)

func TestAPlayerLinksAndTheirGameGetsAPass(t *testing.T) {
	for _, base := range []string{"https://master.test", "https://master.test/halo"} {
		f := newFixture(t, "PUBLIC_URL="+base, "PASS_TTL=50h")
		game := f.game()
		f.wantPass(game, protocol.CodeNotLinked)
		f.browser().link(game).Want(http.StatusOK, "is linked to", "nelly")
		want := protocol.Pass{
			Player: game.Key.Public(), Account: nelly, Name: "nelly", Issued: f.Now().Unix(), Expires: f.Now().Unix() + 50*3600,
		}
		if got := f.wantPass(game, ""); got != want || f.Logged.String() != "" {
			t.Errorf("got %+v\n%s", got, f.Logged)
		}
	}
}

var statePattern = regexp.MustCompile(`state=[^&]*`)

func TestAForgedReusedExpiredOrOtherBrowsersStateLinksNothing(t *testing.T) {
	const refusal = "expired, was used already, or began in another browser"
	f := newFixture(t)
	game, own, other := f.game(), f.browser(), f.browser()
	callback := own.consent(game).Href("#authorize")
	other.consent(f.game()) // so that it has a cookie, and a state, of its own
	own.Open(statePattern.ReplaceAllString(callback, "state=FORGEDFORGEDFORGEDFORGEDFO")).
		Want(http.StatusBadRequest, refusal)
	own.Open(statePattern.ReplaceAllString(callback, "")).Want(http.StatusBadRequest, refusal)
	other.Open(callback).Want(http.StatusBadRequest, refusal)
	f.browser().Open(callback).Want(http.StatusBadRequest, refusal)
	f.wantPass(game, protocol.CodeNotLinked)
	if len(f.discord.Tokens()) != 0 {
		t.Error("a code was exchanged")
	}

	// None of that has spent the state. Its one use does, even for a fresh code of another account.
	discord := own.consent(game)
	own.Open(callback).Want(http.StatusOK, "nelly")
	discord.Click("#authorize").Want(http.StatusOK, "nelly")
	f.discord.SignIn(discordtest.Account{ID: "7", Username: "other"})
	own.Open(discord.Request.URL.String()).Click("#authorize").Want(http.StatusBadRequest, refusal)

	late := own.consent(game).Href("#authorize")
	f.Clock.Advance(players.OAuthTTL)
	own.Open(late).Want(http.StatusBadRequest, refusal)
	if pass := f.wantPass(game, ""); pass.Account != nelly {
		t.Errorf("got %+v", pass)
	}
}

func TestCancellingAtDiscordOrABadCodeLinksNothingAndRaisesNoAlarm(t *testing.T) {
	f := newFixture(t)
	game, b := f.game(), f.browser()
	b.consent(game).Click("#cancel").Want(http.StatusBadRequest, "cancelled")
	for _, bad := range []string{"code=X", "code=%00"} {
		b.Open(strings.Replace(b.consent(game).Href("#authorize"), "code=", bad, 1)).
			Want(http.StatusBadRequest, "no longer knows")
	}
	f.wantPass(game, protocol.CodeNotLinked)
	if strings.Contains(f.Logged.String(), "ERROR") {
		t.Errorf("got %s", f.Logged)
	}
}

func TestNoTokenOrSecretIsStoredLoggedOrShown(t *testing.T) {
	f := newFixture(t, "LOG_LEVEL=debug", "LOG_ADDRESSES=true")
	b := f.browser()
	shown := b.link(f.game()).Want(http.StatusOK).HTML + b.signIn().Want(http.StatusOK, "Sign out").HTML
	for _, path := range []string{"/oauth2/token", "/users/@me"} {
		f.discord.Break(path)
		game := f.game()
		shown += b.link(game).Want(http.StatusServiceUnavailable, "could not get an answer from Discord").HTML
		f.wantPass(game, protocol.CodeNotLinked)
	}
	secrets := append(f.discord.Tokens(), discordtest.ClientSecret, "Basic ")
	for _, cookie := range b.Client.Jar.Cookies(b.Open(f.Settings.PublicURL + "/link/manage").Request.URL) {
		secrets = append(secrets, cookie.Value)
	}
	if len(secrets) != 7 || strings.Count(f.Logged.String(), "HTTP 502") != 2 {
		t.Fatalf("got %d secrets\n%s", len(secrets), f.Logged)
	}
	for _, secret := range secrets {
		if f.Holds(secret) || strings.Contains(f.Logged.String()+shown, secret) {
			t.Errorf("%s was kept\n%s", secret, f.Logged)
		}
	}
}

func TestAWrongClientSecretIsNamedInTheLog(t *testing.T) {
	f := newFixture(t, "DISCORD_CLIENT_SECRET=wrong")
	f.browser().link(f.game()).Want(http.StatusServiceUnavailable)
	if log := f.Logged.String(); !strings.Contains(log,
		"invalid_client: check MASTER_DISCORD_CLIENT_ID and MASTER_DISCORD_CLIENT_SECRET") {
		t.Errorf("got %s", log)
	}
}

func TestWithoutAClientSecretTheLinkPageSaysWhatToSet(t *testing.T) {
	f := newFixture(t, "DISCORD_CLIENT_SECRET=")
	game, b := f.game(), f.browser()
	target, _ := mastertest.LinkURL(game)
	b.Open(target).Want(http.StatusServiceUnavailable, "MASTER_DISCORD_CLIENT_SECRET", "https://master.test/link/callback")
	manage := b.Open(f.Settings.PublicURL+"/link/manage").Want(http.StatusOK, "doesn't link players")
	if policy := manage.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'self'") {
		t.Errorf("got %q", policy)
	}
	f.Check(f.Vault.Put(t.Context(), config.DiscordClientSecret, discordtest.ClientSecret))
	f.Clock.Advance(time.Minute)
	b.link(game).Want(http.StatusOK, "nelly")
}

func TestTheLinkPageNeedsHTTPSAndAFreshSignatureAndIsRateLimited(t *testing.T) {
	f := newFixture(t)
	game, b := f.game(), f.browser()
	target, _ := mastertest.LinkURL(game)
	b.Open(strings.Replace(target, "https:", "http:", 1)).Want(http.StatusForbidden, "needs HTTPS")
	b.Open(strings.Replace(target, "ts=1760900000", "ts=1760900001", 1)).Want(http.StatusUnauthorized, "bad_signature")
	f.Clock.Advance(601 * time.Second)
	b.Open(target).Want(http.StatusUnauthorized, "Error code: clock")

	f.Clock.Advance(time.Minute)
	target, _ = mastertest.LinkURL(game)
	for range 20 {
		cookie := b.Open(target).Want(http.StatusOK).Header.Get("Set-Cookie")
		if !regexp.MustCompile(`^__Host-opence-link=\w{26}; Path=/; Max-Age=600; HttpOnly; Secure; SameSite=Lax$`).
			MatchString(cookie) {
			t.Fatalf("got %q", cookie)
		}
	}
	b.Open(target).Want(http.StatusTooManyRequests)
}

func TestAnAccountMustBeOldEnough(t *testing.T) {
	f := newFixture(t, "LINK_MIN_ACCOUNT_DAYS=30")
	made := f.Now().Add(-30*24*time.Hour + time.Second)
	f.discord.SignIn(discordtest.Account{ID: fmt.Sprint((made.UnixMilli() - 1420070400000) << 22), Username: "new"})
	game, b := f.game(), f.browser()
	b.link(game).Want(http.StatusForbidden, "at least 30 days old, and this one is 29")
	f.wantPass(game, protocol.CodeNotLinked)
	f.Clock.Advance(time.Second)
	b.link(game).Want(http.StatusOK)
}

func TestMembershipIsFlaggedAndMayBeRequired(t *testing.T) {
	for _, c := range []struct {
		required, member, down bool
		status                 int
		flagged                bool
	}{
		{false, true, false, http.StatusOK, true},
		{false, false, false, http.StatusOK, false},
		{false, true, true, http.StatusOK, false},
		{true, true, false, http.StatusOK, true},
		{true, false, false, http.StatusForbidden, false},
		{true, true, true, http.StatusServiceUnavailable, false},
	} {
		discord := discordtest.New(t)
		f := newFixtureWith(t, discord, "DISCORD_GUILD="+discordtest.Guild, "DISCORD_TOKEN="+discord.Token,
			fmt.Sprint("LINK_REQUIRE_GUILD=", c.required))
		f.discord.SignIn(discordtest.Account{ID: "7", Username: "seven"})
		if c.member {
			f.discord.SetMember("7")
		}
		if c.down {
			f.discord.Break("/guilds/")
		}
		game := f.game()
		f.browser().link(game).Want(c.status)
		if pass, err := game.Pass(t.Context()); (err == nil) != (c.status == http.StatusOK) || pass.InGuild != c.flagged {
			t.Errorf("%+v: got %+v, %v\n%s", c, pass, err, f.Logged)
		}
	}
}

func TestNamesAndReasonsStayText(t *testing.T) {
	const markup = `"><xss>`
	f := newFixture(t)
	f.discord.SignIn(discordtest.Account{ID: "7", Username: markup})
	b := f.browser()
	pages := []htmltest.Page{b.link(f.game())}
	_, err := f.Players().Revoke(t.Context(), mastertest.Admin, 7, markup)
	f.Check(err)
	for _, p := range append(pages, b.link(f.game()).Want(http.StatusForbidden), b.signIn()) {
		p.Want(p.StatusCode, markup)
		if strings.Contains(p.HTML, "<xss") {
			t.Errorf("%s has markup", p.Request.URL.Path)
		}
	}
}
