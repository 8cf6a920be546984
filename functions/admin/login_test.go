package admin

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/sessions"
)

var sam = audit.Actor{Via: audit.Discord, Name: "sam", DiscordID: "77"}

func TestTheSignInPageIsForAnyone(t *testing.T) {
	f := start(t)
	b := f.newBrowser()
	page := b.Open(sessions.LoginPath).Want(http.StatusOK, "opence-master login").Lacks("Discord")
	if !strings.HasPrefix(page.Header.Get("Content-Type"), "text/html") ||
		!strings.Contains(page.Header.Get("Content-Security-Policy"), "default-src 'self'") {
		t.Errorf("its headers are %v", page.Header)
	}
	b.Open(sessions.LoginPath+"?token=cut").Want(http.StatusOK, "was not copied whole")
	b.BaseURL = "http://master.test"
	b.Open(f.link(alex)).Want(http.StatusOK, "needs HTTPS").Lacks("alex")
}

func TestOpeningALinkDoesNotUseItUpButItsButtonDoes(t *testing.T) {
	f := start(t)
	link := f.link(alex)
	f.Spy.Drain()
	preview := f.newBrowser().Open(link).Want(http.StatusOK, "as alex")
	f.newBrowser().Send(http.MethodHead, f.Settings.PublicURL+link, nil).Want(http.StatusOK)
	preview.Browser.Open(home).Want(http.StatusUnauthorized)
	if f.wrote() {
		t.Error("opening the link wrote to the store")
	}
	f.newBrowser().Open(link).Submit("login").Want(http.StatusOK, "Overview", "Signed in as alex")
	preview.Submit("login").Want(http.StatusUnauthorized, "has been used").Browser.Open(home).Want(http.StatusUnauthorized)
}

func TestTheCookieIsForTheAdminPagesAloneAndSecureButOnPlainLoopback(t *testing.T) {
	for _, c := range []struct {
		name, url, from string
		header          http.Header
		secure          bool
	}{
		{"HTTPS", "https://master.test/halo", "8.8.4.4:1", nil, true},
		{"loopback", "http://127.0.0.1:8090/halo", "127.0.0.1:1", http.Header{"Origin": {"http://127.0.0.1:8090"}}, false},
		{"a proxy on loopback", "http://127.0.0.1:8090/halo", "127.0.0.1:1",
			http.Header{"X-Forwarded-Proto": {"https"}}, true},
		{"a proxy that adds no header", "http://127.0.0.1:8090/halo", "127.0.0.1:1",
			http.Header{"Origin": {"https://master.test"}}, true},
	} {
		f := start(t, "PUBLIC_URL=https://master.test/halo", "TRUSTED_PROXIES=127.0.0.1")
		b := f.newBrowserAt(c.from)
		b.BaseURL = c.url
		maps.Copy(b.FormHeader, c.header)
		b.Client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		answer := b.Open(f.link(alex)).Submit("login").Want(http.StatusSeeOther)
		cookie := answer.Cookies()[0]
		if cookie.Secure != c.secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode ||
			cookie.Path != "/halo/admin" || cookie.Domain != "" {
			t.Errorf("by %s the cookie is %s", c.name, cookie)
		}
		if to := answer.Header.Get("Location"); to != "/halo/admin" {
			t.Errorf("by %s it leads to %s", c.name, to)
		}
	}
}

func TestAnOldBrowserIsJudgedByTheMastersOriginAndNotByHost(t *testing.T) {
	f := start(t, "PUBLIC_URL=https://Master.test:443")
	b := f.newBrowser()
	b.FormHeader = http.Header{"Origin": {"https://master.test"}}
	b.Open(f.link(alex)).Submit("login").Want(http.StatusOK, "Signed in as alex")
}

func TestNoTokenIsLoggedWhenTheStoreFails(t *testing.T) {
	f := start(t, "LOG_LEVEL=debug")
	link := f.link(alex)
	page := f.newBrowser().Open(link)
	f.Spy.Intercept(func(context.Context, storetest.Call, func() error) error { return storetest.ErrInjected })
	page.Browser.Open(link).Want(http.StatusInternalServerError)
	page.Submit("login").Want(http.StatusInternalServerError)
	_, token, _ := strings.Cut(link, "=")
	if logged := f.Logged.String(); strings.Contains(logged, token) || !strings.Contains(logged, "injected") {
		t.Errorf("the log has %s", logged)
	}
	f.Spy.Intercept(nil)
	page.Submit("login").Want(http.StatusOK, "Signed in")
}

func startWithDiscord(t *testing.T) (*fixture, *discordtest.Discord) {
	discord := discordtest.New(t)
	discord.SetMember(sam.DiscordID, discordtest.AdminRole)
	return start(t, discord.Settings()...), discord
}

func TestASessionFromDiscordEndsWithinFiveMinutesOfLosingTheRole(t *testing.T) {
	for name, lose := range map[string]func(*discordtest.Discord){
		"demoted": func(d *discordtest.Discord) { d.SetMember(sam.DiscordID, discordtest.ApproverRole) },
		"left":    func(d *discordtest.Discord) { d.RemoveMember(sam.DiscordID) },
	} {
		t.Run(name, func(t *testing.T) {
			f, discord := startWithDiscord(t)
			b := f.signIn(sam)
			f.Clock.Advance(5 * time.Minute)
			b.Open(home).Want(http.StatusOK).Browser.Open(home).Want(http.StatusOK)
			if calls := discord.Calls(); len(calls) != 1 {
				t.Errorf("Discord got %v, want one call", calls)
			}
			lose(discord)
			f.Clock.Advance(5 * time.Minute)
			b.Open(home).Want(http.StatusUnauthorized, "no longer have an admin role", "From Discord")
			discord.SetMember(sam.DiscordID, discordtest.AdminRole)
			b.Open(home).Want(http.StatusUnauthorized)
		})
	}
}

func TestASessionFromDiscordEndsWhenTheBotIsTurnedOff(t *testing.T) {
	f := start(t)
	b := f.signIn(sam)
	f.Clock.Advance(5 * time.Minute)
	b.Open(home).Want(http.StatusUnauthorized, "no longer have an admin role")
}

func TestAnOutageOfDiscordRefusesTheActionAndKeepsTheSessionAndTheText(t *testing.T) {
	f, discord := startWithDiscord(t)
	page := f.signIn(sam).Open(publishersPath + "/" + string(f.Approved(0).ID))
	f.Clock.Advance(5 * time.Minute)
	f.Spy.Drain()
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusUnauthorized} {
		discord.Fail(discordtest.Fault{Status: status})
		page.Submit("suspend", "reason=Fake counts").Want(http.StatusServiceUnavailable, "still signed in", "Fake counts")
	}
	if f.wrote() {
		t.Error("the store was written during the outage")
	}
	page.Submit("suspend", "reason=Fake counts").Want(http.StatusOK, "Suspended p_")
	if by := f.lastEntry().Actor; by != (audit.Actor{Via: audit.AdminPages, Name: "sam", DiscordID: "77"}) {
		t.Errorf("the trail names %+v", by)
	}
}

func TestAFormSentAfterItsSessionEndedShowsWhatWasTyped(t *testing.T) {
	f := start(t)
	page := f.signIn(alex).Open(publishersPath + "/" + string(f.Approved(0).ID))
	f.Clock.Advance(sessions.Life)
	page.Submit("suspend", "reason=Fake counts").Want(http.StatusUnauthorized, "your session has ended", "Fake counts")
}

func TestSessionsCanBeListedAndEnded(t *testing.T) {
	f := start(t)
	other := f.signIn(audit.Actor{Via: audit.CommandLine, Name: "robin"})
	f.Clock.Advance(time.Second)
	b := f.signIn(alex)
	all, err := sessions.New(f.Store, f.Now).List(t.Context())
	f.Check(err)
	page := b.Open(home+"/sessions").Want(http.StatusOK, "alex this browser", "robin command line")
	page.Submit("end", "session="+string(all[1].ID)).Want(http.StatusOK, "Ended session "+string(all[1].ID)+" of robin")
	other.Open(home).Want(http.StatusUnauthorized)
	b.Open(sessionsPath).Submit("end", "session="+string(all[1].ID)).Want(http.StatusNotFound, "may have ended already")

	page.Submit("sign-out").Want(http.StatusOK, "You are signed out")
	if left, err := f.Store.Range(t.Context(), store.Query{Kind: store.Session}); err != nil || len(left) > 0 {
		t.Errorf("%d sessions outlived signing out (%v)", len(left), err)
	}
}

func TestSigningEveryoneOutAsksFirst(t *testing.T) {
	f := start(t)
	other, link := f.signIn(alex), f.link(alex)
	asked := f.signIn(alex).Open(home+"/sessions").Submit("end-all").Want(http.StatusOK, "Sign everyone out?")
	other.Open(home).Want(http.StatusOK)
	asked.Submit("end-all").Want(http.StatusOK, "Ended 2 sessions")
	other.Open(home).Want(http.StatusUnauthorized)
	other.Open(link).Want(http.StatusOK, "has been used")
}
