package e2e

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/tests/blackbox"
)

// node is a master behind a port that is known before it starts, and outlasts its restarts.
type node struct {
	*blackbox.Master
	front   *httptest.Server
	target  atomic.Pointer[url.URL]
	process *blackbox.Process
}

func (n *node) serve() {
	n.process = n.Serve()
	target, err := url.Parse(n.URL)
	if err != nil {
		n.T.Fatal(err)
	}
	n.target.Store(target)
}

// mesh starts a master on each back end, all with the same list of peers.
func mesh(t *testing.T, backends ...blackbox.Backend) []*node {
	var nodes []*node
	var lines []string
	for _, backend := range backends {
		n := &node{Master: blackbox.New(t, backend, "PEERS_INTERVAL=1s", "PUBLISH_MIN_INTERVAL=0s")}
		n.target.Store(new(url.URL))
		n.front = httptest.NewServer(&httputil.ReverseProxy{
			Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(n.target.Load()) },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		})
		t.Cleanup(n.front.Close)
		nodes, lines = append(nodes, n), append(lines, n.front.URL+" "+n.Key.Public().String())
	}
	for _, n := range nodes {
		n.Set("PEERS=" + strings.Join(lines, ","))
		n.serve()
	}
	return nodes
}

// standing returns a key's publisher as the key is told of it, or the code of the refusal.
func standing(m *blackbox.Master, key protocol.SecretKey) (protocol.MePublisher, protocol.Code) {
	me, err := m.Client(key).Me(m.T.Context())
	if err != nil || me.Publisher == nil {
		return protocol.MePublisher{Status: me.Status}, protocol.CodeOf(err)
	}
	return *me.Publisher, ""
}

func everywhere(t *testing.T, nodes []*node, key protocol.SecretKey, what string, holds func(protocol.MePublisher, protocol.Code) bool) {
	t.Helper()
	for _, n := range nodes {
		blackbox.Eventually(t, what, func() bool { return holds(standing(n.Master, key)) })
	}
}

func is(status protocol.Status) func(protocol.MePublisher, protocol.Code) bool {
	return func(p protocol.MePublisher, _ protocol.Code) bool { return p.Status == status }
}

func TestThreeMastersShareEveryDecision(t *testing.T) {
	t.Parallel()
	nodes := mesh(t, blackbox.SQLite, blackbox.DynamoDB, blackbox.SQLite)
	a, b, c := nodes[0], nodes[1], nodes[2]

	key := protocol.GenerateKey()
	overtaken := c.Apply(key)
	id := a.Approve(a.Apply(key), "--quota", "9")
	everywhere(t, nodes, key, "the approval arrives", is(protocol.Approved))
	game := blackbox.Game(t, c.Client(key), "main")
	if _, err := game.Publish(t.Context()); err != nil {
		t.Fatal(err)
	}
	blackbox.AwaitListed(t, game)
	blackbox.Eventually(t, "the overtaken application is closed", func() bool { return !strings.Contains(c.Must("list-applications"), overtaken) })

	second := protocol.GenerateKey()
	b.Must("add-key", id, second.Public().String())
	everywhere(t, nodes, second, "the new key arrives", is(protocol.Approved))

	c.Must("quota", id, "3")
	a.Must("rename", id, "Gulch Club")
	everywhere(t, nodes, key, "the quota and the name arrive", func(p protocol.MePublisher, _ protocol.Code) bool { return p.Quota == 3 && p.Name == "Gulch Club" })

	b.Must("suspend", id)
	everywhere(t, nodes, key, "the suspension arrives", is(protocol.Suspended))
	blackbox.Eventually(t, "the server is unlisted", func() bool { return len(blackbox.Listed(t, game.Client)) == 0 })
	if refused := a.Run("resume", id); !strings.Contains(refused.Stderr, "stays suspended") {
		t.Errorf("another master's resume gave %+v", refused)
	}
	a.Must("quota", id, "2") // a later word of a's, which must not lift it either
	everywhere(t, nodes, key, "it stays suspended", func(p protocol.MePublisher, _ protocol.Code) bool {
		return p.Quota == 2 && p.Status == protocol.Suspended
	})
	b.Must("resume", id)
	everywhere(t, nodes, key, "its lifting arrives", is(protocol.Approved))

	c.Must("revoke", string(second.Public().ID()))
	everywhere(t, nodes, second, "the key's revocation arrives", func(_ protocol.MePublisher, code protocol.Code) bool { return code == protocol.CodeKeyRevoked })
	b.Must("revoke", id)
	everywhere(t, nodes, key, "the revocation arrives", is(protocol.Revoked))

	// With its peers stopped, only the change of trust can make the difference.
	other, otherKey := b.Publisher()
	everywhere(t, nodes, otherKey, other+" arrives", is(protocol.Approved))
	for _, n := range nodes {
		n.process.Stop()
	}
	c.Set("PEERS_TRUST=" + string(a.Key.Public().ID()))
	c.serve()
	if p, _ := standing(c.Master, key); p.Status != protocol.Approved {
		t.Errorf("with its revoker not trusted, the publisher is %q", p.Status)
	}
	if _, code := standing(c.Master, otherKey); code != protocol.CodeUnknownKey {
		t.Errorf("with its approver not trusted, a key gets %q", code)
	}

	var statuses []peers.Status
	blackbox.Eventually(t, "the stopped peer is failing", func() bool {
		if err := json.Unmarshal([]byte(c.Must("peers", "--json")), &statuses); err != nil {
			t.Fatal(err)
		}
		return statuses[0].FailingSince != 0
	})
	table := regexp.MustCompile(`(?s) yes +failing +20\d\d-.* no +not fetched .*last error: the answer is HTTP 502`)
	if shown := c.Must("peers"); len(statuses) != 2 || !table.MatchString(shown) {
		t.Errorf("peers printed:\n%s", shown)
	}
}
