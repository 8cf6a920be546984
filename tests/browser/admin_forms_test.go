//go:build full

package browser_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/web/sessions"
	"github.com/opence-serverless/master/tests/browser"
)

func TestAdminFormsOverASlowLineWithNoScripts(t *testing.T) {
	m, _, _ := adminSite(t, "PROBE=false")
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(200 * time.Millisecond)
		m.Router.ServeHTTP(w, r)
	}))
	t.Cleanup(slow.Close)
	b, home := browser.Start(t), slow.URL+"/admin"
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
	clickAndWant(t, b, "main button", http.StatusOK, "Overview")

	b.Open(home + "/applications")
	b.Press("tbody tr:nth-child(1) input")
	b.Press("tbody tr:nth-child(2) input")
	clickAndWant(t, b, "[value=deny]", http.StatusBadRequest, "Reason is needed")
	b.CheckLayout("admin-several")
	clickAndWant(t, b, "[value=approve]", http.StatusOK, "Approve 2 applications?")
	clickAndWant(t, b, "form.card button", http.StatusOK, "Approved 2 applications")

	checkAdminPage(t, b, "dispute", home+"/disputes")
	clickAndWant(t, b, `[action$="/dismiss"] button`, http.StatusOK, "Dismissed the dispute")

	b.Open(home + "/servers?q=simulated+one")
	clickAndWant(t, b, "tbody strong a", http.StatusOK, "Back to the search")
	clickAndWant(t, b, `[action*="/hide"] button`, http.StatusOK, "is hidden")
	b.CheckLayout("admin-named-banner")
	clickAndWant(t, b, "main > p.small a", http.StatusOK, "Simulated one")

	b.Open(home + "/publishers/" + string(o.ID))
	_, err = m.Registry.SetQuota(t.Context(), audit.Actor{Name: "robin"}, o.ID, 9)
	m.Check(err)
	clickAndWant(t, b, `[action$="/revoke"] button`, http.StatusConflict, "has changed since")
	wantAlertOnScreen()
	clickAndWant(t, b, `[action$="/suspend"] button`, http.StatusOK, "Suspended")

	b.Open(home + "/netlist")
	b.Type("[name=address]", "nowhere")
	clickAndWant(t, b, "[role=search] button", http.StatusBadRequest, "must be an IPv4 address")
	wantAlertOnScreen()
	b.Type("[name=address]", "45.10.3.4:2302")
	clickAndWant(t, b, "[role=search] button", http.StatusOK, "not listed")
	b.Type("[name=target]:not([type=hidden])", "45.10.3.0/24")
	clickAndWant(t, b, "[value=allow]", http.StatusOK, "Allowed 45.10.3.0/24")
	b.Type("[name=target]:not([type=hidden])", "45.10.3.4:2302")
	clickAndWant(t, b, "[value=block]", http.StatusOK, "45.10.3.4 is not blocked")

	checkAdminPage(t, b, "audit-names", home+"/audit?q=simulated&since=1h")
	if text := b.Text("tbody"); !strings.Contains(text, "Simulated one") {
		t.Errorf("the trail shows %s", text)
	}
	clickAndWant(t, b, `[action$="/sign-out"] button`, http.StatusOK, "You are signed out")
}
