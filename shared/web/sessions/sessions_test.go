package sessions_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/sessions"
)

var sam = audit.Actor{Via: audit.Discord, Name: "sam", DiscordID: "77"}

type fixture struct {
	*mastertest.Master
	*sessions.Sessions
	admin  bool
	outage error
	asked  int
}

func start(t *testing.T) *fixture {
	m := mastertest.New(t)
	return &fixture{Master: m, Sessions: sessions.New(m.Store, m.Now), admin: true}
}

func (f *fixture) link(person audit.Actor) sessions.Token {
	f.T.Helper()
	link, err := f.NewLink(f.T.Context(), person, "https://master.test/halo")
	f.Master.Check(err)
	token, found := strings.CutPrefix(link, "https://master.test/halo/admin/login?token=")
	if !found {
		f.T.Fatalf("the link is %s", link)
	}
	return sessions.Token(token)
}

func (f *fixture) signIn(person audit.Actor) sessions.Token {
	f.T.Helper()
	token, err := f.SignIn(f.T.Context(), f.link(person), sessions.Browser{})
	f.Master.Check(err)
	return token
}

// want checks a token, and ends the test unless the error is the given one.
func (f *fixture) want(token sessions.Token, want error) sessions.Session {
	f.T.Helper()
	session, err := f.Sessions.Check(f.T.Context(), token, func(_ context.Context, id string) (bool, error) {
		f.asked++
		return f.admin && id == sam.DiscordID, f.outage
	})
	if !errors.Is(err, want) {
		f.T.Fatalf("checking the session gave %v, want %v", err, want)
	}
	return session
}

func commit(c storetest.Call) bool { return c.Method == storetest.Commit }

func TestALinkWorksOnceAndLookingAtItSpendsNothing(t *testing.T) {
	f := start(t)
	link := f.link(sam)
	for range 2 {
		if person, err := f.LinkOwner(t.Context(), link); err != nil || person != sam {
			t.Fatalf("the link is for %v (%v), want sam", person, err)
		}
	}
	token, err := f.SignIn(t.Context(), link, sessions.Browser{})
	f.Master.Check(err)
	if actor := f.want(token, nil).Actor(); actor != (audit.Actor{Via: audit.AdminPages, Name: "sam", DiscordID: "77"}) {
		t.Errorf("the session acts as %+v", actor)
	}
	if _, err := f.SignIn(t.Context(), link, sessions.Browser{}); !errors.Is(err, sessions.ErrBadLink) {
		t.Errorf("a second use gave %v", err)
	}
}

func TestOfTwoWhoUseALinkAtOnceOneSignsIn(t *testing.T) {
	f := start(t)
	link := f.link(sam)
	f.Spy.Before(commit, func() {
		_, err := f.SignIn(t.Context(), link, sessions.Browser{})
		f.Master.Check(err)
	})
	_, err := f.SignIn(t.Context(), link, sessions.Browser{})
	if all, _ := f.List(t.Context()); !errors.Is(err, sessions.ErrBadLink) || len(all) != 1 {
		t.Errorf("the slower got %v, and there are %d sessions", err, len(all))
	}
}

func TestASignInWhoseAnswerIsLostStillWorks(t *testing.T) {
	f := start(t)
	link := f.link(sam)
	f.Spy.Intercept(func(_ context.Context, c storetest.Call, proceed func() error) error {
		if err := proceed(); err != nil || !commit(c) {
			return err
		}
		return storetest.ErrInjected
	})
	token, err := f.SignIn(t.Context(), link, sessions.Browser{})
	f.Master.Check(err)
	f.want(token, nil)
}

func TestALinkLastsThirtyMinutesAndASessionTwelveHours(t *testing.T) {
	f := start(t)
	early, late := f.link(sam), f.link(sam)
	f.Clock.Advance(30*time.Minute - time.Second)
	token, err := f.SignIn(t.Context(), early, sessions.Browser{})
	f.Master.Check(err)
	f.Clock.Advance(time.Second)
	if _, err := f.SignIn(t.Context(), late, sessions.Browser{}); !errors.Is(err, sessions.ErrBadLink) {
		t.Errorf("a link of 30 minutes ago gave %v", err)
	}
	f.Clock.Advance(12*time.Hour - 2*time.Second)
	f.want(token, nil)
	f.Clock.Advance(time.Second)
	f.want(token, sessions.ErrNoSession)
}

func TestNothingInTheStoreSignsAnyoneIn(t *testing.T) {
	f := start(t)
	link, token := f.link(sam), f.signIn(sam)
	if f.Holds(string(link)) || f.Holds(string(token)) || f.Holds(html.FormToken(string(token))) {
		t.Error("the store holds a token")
	}
	f.want(link, sessions.ErrNoSession)
	if _, err := f.SignIn(t.Context(), token, sessions.Browser{}); !errors.Is(err, sessions.ErrBadLink) {
		t.Errorf("a session's token, as a link, gave %v", err)
	}
}

func TestDiscordIsAskedAgainAfterFiveMinutes(t *testing.T) {
	f := start(t)
	token, local := f.signIn(sam), f.signIn(mastertest.Admin)
	for i, step := range []struct {
		wait  time.Duration
		asked int
	}{{5*time.Minute - time.Second, 0}, {time.Second, 1}, {5*time.Minute - time.Second, 1}, {time.Second, 2}} {
		f.Clock.Advance(step.wait)
		f.want(token, nil)
		if f.want(local, nil); f.asked != step.asked {
			t.Fatalf("at step %d Discord had been asked %d times, want %d", i, f.asked, step.asked)
		}
	}
}

func TestLosingTheRoleEndsASessionForGood(t *testing.T) {
	f := start(t)
	link := f.link(sam)
	f.admin = false
	f.Clock.Advance(5 * time.Minute)
	token, err := f.SignIn(t.Context(), link, sessions.Browser{}) // an old link must not renew Discord's word
	f.Master.Check(err)
	f.want(token, sessions.ErrRoleLost)
	f.admin = true
	f.want(token, sessions.ErrNoSession)
}

func TestAnOutageOfDiscordRefusesTheRequestAndKeepsTheSession(t *testing.T) {
	f := start(t)
	token := f.signIn(sam)
	f.Clock.Advance(5 * time.Minute)
	f.outage = errors.New("down")
	f.want(token, sessions.ErrRoleUnknown)
	f.want(token, sessions.ErrRoleUnknown)
	f.outage = nil
	f.want(token, nil)
}

func TestARoleCheckDoesNotReviveASessionThatEndedMeanwhile(t *testing.T) {
	f := start(t)
	token := f.signIn(sam)
	id := f.want(token, nil).ID
	f.Clock.Advance(5 * time.Minute)
	f.Spy.Before(commit, func() {
		_, err := f.End(t.Context(), mastertest.Admin, id)
		f.Master.Check(err)
	})
	f.want(token, sessions.ErrNoSession)
	f.want(token, sessions.ErrNoSession)
}

func TestEndingASessionLeavesTheOthersAndNamesWhoDidIt(t *testing.T) {
	f := start(t)
	ended, kept := f.signIn(sam), f.signIn(sam)
	id := f.want(ended, nil).ID
	for _, part := range []sessions.ID{"", id[:6]} {
		_, err := f.End(t.Context(), mastertest.Admin, part)
		f.Want(protocol.CodeNotFound, err)
	}
	_, err := f.End(t.Context(), mastertest.Admin, id)
	f.Master.Check(err)
	f.want(ended, sessions.ErrNoSession)
	f.want(kept, nil)
	_, err = f.End(t.Context(), mastertest.Admin, id)
	f.Want(protocol.CodeNotFound, err)
	if entries, _ := audit.Search(t.Context(), f.Store, audit.Filter{Text: "end session"}); len(entries) != 1 ||
		entries[0].Actor != mastertest.Admin || entries[0].Subject != string(id) {
		t.Errorf("the trail has %+v", entries)
	}
}

func TestEndingAllVoidsUnusedLinksToo(t *testing.T) {
	f := start(t)
	token := f.signIn(sam)
	links := make([]sessions.Token, 150) // more than one commit holds
	for i := range links {
		links[i] = f.link(sam)
	}
	if ended, err := f.EndAll(t.Context(), mastertest.Admin); err != nil || ended != 1 {
		t.Fatalf("ended %d sessions (%v), want 1", ended, err)
	}
	f.want(token, sessions.ErrNoSession)
	for _, link := range links {
		if _, err := f.LinkOwner(t.Context(), link); !errors.Is(err, sessions.ErrBadLink) {
			t.Fatalf("a link outlived it: %v", err)
		}
	}
}

func TestNoLinkIsMadeThatTheNetworkCouldRead(t *testing.T) {
	f := start(t)
	for masterURL, want := range map[string]protocol.Code{
		"https://master.test": "", "http://127.0.0.1:8090": "", "http://[::1]:8090/halo": "", "http://localhost": "",
		"http://master.test": protocol.CodeTLSRequired, "http://10.0.0.1": protocol.CodeTLSRequired,
		"":                             protocol.CodeTLSRequired,
		"http://localhost.master.test": protocol.CodeTLSRequired, "https://master.test/?a": protocol.CodeTLSRequired,
	} {
		if _, err := f.NewLink(t.Context(), sam, masterURL); protocol.CodeOf(err) != want {
			t.Errorf("a link under %q gave %v, want %q", masterURL, err, want)
		}
	}
}

func FuzzAValidTokenNeedsNoEscaping(f *testing.F) {
	for _, seed := range []string{"", strings.Repeat("a", 64), strings.Repeat("a", 31) + "<" + strings.Repeat("a", 32)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if sessions.Token(text).Valid() && (len(text) != 64 || url.QueryEscape(text) != text) {
			t.Errorf("%q is valid", text)
		}
	})
}
