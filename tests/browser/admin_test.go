//go:build full

package browser_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/browser"
)

// clickAndWant clicks through to a page whose content must have the given text.
func clickAndWant(t *testing.T, b *browser.Browser, selector string, status int, text string) {
	t.Helper()
	if got, shown := b.Click(selector), b.Text("main"); got != status || !strings.Contains(shown, text) {
		t.Fatalf("%s led to status %d, want %d with %q:\n%s", selector, got, status, text, shown)
	}
}

func TestAnAdminSignsInApprovesHidesAndSuspends(t *testing.T) {
	m := blackbox.New(t, blackbox.SQLite)
	m.Serve()
	key := protocol.GenerateKey()
	application := m.Apply(key)
	link := m.Find(`^(http\S+)\n$`, "login", "--name", "Sam", "--url", m.URL)

	b := browser.Start(t)
	if status := b.Open(m.URL + "/admin"); status != http.StatusUnauthorized {
		t.Fatalf("a visitor got status %d", status)
	}
	b.Open(link)
	b.Open(link) // as after a preview
	clickAndWant(t, b, "main button", http.StatusOK, "1 application to decide")
	if cookies := browser.Eval[string](b, "document.cookie"); cookies != "" || b.URL() != m.URL+"/admin" {
		t.Errorf("at %s, scripts can read %q", b.URL(), cookies)
	}

	clickAndWant(t, b, `.notice a[href*="applications"]`, http.StatusOK, "Test servers")
	clickAndWant(t, b, "tbody th a", http.StatusOK, application)
	b.Type("[name=quota]", "2")
	clickAndWant(t, b, `[action*="/approve"] button`, http.StatusOK, "quota 2")
	hidden, other := blackbox.Game(t, m.Client(key), "hidden"), blackbox.Game(t, m.Client(key), "other")
	for _, game := range []*gamesim.Game{hidden, other} {
		if _, err := game.Publish(t.Context()); err != nil {
			t.Fatal(err)
		}
		blackbox.AwaitListed(t, game)
	}

	b.WithoutScripts() // the rest must work without them
	clickAndWant(t, b, `.tabs a[href$="/servers"]`, http.StatusOK, "Simulated other")
	b.Type("[name=q]", "hidden")
	clickAndWant(t, b, "[role=search] button", http.StatusOK, "Simulated hidden")
	clickAndWant(t, b, "tbody strong a", http.StatusOK, string(hidden.ID()))
	b.Type("[name=reason]", "<b>Rude</b> name")
	clickAndWant(t, b, `[action*="/hide"] button`, http.StatusOK, "<b>Rude</b> name")
	if slices.Contains(blackbox.Listed(t, other.Client), hidden.ID()) {
		t.Error("the hidden server is listed")
	}

	clickAndWant(t, b, ".heading p a", http.StatusOK, "Each master's decision")
	clickAndWant(t, b, `[action$="/revoke"] button`, http.StatusOK, "can't be undone")
	clickAndWant(t, b, "form a.button", http.StatusOK, "approved")
	b.Type(`[action$="/suspend"] [name=reason]`, "Fake counts")
	clickAndWant(t, b, `[action$="/suspend"] button`, http.StatusOK, "Suspended p_")
	_, err := other.Publish(t.Context())
	if protocol.CodeOf(err) != protocol.CodePublisherSuspended || len(blackbox.Listed(t, other.Client)) > 0 {
		t.Errorf("after the suspension a publish gave %v, or a server is listed", err)
	}
	clickAndWant(t, b, `.tabs a[href$="/audit"]`, http.StatusOK, "Sam (admin pages)")

	m.Must("end-session", m.Find(`(?m)^([0-9a-f]{12}) +Sam `, "list-sessions"))
	clickAndWant(t, b, `.tabs a[href$="/publishers"]`, http.StatusUnauthorized, "your session has ended")
}
