package load

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/web/html/htmltest"
)

// slowest remembers the piece of work that took longest.
type slowest struct {
	work string
	took time.Duration
}

func (s *slowest) add(work string, took time.Duration) {
	if took > s.took {
		s.work, s.took = work, took
	}
}

func BenchmarkAdminPages(b *testing.B) {
	for on := range sizes {
		m := newSampleMaster(b, on)
		m.Must("name-rule", "block", "griefer")
		m.start()
		browser := htmltest.NewBrowser(b, http.DefaultTransport)
		browser.BaseURL, browser.FormHeader = m.URL, http.Header{"Origin": {m.URL}}
		link := must(url.Parse(m.Find(`https?://\S+`, "login", "--url", m.URL)))
		browser.Open(link.RequestURI()).Submit("login").Want(http.StatusOK)

		var worst slowest
		for _, page := range m.adminPages() {
			took := median(5, func() {
				if opened := browser.Open(page.path); opened.StatusCode != http.StatusOK {
					b.Fatalf("%s: %s", page.path, opened.Status)
				}
			})
			timing(b, "Admin page: "+page.name, on, took)
			worst.add(page.name, took)
		}
		if on == large {
			atMost(b, "The slowest admin page on the large master ("+worst.work+")", worst.took.Seconds(), 0.1, "s")
		}

		application := browser.Open("/admin/applications/" + string(m.pending[0].ID))
		start := time.Now()
		application.Submit("approve").Want(http.StatusOK, "Approved")
		timing(b, "Admin form: approve, and the page after it", on, time.Since(start))
		m.serve.Stop()
	}
}

type adminPage struct{ name, path string }

func (m *sampleMaster) adminPages() []adminPage {
	server := random().IntN(len(m.games))
	p := m.publishers[server/serversEach]
	publisher, search := "/admin/publishers/"+string(p.id), "?q="+url.QueryEscape(p.name)
	return []adminPage{
		{"Overview", "/admin"},
		{"Applications", "/admin/applications"},
		{"an application", "/admin/applications/" + string(m.pending[0].ID)},
		{"Publishers", "/admin/publishers"},
		{"Publishers, a search", "/admin/publishers" + search},
		{"a publisher", publisher},
		{"Servers", "/admin/servers"},
		{"Servers, a search", "/admin/servers" + search},
		{"a server", publisher + "/servers/" + string(m.games[server].ID())},
		{"Name rules", "/admin/name-rules"},
		{"Disputes", "/admin/disputes"},
		{"Peers", "/admin/peers"},
		{"Netlist", "/admin/netlist"},
		{"Player links", "/admin/links"},
		{"Player links, a search", "/admin/links?q=" + m.players[0].Name},
		{"Audit trail", "/admin/audit"},
		{"Audit trail, a search", "/admin/audit" + search},
		{"Sessions", "/admin/sessions"},
	}
}
