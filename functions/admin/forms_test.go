package admin

import (
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
)

var robin = audit.Actor{Via: audit.CommandLine, Name: "robin"}

func (f *fixture) did(_ audit.Outcome, err error) { f.T.Helper(); f.Check(err) }

func (f *fixture) entries() int {
	entries, err := audit.Search(f.T.Context(), f.Store, audit.Filter{})
	f.Check(err)
	return len(entries)
}

func banner(page htmltest.Page) string { return page.Find("main > .notice").First().Text() }

func commitsADecision(c storetest.Call) bool {
	return c.Method == storetest.Commit && c.Touches(store.Audit)
}

// formCase is a form that is ready to be sent, and what another admin might decide about the same thing.
type formCase struct {
	page   htmltest.Page
	action string
	typed  []string
	rival  func() // nil if no decision makes the form stale
}

func (c formCase) submit() htmltest.Page { return c.page.Submit(c.action, c.typed...) }

// eachForm runs test on each kind of form that decides something, each on a master of its own.
func eachForm(t *testing.T, test func(*testing.T, *fixture, formCase)) {
	for _, name := range []string{
		"approve", "deny", "suspend", "quota", "rename", "revoke", "revoke-key", "add-note", "remove-note", "hide", "unrank",
		"trust", "add a rule", "remove a rule", "netlist set", "netlist remove", "revoke by id", "sign-out", "end-all",
		"resume", "unhide", "rank", "untrust", "lift", "decide",
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			test(t, f, prepareForm(f, name))
		})
	}
}

func prepareForm(f *fixture, name string) formCase {
	ctx, o, b := f.T.Context(), f.Approved(0), f.signIn(alex)
	game, server := f.listed(o, "one")
	publisher := publishersPath + "/" + string(o.ID)
	suspend := func() { f.did(f.Registry.Suspend(ctx, robin, o.ID, "Theirs", 0)) }
	hide := func() { f.did(f.Servers.Hide(ctx, robin, f.Ref(game.ID()), "Theirs", 0)) }
	revokeAccount := func() { f.did(f.Players().Revoke(ctx, robin, 77, "Theirs")) }
	setRule := func(target string) func() {
		return func() {
			f.signIn(robin).Open(netlistPath).Submit("set", "target="+target, "verdict=allow", "note=Theirs")
		}
	}
	toad := namerules.Rule{Words: "toad"}
	switch name {
	case "approve", "deny":
		a := f.Apply(protocol.GenerateKey(), registry.Contact{})
		page := b.Open(applicationsPath + "/" + string(a.ID))
		if name == "deny" {
			page = page.Submit("deny", "reason=No")
		}
		return formCase{page, name, nil, func() {
			_, err := f.Applications.Deny(ctx, robin, a.ID, "Theirs")
			f.Check(err)
		}}
	case "suspend", "quota", "rename":
		return formCase{b.Open(publisher), name, []string{"reason=Mine", "length=7d", "quota=9", "name=Gulch Club"}, suspend}
	case "revoke", "revoke-key":
		return formCase{b.Open(publisher).Submit(name, "key="+string(o.Key.Public().ID())), name, nil, suspend}
	case "add-note":
		return formCase{b.Open(publisher), name, []string{"note=Warned"}, nil}
	case "remove-note":
		return formCase{b.Open(publisher).Submit("add-note", "note=Warned"), name, nil, nil}
	case "hide", "unrank", "trust":
		return formCase{b.Open(server), name, []string{"reason=Mine"}, hide}
	case "resume":
		f.did(f.Registry.Suspend(ctx, robin, o.ID, "Earlier", 0))
		return formCase{b.Open(publisher), name, nil, suspend}
	case "unhide", "rank", "untrust":
		flagged := b.Open(server).Submit("unrank").Submit("trust").Submit("hide", "reason=Earlier")
		return formCase{flagged, name, nil, hide}
	case "lift":
		f.did(f.Players().Revoke(ctx, robin, 77, "Earlier"))
		return formCase{b.Open(linksPath), name, nil, revokeAccount}
	case "decide":
		a := f.Apply(protocol.GenerateKey(), registry.Contact{})
		form := b.Open(applicationsPath).Form(name)
		form.Fields.Set("application", string(a.ID))
		form.Fields.Set("verdict", "approve")
		return formCase{b.Send(http.MethodPost, form.URL.String(), form.Fields), name, nil, nil}
	case "add a rule":
		return formCase{b.Open(nameRulesPath).Submit("add", "words=toad"), "add", nil, nil}
	case "remove a rule":
		f.did(f.Servers.AddRules(ctx, robin, []namerules.Rule{toad}))
		return formCase{b.Open(nameRulesPath), "remove", nil, func() {
			f.did(f.Servers.RemoveRules(ctx, robin, []string{toad.Words}))
			f.did(f.Servers.AddRules(ctx, robin, []namerules.Rule{{Words: toad.Words, Reason: "Theirs"}}))
		}}
	case "netlist set":
		return formCase{b.Open(netlistPath), "set", []string{"target=9.9.9.9", "verdict=block"}, setRule("9.9.9.9")}
	case "netlist remove":
		return formCase{b.Open(netlistPath), "remove", nil, setRule("AS13335")}
	case "revoke by id":
		return formCase{b.Open(linksPath), "revoke", []string{"discord_id=77", "reason=Mine"}, revokeAccount}
	case "end-all":
		return formCase{b.Open(home + "/sessions").Submit(name), name, nil, nil}
	}
	return formCase{b.Open(home), name, nil, nil}
}

func TestARepeatedSubmitShowsTheFirstOutcomeAndDecidesNothing(t *testing.T) {
	eachForm(t, func(t *testing.T, f *fixture, c formCase) {
		first := c.submit().Want(http.StatusOK)
		entries := f.entries()
		f.Clock.Advance(time.Second)
		second := c.submit().Want(http.StatusOK)
		if banner(first) == "" || banner(second) != banner(first) || f.entries() != entries {
			t.Errorf("got %q, then %q and %d more entries", banner(first), banner(second), f.entries()-entries)
		}
	})
}

func TestOfTwoSubmitsAtOnceOneDecidesAndBothShowItsOutcome(t *testing.T) {
	eachForm(t, func(t *testing.T, f *fixture, c formCase) {
		var winner string
		var entries int
		f.Spy.Before(commitsADecision, func() { winner, entries = banner(c.submit().Want(http.StatusOK)), f.entries() })
		if got := banner(c.submit().Want(http.StatusOK)); got == "" || got != winner || f.entries() != entries {
			t.Errorf("got %q beside %q, and %d more entries", got, winner, f.entries()-entries)
		}
	})
}

func TestAFormOverrulesNoDecisionThatItsPageDidNotShow(t *testing.T) {
	for when, decideFirst := range map[string]func(*fixture, func()){
		"before the submit":      func(_ *fixture, rival func()) { rival() },
		"just before the commit": func(f *fixture, rival func()) { f.Spy.Before(commitsADecision, rival) },
	} {
		t.Run(when, func(t *testing.T) {
			eachForm(t, func(t *testing.T, f *fixture, c formCase) {
				want, last := http.StatusOK, alex.Name
				if c.rival != nil {
					decideFirst(f, c.rival)
					want, last = http.StatusConflict, robin.Name
				}
				c.submit().Want(want)
				if entry := f.lastEntry(); entry.Actor.Name != last {
					t.Errorf("the last decision is %+v", entry)
				}
			})
		})
	}
}

func TestTheSameTextFromANewPageIsANewSubmit(t *testing.T) {
	f := start(t)
	page := f.signIn(alex).Open(publishersPath+"/"+string(f.Approved(0).ID)).
		Submit("add-note", "note=Warned").Submit("add-note", "note=Warned")
	if notes := page.Find("[name=note_id]").Length(); notes != 2 {
		t.Errorf("there are %d notes", notes)
	}
}

func TestADoubleClickOnSignInSignsInOnce(t *testing.T) {
	f := start(t)
	page := f.newBrowser().Open(f.link(alex))
	form := page.Form("login")
	f.newBrowser().Send(http.MethodPost, form.URL.String(), form.Fields) // the click whose answer the browser drops
	for range 2 {
		if rows := page.Submit("login").Want(http.StatusOK, "Signed in as alex").Follow("Sessions").Rows(); rows != 1 {
			t.Errorf("there are %d sessions", rows)
		}
	}
	f.Clock.Advance(time.Minute)
	f.newBrowser().Send(http.MethodPost, form.URL.String(), form.Fields).Want(http.StatusUnauthorized)
}

func TestSigningInAgainEndsTheBrowsersFirstSession(t *testing.T) {
	f := start(t)
	f.signIn(alex).Open(f.link(robin)).Submit("login").Follow("Sessions").Want(http.StatusOK, "robin").Lacks("alex")
}

func TestSigningOutNeedsNoDiscord(t *testing.T) {
	f, discord := startWithDiscord(t)
	b := f.signIn(sam)
	f.Clock.Advance(5 * time.Minute)
	for range 2 {
		discord.Fail(discordtest.Fault{Status: http.StatusServiceUnavailable})
	}
	b.Open(home).Want(http.StatusServiceUnavailable).Submit("sign-out").Want(http.StatusOK, "You are signed out")
	if entry := f.lastEntry(); entry.Action != "end session" {
		t.Errorf("the last decision is %+v", entry)
	}
}

func TestAnActionKeepsTheSearchAndThePageThatItCameFrom(t *testing.T) {
	f := start(t)
	o, b := f.Approved(0), f.signIn(alex)
	f.listed(o, "one")
	f.listed(o, "two")
	for _, words := range []string{"toad", "toad hall", "newt"} {
		f.did(f.Servers.AddRules(t.Context(), robin, []namerules.Rule{{Words: words}}))
	}
	b.Open(nameRulesPath+"?q=toad").Submit("remove").Want(http.StatusOK, "toad hall").Lacks("newt")
	b.Open(serversPath+"?q=two").Follow("Simulated two").Submit("hide").Follow("Back to the search").
		Want(http.StatusOK, "Simulated two").Lacks("Simulated one")
	cancelled := b.Open(publishersPath + "?page=2&show=approved").Click("tbody a").Submit("revoke").Follow("Cancel")
	if got := cancelled.Follow("Back to the search").Request.URL.RequestURI(); got != publishersPath+"?page=2&show=approved" {
		t.Errorf("the way back leads to %s", got)
	}
}
