package cli

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/routes"
)

// routeRow is a row of docs/routes.md, but for its last column.
type routeRow struct{ method, path, function, needs, https, edge, limit string }

func documentedRoutes(t *testing.T) (rows []routeRow) {
	tableRow := regexp.MustCompile("(?m)^\\| ([A-Z]+) \\| `(.*?)`" + strings.Repeat(` \| (.*?)`, 5) + ` \|`)
	for _, c := range tableRow.FindAllStringSubmatch(readPage(t, "docs/routes.md"), -1) {
		rows = append(rows, routeRow{c[1], c[2], c[3], c[4], c[5], c[6], c[7]})
	}
	return rows
}

func TestDocsListEveryRoute(t *testing.T) {
	rows, root := documentedRoutes(t), os.DirFS("..")
	sources, _ := fs.Glob(root, "functions/*/*.go")
	found := 0
	sources = slices.DeleteFunc(sources, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
	handleCall := regexp.MustCompile(`andle\("([A-Z]+) (/[^"]*?)(?:\{\$\})?"`)
	for _, source := range sources {
		for _, route := range handleCall.FindAllStringSubmatch(readPage(t, source), -1) {
			found++
			if !slices.ContainsFunc(rows, func(r routeRow) bool { return r.method == route[1] && r.path == route[2] }) {
				t.Errorf("docs/routes.md lacks %s %s, of %s", route[1], route[2], source)
			}
		}
	}
	if found < 25 {
		t.Errorf("only %d routes were found in the source", found)
	}
}

// site is a master with every function, and something behind each route.
type site struct {
	*mastertest.Master
	examples *strings.Replacer // of a path's placeholders
	callers  uint16
}

func newSite(t *testing.T, settings ...string) *site {
	exits := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "1.2.3.4")
	}))
	defer exits.Close()
	m := mastertest.New(t, append([]string{
		"NETLIST_ASN_URLS=", "NETLIST_IPTOASN_URL=", "NETLIST_LIST_URLS=", "NETLIST_TOR_URL=" + exits.URL,
		"PROBE=off", "PROBER_KEY=the probers' secret", "DISCORD_GUILD=1", "DISCORD_API_URL=http://127.0.0.1:1",
		"DISCORD_CLIENT_ID=1", "DISCORD_CLIENT_SECRET=secret",
		"DISCORD_PUBLIC_KEY=" + strings.TrimPrefix(protocol.GenerateKey().Public().String(), "ed25519:"),
	}, settings...)...)
	for _, row := range routes.All() {
		m.Serve(row, functions[row.Name])
	}
	m.Check(m.Netlist().Run(t.Context(), true))
	m.SimulateHistory(1, 48*time.Hour)
	played, err := m.History.Games(t.Context(), history.GameQuery{Limit: 1})
	m.Check(err)
	o := m.Approved(0)
	game := o.Game("main")
	_, err = game.Publish(t.Context())
	m.Check(err)
	home, err := game.Client.Get(t.Context(), "/")
	m.Check(err)
	return &site{Master: m, examples: strings.NewReplacer(
		"stats/servers/{id}", "stats/servers/"+string(played.Games[0].Server),
		"games/{id}", "games/"+string(played.Games[0].ID),
		"servers/{id}", "servers/"+string(game.ID()), "{id}", string(o.ID),
		"/static/{hash}/{name}", string(regexp.MustCompile(`/static/[^"]+`).Find(home.Body)))}
}

// caller returns a function that sends a row's request, with no credentials, from an address of its own.
func (s *site) caller(row routeRow, scheme string) func() client.Answer {
	s.callers++
	s.From = netip.AddrFrom4([4]byte{8, 8, byte(s.callers >> 8), byte(s.callers)})
	c := s.Client(protocol.SecretKey{})
	c.Master.URL = scheme + "://master.test"
	return func() client.Answer {
		r, err := c.Request(s.T.Context(), row.method, s.examples.Replace(row.path), nil)
		s.Check(err)
		answer, err := c.Do(r)
		s.Check(err)
		return answer
	}
}

// observe returns a row as the master behaves.
func (s *site) observe(row routeRow) routeRow {
	seen := routeRow{method: row.method, path: row.path, needs: "nothing", https: "no", edge: "no", limit: "none"}
	var owner routes.Path
	for _, f := range routes.All() {
		for _, p := range f.Paths {
			if p.Matches(s.examples.Replace(row.path)) && (seen.function == "" || routes.Precedence(p, owner) < 0) {
				seen.function, owner = f.Name, p
			}
		}
	}
	send := s.caller(row, "https")
	answer := send()
	switch {
	case answer.Status == http.StatusNotFound || answer.Status == http.StatusMethodNotAllowed || answer.Status >= 500:
		seen.needs = fmt.Sprint("is answered ", answer.Status)
	case answer.Status >= 400:
		seen.needs = cmp.Or(strings.TrimPrefix(row.needs, "nothing"), "something")
	}
	plain := s.caller(row, "http")()
	if plain.Status == http.StatusForbidden && strings.Contains(string(plain.Body), "HTTPS") {
		seen.https = "yes"
	}
	age := regexp.MustCompile(`public, max-age=(\d+)`).FindStringSubmatch(answer.Header.Get("Cache-Control"))
	if age != nil && owner.Cache != nil {
		seen.edge = age[1] + " s"
	}
	for allowed := 1; allowed <= 1300; allowed++ {
		if send().Status == http.StatusTooManyRequests {
			seen.limit = fmt.Sprint(allowed)
			break
		}
	}
	return seen
}

func TestDocsSayWhatEachRouteDoes(t *testing.T) {
	s := newSite(t)
	for _, row := range documentedRoutes(t) {
		if seen := s.observe(row); seen != row {
			t.Errorf("docs/routes.md has %v, but the master does %v", row, seen)
		}
	}
}
