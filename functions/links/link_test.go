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
)

func TestAPlayerLinksAndTheirGameGetsAPass(t *testing.T) {
	for _, base := range []string{"https://master.test", "https://master.test/halo"} {
		r := newRig(t, "PUBLIC_URL="+base, "PASS_TTL=2h")
		game := r.game()
		r.wantPass(game, protocol.CodeNotLinked)
		r.browser().link(game).want(http.StatusOK, "is linked to", "nelly")
		want := protocol.Pass{Player: game.Key.Public(), Account: nelly, Name: "nelly", Issued: r.Now().Unix(), Expires: r.Now().Unix() + 7200}
		if got := r.wantPass(game, ""); got != want || r.Logged.String() != "" {
			t.Errorf("got %+v\n%s", got, r.Logged)
		}
	}
}

var statePattern = regexp.MustCompile(`state=[^&]*`)

func TestAForgedReusedExpiredOrOtherBrowsersStateLinksNothing(t *testing.T) {
	const refusal = "expired, was used already, or began in another browser"
	r := newRig(t)
	game, own, other := r.game(), r.browser(), r.browser()
	callback := own.consent(game).href("authorize")
	other.consent(r.game()) // so that it has a cookie, and a state, of its own
	own.open(statePattern.ReplaceAllString(callback, "state=FORGEDFORGEDFORGEDFORGEDFO")).want(http.StatusBadRequest, refusal)
	own.open(statePattern.ReplaceAllString(callback, "")).want(http.StatusBadRequest, refusal)
	other.open(callback).want(http.StatusBadRequest, refusal)
	r.browser().open(callback).want(http.StatusBadRequest, refusal)
	if r.wantPass(game, protocol.CodeNotLinked); len(r.discord.Tokens()) != 0 {
		t.Error("a code was exchanged")
	}

	// None of that has spent the state. Its one use does, even for a fresh code of another account.
	discord := own.consent(game)
	own.open(callback).want(http.StatusOK, "nelly")
	discord.click("authorize").want(http.StatusOK, "nelly")
	r.discord.SignIn(discordtest.Account{ID: "7", Username: "other"})
	own.open(discord.url.String()).click("authorize").want(http.StatusBadRequest, refusal)

	late := own.consent(game).href("authorize")
	r.Clock.Advance(players.SignInLife)
	own.open(late).want(http.StatusBadRequest, refusal)
	if pass := r.wantPass(game, ""); pass.Account != nelly {
		t.Errorf("got %+v", pass)
	}
}

func TestCancellingAtDiscordOrABadCodeLinksNothingAndRaisesNoAlarm(t *testing.T) {
	r := newRig(t)
	game, b := r.game(), r.browser()
	b.consent(game).click("cancel").want(http.StatusBadRequest, "cancelled")
	for _, bad := range []string{"code=X", "code=%00"} {
		b.open(strings.Replace(b.consent(game).href("authorize"), "code=", bad, 1)).want(http.StatusBadRequest, "no longer knows")
	}
	if r.wantPass(game, protocol.CodeNotLinked); strings.Contains(r.Logged.String(), "ERROR") {
		t.Errorf("got %s", r.Logged)
	}
}

func TestNoTokenOrSecretIsStoredLoggedOrShown(t *testing.T) {
	r := newRig(t, "LOG_LEVEL=debug", "LOG_ADDRESSES=true")
	b := r.browser()
	shown := b.link(r.game()).want(http.StatusOK).html + b.signIn().want(http.StatusOK, "Sign out").html
	for _, path := range []string{"/oauth2/token", "/users/@me"} {
		r.discord.Break(path)
		game := r.game()
		shown += b.link(game).want(http.StatusServiceUnavailable, "could not get an answer from Discord").html
		r.wantPass(game, protocol.CodeNotLinked)
	}
	secrets := append(r.discord.Tokens(), discordtest.ClientSecret, "Basic ")
	for _, cookie := range b.http.Jar.Cookies(b.open(r.Settings.PublicURL + "/link/manage").url) {
		secrets = append(secrets, cookie.Value)
	}
	if len(secrets) != 7 || strings.Count(r.Logged.String(), "HTTP 502") != 2 {
		t.Fatalf("got %d secrets\n%s", len(secrets), r.Logged)
	}
	for _, secret := range secrets {
		if r.Holds(secret) || strings.Contains(r.Logged.String()+shown, secret) {
			t.Errorf("%s was kept\n%s", secret, r.Logged)
		}
	}
}

func TestAWrongClientSecretIsNamedInTheLog(t *testing.T) {
	r := newRig(t, "DISCORD_CLIENT_SECRET=wrong")
	r.browser().link(r.game()).want(http.StatusServiceUnavailable)
	if log := r.Logged.String(); !strings.Contains(log, "invalid_client: check MASTER_DISCORD_CLIENT_ID and MASTER_DISCORD_CLIENT_SECRET") {
		t.Errorf("got %s", log)
	}
}

func TestWithoutAClientSecretTheLinkPageSaysWhatToSet(t *testing.T) {
	r := newRig(t, "DISCORD_CLIENT_SECRET=")
	game, b := r.game(), r.browser()
	target, _ := game.LinkURL()
	b.open(target).want(http.StatusServiceUnavailable, "MASTER_DISCORD_CLIENT_SECRET", "https://master.test/link/callback")
	manage := b.open(r.Settings.PublicURL+"/link/manage").want(http.StatusOK, "doesn't link players")
	if policy := manage.header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'self'") {
		t.Errorf("got %q", policy)
	}
	r.Check(r.Vault.Put(t.Context(), config.DiscordClientSecret, discordtest.ClientSecret))
	r.Clock.Advance(time.Minute)
	b.link(game).want(http.StatusOK, "nelly")
}

func TestTheLinkPageNeedsHTTPSAGoodSignatureAndPatience(t *testing.T) {
	r := newRig(t)
	game, b := r.game(), r.browser()
	target, _ := game.LinkURL()
	b.open(strings.Replace(target, "https:", "http:", 1)).want(http.StatusForbidden, "needs HTTPS")
	b.open(strings.Replace(target, "ts=1760900000", "ts=1760900001", 1)).want(http.StatusUnauthorized, "bad_signature")
	r.Clock.Advance(601 * time.Second)
	b.open(target).want(http.StatusUnauthorized, "<code>clock")

	r.Clock.Advance(time.Minute)
	target, _ = game.LinkURL()
	for range 20 {
		cookie := b.open(target).want(http.StatusOK).header.Get("Set-Cookie")
		if !regexp.MustCompile(`^__Host-opence-link=\w{26}; Path=/; Max-Age=600; HttpOnly; Secure; SameSite=Lax$`).MatchString(cookie) {
			t.Fatalf("got %q", cookie)
		}
	}
	b.open(target).want(http.StatusTooManyRequests)
}

func TestAnAccountMustBeOldEnough(t *testing.T) {
	r := newRig(t, "LINK_MIN_ACCOUNT_DAYS=30")
	made := r.Now().Add(-30*24*time.Hour + time.Second)
	r.discord.SignIn(discordtest.Account{ID: fmt.Sprint((made.UnixMilli() - 1420070400000) << 22), Username: "new"})
	game, b := r.game(), r.browser()
	b.link(game).want(http.StatusForbidden, "at least 30 days old, and this one is 29")
	r.wantPass(game, protocol.CodeNotLinked)
	r.Clock.Advance(time.Second)
	b.link(game).want(http.StatusOK)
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
		r := newRigWith(t, discord, "DISCORD_GUILD="+discordtest.Guild, "DISCORD_TOKEN="+discord.Token,
			fmt.Sprint("LINK_REQUIRE_GUILD=", c.required))
		r.discord.SignIn(discordtest.Account{ID: "7", Username: "seven"})
		if c.member {
			r.discord.SetMember("7")
		}
		if c.down {
			r.discord.Break("/guilds/")
		}
		game := r.game()
		r.browser().link(game).want(c.status)
		if pass, err := game.Pass(t.Context()); (err == nil) != (c.status == http.StatusOK) || pass.InGuild != c.flagged {
			t.Errorf("%+v: got %+v, %v\n%s", c, pass, err, r.Logged)
		}
	}
}

func TestNamesAndReasonsStayText(t *testing.T) {
	const markup = `"><xss>`
	r := newRig(t)
	r.discord.SignIn(discordtest.Account{ID: "7", Username: markup})
	b := r.browser()
	pages := []page{b.link(r.game())}
	_, err := r.Links().Revoke(t.Context(), mastertest.Admin, 7, markup)
	r.Check(err)
	for _, p := range append(pages, b.link(r.game()).want(http.StatusForbidden), b.signIn()) {
		if p.want(p.status, markup); strings.Contains(p.html, "<xss") {
			t.Errorf("%s has markup", p.url.Path)
		}
	}
}
