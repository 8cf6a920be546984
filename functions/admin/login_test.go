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

var sam = audit.Actor{Door: audit.Discord, Name: "sam", DiscordID: "77"}

func TestTheSignInPageIsForAnyone(t *testing.T) {
	f := start(t)
	b := f.newTab()
	page := b.open(sessions.LoginPath).want(http.StatusOK, "opence-master login").lacks("Discord")
	if !strings.HasPrefix(page.Header.Get("Content-Type"), "text/html") || !strings.Contains(page.Header.Get("Content-Security-Policy"), "default-src 'self'") {
		t.Errorf("its headers are %v", page.Header)
	}
	b.open(sessions.LoginPath+"?token=cut").want(http.StatusOK, "was not copied whole")
	b.url = "http://master.test"
	b.open(f.link(alex)).want(http.StatusOK, "needs HTTPS").lacks("alex")
}

func TestOpeningALinkSpendsNothingAndItsButtonDoes(t *testing.T) {
	f := start(t)
	link := f.link(alex)
	f.Spy.Drain()
	preview := f.newTab().open(link).want(http.StatusOK, "as alex")
	f.newTab().send(http.MethodHead, f.Settings.PublicURL+link, nil).want(http.StatusOK)
	if preview.tab.open(home).want(http.StatusUnauthorized); f.wrote() {
		t.Error("opening the link wrote to the store")
	}
	f.newTab().open(link).submit("login").want(http.StatusOK, "Overview", "Signed in as alex")
	preview.submit("login").want(http.StatusUnauthorized, "has been used").tab.open(home).want(http.StatusUnauthorized)
}

func TestTheCookieIsForTheAdminPagesAloneAndSecureButOnPlainLoopback(t *testing.T) {
	for _, c := range []struct {
		name, url, from string
		header          http.Header
		secure          bool
	}{
		{"HTTPS", "https://master.test/halo", "8.8.4.4:1", nil, true},
		{"loopback", "http://127.0.0.1:8090/halo", "127.0.0.1:1", http.Header{"Origin": {"http://127.0.0.1:8090"}}, false},
		{"a proxy on loopback", "http://127.0.0.1:8090/halo", "127.0.0.1:1", http.Header{"X-Forwarded-Proto": {"https"}}, true},
		{"a proxy that adds no header", "http://127.0.0.1:8090/halo", "127.0.0.1:1", http.Header{"Origin": {"https://master.test"}}, true},
	} {
		f := start(t, "PUBLIC_URL=https://master.test/halo", "TRUSTED_PROXIES=127.0.0.1")
		b := f.newTab()
		b.url, b.from = c.url, c.from
		maps.Copy(b.header, c.header)
		b.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		answer := b.open(f.link(alex)).submit("login").want(http.StatusSeeOther)
		cookie := answer.Cookies()[0]
		if cookie.Secure != c.secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != "/halo/admin" || cookie.Domain != "" {
			t.Errorf("by %s the cookie is %s", c.name, cookie)
		}
		if to := answer.Header.Get("Location"); to != "/halo/admin" {
			t.Errorf("by %s it leads to %s", c.name, to)
		}
	}
}

func TestAnOldBrowserIsJudgedByTheMastersOriginAndNotByHost(t *testing.T) {
	f := start(t, "PUBLIC_URL=https://Master.test:443")
	b := f.newTab()
	b.header = http.Header{"Origin": {"https://master.test"}}
	b.open(f.link(alex)).submit("login").want(http.StatusOK, "Signed in as alex")
}

func TestNoTokenIsLoggedWhenTheStoreFails(t *testing.T) {
	f := start(t, "LOG_LEVEL=debug")
	link := f.link(alex)
	page := f.newTab().open(link)
	f.Spy.Intercept(func(context.Context, storetest.Call, func() error) error { return storetest.ErrInjected })
	page.tab.open(link).want(http.StatusInternalServerError)
	page.submit("login").want(http.StatusInternalServerError)
	_, token, _ := strings.Cut(link, "=")
	if logged := f.Logged.String(); strings.Contains(logged, token) || !strings.Contains(logged, "injected") {
		t.Errorf("the log has %s", logged)
	}
	f.Spy.Intercept(nil)
	page.submit("login").want(http.StatusOK, "Signed in")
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
			b.open(home).want(http.StatusOK).tab.open(home).want(http.StatusOK)
			if calls := discord.Calls(); len(calls) != 1 {
				t.Errorf("Discord got %v, want one call", calls)
			}
			lose(discord)
			f.Clock.Advance(5 * time.Minute)
			b.open(home).want(http.StatusUnauthorized, "no longer have an admin role", "From Discord")
			discord.SetMember(sam.DiscordID, discordtest.AdminRole)
			b.open(home).want(http.StatusUnauthorized)
		})
	}
}

func TestASessionFromDiscordEndsWhenTheBotIsTurnedOff(t *testing.T) {
	f := start(t)
	b := f.signIn(sam)
	f.Clock.Advance(5 * time.Minute)
	b.open(home).want(http.StatusUnauthorized, "no longer have an admin role")
}

func TestAnOutageOfDiscordRefusesTheActionAndKeepsTheSessionAndTheText(t *testing.T) {
	f, discord := startWithDiscord(t)
	page := f.signIn(sam).open(publishersPath + "/" + string(f.Approved(0).ID))
	f.Clock.Advance(5 * time.Minute)
	f.Spy.Drain()
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusUnauthorized} {
		discord.Fail(discordtest.Fault{Status: status})
		page.submit("suspend", "reason=Fake counts").want(http.StatusServiceUnavailable, "still signed in", "Fake counts")
	}
	if f.wrote() {
		t.Error("the store was written during the outage")
	}
	page.submit("suspend", "reason=Fake counts").want(http.StatusOK, "Suspended p_")
	if by := f.lastEntry().Actor; by != (audit.Actor{Door: audit.AdminPages, Name: "sam", DiscordID: "77"}) {
		t.Errorf("the trail names %+v", by)
	}
}

func TestAFormSentAfterItsSessionEndedShowsWhatWasTyped(t *testing.T) {
	f := start(t)
	page := f.signIn(alex).open(publishersPath + "/" + string(f.Approved(0).ID))
	f.Clock.Advance(sessions.Life)
	page.submit("suspend", "reason=Fake counts").want(http.StatusUnauthorized, "your session has ended", "Fake counts")
}

func TestSessionsCanBeListedAndEnded(t *testing.T) {
	f := start(t)
	other := f.signIn(audit.Actor{Door: audit.CommandLine, Name: "robin"})
	f.Clock.Advance(time.Second)
	b := f.signIn(alex)
	all, err := sessions.New(f.Store, f.Now).List(t.Context())
	f.Check(err)
	page := b.open(home+"/sessions").want(http.StatusOK, "alex this browser", "robin command line")
	page.submit("end", "session="+string(all[1].ID)).want(http.StatusOK, "Ended session "+string(all[1].ID)+" of robin")
	other.open(home).want(http.StatusUnauthorized)
	page.submit("end", "session="+string(all[1].ID)).want(http.StatusNotFound, "may have ended already")

	page.submit("sign-out").want(http.StatusOK, "You are signed out")
	if left, err := f.Store.Range(t.Context(), store.Query{Kind: store.Session}); err != nil || len(left) > 0 {
		t.Errorf("%d sessions outlived signing out (%v)", len(left), err)
	}
}

func TestSigningEveryoneOutAsksFirst(t *testing.T) {
	f := start(t)
	other, link := f.signIn(alex), f.link(alex)
	asked := f.signIn(alex).open(home+"/sessions").submit("end-all").want(http.StatusOK, "Sign everyone out?")
	other.open(home).want(http.StatusOK)
	asked.submit("end-all").want(http.StatusOK, "Ended 2 sessions")
	other.open(home).want(http.StatusUnauthorized)
	other.open(link).want(http.StatusOK, "has been used")
}
