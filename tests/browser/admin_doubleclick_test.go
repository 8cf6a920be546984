//go:build full

package browser_test

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/web/sessions"
	"github.com/opence-serverless/master/tests/browser"
)

// postRace holds a double click's two posts until both have come, and for a slow line's 200 ms, and then
// serves them at once. Waiting for both keeps it a race on a busy machine.
type postRace struct {
	posts       atomic.Int32
	first, both chan struct{}
	served      sync.WaitGroup
	path        string
}

func (race *postRace) serve(site http.Handler, w http.ResponseWriter, r *http.Request) {
	race.served.Add(1)
	defer race.served.Done()
	body, _ := io.ReadAll(r.Body)
	switch race.posts.Add(1) {
	case 1:
		race.path = r.URL.Path
		close(race.first)
	case 2:
		time.AfterFunc(200*time.Millisecond, func() { close(race.both) })
	}
	select {
	case <-race.both:
	case <-time.After(time.Minute): // there was no second click, which the test reports
	}
	// The browser has hung up on the first post. As on Lambda, that doesn't stop it.
	r = r.WithContext(context.WithoutCancel(r.Context()))
	r.Body = io.NopCloser(bytes.NewReader(body))
	site.ServeHTTP(w, r)
}

var formAction = regexp.MustCompile(`method="post" action="\{\{(?:\$\.Action "|url "/admin/(?:sessions/)?)([a-z-]+)"`)

// formsByAction counts the templates that have a form with each action.
func formsByAction(t *testing.T) map[string]int {
	templates, _ := filepath.Glob("../../functions/admin/templates/*.html")
	counts := map[string]int{}
	for _, name := range templates {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		actions := map[string]bool{}
		for _, found := range formAction.FindAllSubmatch(text, -1) {
			actions[string(found[1])] = true
		}
		for action := range actions {
			counts[action]++
		}
	}
	return counts
}

func TestADoubleClickOnAnyAdminFormActsOnceAndShowsItsOutcome(t *testing.T) {
	t.Parallel()
	m, _, _ := adminSite(t, netlisttest.New(t).Settings()...)
	var next atomic.Pointer[postRace]
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if race := next.Load(); race != nil && r.Method == http.MethodPost {
			race.serve(m.Router, w, r)
		} else {
			m.Router.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(site.Close)
	b, ctx := browser.Start(t), t.Context()
	open := func(page string) { b.Open(site.URL + "/admin" + page) }
	button := func(action string) string { return `[action$="/` + action + `"] button` }
	entries := func() int {
		found, err := audit.Search(ctx, m.Store, audit.Filter{})
		m.Check(err)
		return len(found)
	}
	posted := map[string]bool{}
	twice := func(selector, want string) {
		t.Helper()
		race, before := &postRace{first: make(chan struct{}), both: make(chan struct{})}, entries()
		next.Store(race)
		status := b.DoubleClick(selector, race.first)
		next.Store(nil)
		race.served.Wait()
		posted[race.path] = true
		shown, posts, decisions := b.Text("main"), race.posts.Load(), entries()-before
		once := decisions == 1 || decisions == 0 && path.Base(race.path) == "probe" // which is no decision
		if status != http.StatusOK || posts != 2 || !once || !strings.Contains(shown, want) || b.Count("[role=alert]") > 0 {
			t.Fatalf("%d posts to %s made %d decisions, and led to status %d, want %q:\n%s",
				posts, race.path, decisions, status, want, shown)
		}
	}
	confirm := func(selector, want string) {
		t.Helper()
		b.Click(selector)
		twice("main form.card button", want)
	}
	signIn := func() {
		link, err := sessions.New(m.Store, m.Now).NewLink(ctx, adminSam, site.URL)
		m.Check(err)
		b.Open(link)
		twice("main button", "Overview")
	}
	apply := func() string {
		return "/applications/" + string(m.Apply(protocol.GenerateKey(), registry.Contact{}).ID)
	}

	o := m.Approved(0)
	game, copied := o.Game("one"), m.Approved(0).Game("copy")
	copied.Host = game.Host
	_, err := game.Publish(ctx)
	m.Check(err)
	m.Probe(true)
	_, err = copied.Publish(ctx)
	m.Want(protocol.CodeListingTaken, err)
	m.Check(m.Players().Link(ctx, players.Player{ID: 77, Name: "nelly"}, protocol.GenerateKey().Public()))
	m.Check(m.Netlist().Run(ctx, false))
	signIn()

	open(apply())
	twice(button("approve"), "Approved")
	open(apply())
	b.Type("[name=reason]", "No")
	confirm(button("deny"), "Denied")
	apply()
	open("/applications")
	b.Press("tbody input")
	confirm("[value=approve]", "Approved 1 application")

	open("/disputes")
	twice(button("dismiss"), "Dismissed the dispute")

	publisher := "/publishers/" + string(o.ID)
	open(publisher + "/servers/" + string(game.ID()))
	twice(button("probe"), "is being probed")
	twice(button("hide"), "is hidden")
	twice(button("unhide"), "no longer hidden")
	twice(button("unrank"), "left out of the rankings")
	twice(button("rank"), "is in the rankings")
	twice(button("trust"), "is trusted")
	twice(button("untrust"), "no longer trusted")

	open("/name-rules")
	b.Type("[name=words]", "toad")
	confirm(button("add"), `Blocked "toad"`)
	twice(button("remove"), "Removed the rule")

	open(publisher)
	b.Type("[name=note]", "Warned")
	twice(button("add-note"), "Added note")
	twice(button("remove-note"), "Removed note")
	b.Type("[name=quota]", "9")
	twice(button("quota"), " is 9.")
	b.Type("[name=name]", "Gulch Club")
	twice(button("rename"), "Renamed")
	twice(button("suspend"), "Suspended")
	twice(button("resume"), "Resumed")
	confirm(button("revoke-key"), "Revoked key")
	confirm(button("revoke"), "Revoked p_")

	open("/netlist")
	b.Type(`[action$="/set"] [name=target]`, "45.0.0.0/12")
	twice("[value=allow]", "A build is held")
	twice(button("publish"), "Published the held build")
	twice(button("remove"), "Removed the rule")

	open("/links")
	b.Press("tbody summary")
	b.Type("details[open] [name=reason]", "Evading a ban")
	twice("details[open] button", "Revoked Discord account 77")
	twice(button("lift"), "Lifted the revocation")
	confirm(button("unlink"), "Unlinked key")
	b.Type("#revoke-by-id [name=discord_id]", "78")
	b.Type("#revoke-by-id [name=reason]", "Evading a ban")
	twice("#revoke-by-id button", "Revoked Discord account 78")

	open("/sessions")
	twice(button("end"), "You are signed out")
	signIn()
	open("/sessions")
	confirm(button("end-all"), "Ended 1 session")
	signIn()
	twice(button("sign-out"), "You are signed out")

	clicked := map[string]int{}
	for action := range posted {
		clicked[path.Base(action)]++
	}
	if all := formsByAction(t); !maps.Equal(clicked, all) {
		t.Errorf("it double-clicked %v, and the templates have %v", clicked, all)
	}
}
