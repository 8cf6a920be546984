//go:build full

package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/web/sessions"
	"github.com/opence-serverless/master/tests/browser"
)

func TestAdminFormsOverASlowLineWithNoScripts(t *testing.T) {
	m, _, _ := adminSite(t, "PROBE=false")
	var posts atomic.Int32
	var dropNext atomic.Bool
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := w
		if r.Method == http.MethodPost {
			posts.Add(1)
			// A browser drops the answer to a double click's first post. This keeps that so on a busy machine.
			if dropNext.Swap(false) {
				answer = httptest.NewRecorder()
				defer w.WriteHeader(http.StatusNoContent)
			}
		}
		time.Sleep(200 * time.Millisecond)
		m.Router.ServeHTTP(answer, r)
	}))
	t.Cleanup(slow.Close)
	b, home := browser.Start(t), slow.URL+"/admin"
	doubleClick := func(button, want string) {
		t.Helper()
		before := posts.Load()
		dropNext.Store(true)
		browser.Run(b, "the first click",
			chromedp.Evaluate[chromedp.Void](fmt.Sprintf("document.querySelector(%q).click()", button)))
		for deadline := time.Now().Add(time.Minute); dropNext.Load() && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		clickAndWant(t, b, button, http.StatusOK, want)
		if sent := posts.Load() - before; sent != 2 || b.Count("[role=alert]") > 0 {
			t.Fatalf("%s was sent %d times, and led to:\n%s", button, sent, b.Text("main"))
		}
	}
	wantAlertOnScreen := func() {
		t.Helper()
		if !browser.Eval[bool](b, `(box => box.top >= 0 && box.bottom <= innerHeight)(
			document.querySelector("[role=alert]").getBoundingClientRect())`) {
			t.Errorf("the error at %s is off screen", b.URL())
		}
	}
	o := m.Approved(0)
	holder, copied := o.Game("one"), m.Approved(0).Game("copy")
	copied.Host = holder.Host
	_, err := holder.Publish(t.Context())
	m.Check(err)
	_, err = copied.Publish(t.Context())
	m.Want(protocol.CodeListingTaken, err)
	for range 2 {
		m.Apply(protocol.GenerateKey(), registry.Contact{})
	}
	link, err := sessions.New(m.Store, m.Now).NewLink(t.Context(), adminSam, slow.URL)
	m.Check(err)

	b.WithoutScripts()
	b.Open(link)
	doubleClick("main button", "Overview")

	b.Open(home + "/applications")
	b.Press("tbody tr:nth-child(1) input")
	b.Press("tbody tr:nth-child(2) input")
	clickAndWant(t, b, "[value=deny]", http.StatusBadRequest, "Reason is needed")
	b.CheckLayout("admin-several")
	clickAndWant(t, b, "[value=approve]", http.StatusOK, "Approve 2 applications?")
	doubleClick("form.card button", "Approved 2 applications")

	checkAdminPage(t, b, "dispute", home+"/disputes")
	doubleClick(`[action$="/dismiss"] button`, "Dismissed the dispute")

	b.Open(home + "/servers?q=simulated+one")
	clickAndWant(t, b, "tbody strong a", http.StatusOK, "Back to the search")
	doubleClick(`[action*="/hide"] button`, "is hidden")
	b.CheckLayout("admin-named-banner")
	clickAndWant(t, b, "main > p.small a", http.StatusOK, "Simulated one")

	b.Open(home + "/publishers/" + string(o.ID))
	b.Type("[name=note]", "Warned")
	doubleClick(`[action$="/add-note"] button`, "Added note")
	if notes := b.Count("[name=note_id]"); notes != 1 {
		t.Errorf("a double click added %d notes", notes)
	}
	_, err = m.Registry.SetQuota(t.Context(), audit.Actor{Name: "robin"}, o.ID, 9)
	m.Check(err)
	clickAndWant(t, b, `[action$="/revoke"] button`, http.StatusConflict, "has changed since")
	wantAlertOnScreen()
	doubleClick(`[action$="/suspend"] button`, "Suspended")

	b.Open(home + "/netlist")
	b.Type("[name=address]", "nowhere")
	clickAndWant(t, b, "[role=search] button", http.StatusBadRequest, "must be an IPv4 address")
	wantAlertOnScreen()
	b.Type("[name=address]", "45.10.3.4:2302")
	clickAndWant(t, b, "[role=search] button", http.StatusOK, "not listed")
	b.Type("[name=target]:not([type=hidden])", "45.10.3.0/24")
	doubleClick("[value=allow]", "Allowed 45.10.3.0/24")
	b.Type("[name=target]:not([type=hidden])", "45.10.3.4:2302")
	doubleClick("[value=block]", "45.10.3.4 is not blocked")

	checkAdminPage(t, b, "audit-names", home+"/audit?q=simulated&since=1h")
	if text := b.Text("tbody"); !strings.Contains(text, "Simulated one") {
		t.Errorf("the trail shows %s", text)
	}
	doubleClick(`[action$="/sign-out"] button`, "You are signed out")
}
