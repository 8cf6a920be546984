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

// peerMaster is a master behind a proxy, so that its URL is known before it starts and survives a restart.
type peerMaster struct {
	*blackbox.Master
	proxy   *httptest.Server
	target  atomic.Pointer[url.URL]
	process *blackbox.Process
}

func (n *peerMaster) serve() {
	n.process = n.Serve()
	target, err := url.Parse(n.URL)
	if err != nil {
		n.T.Fatal(err)
	}
	n.target.Store(target)
}

// startPeers starts a master on each back end, all with the same list of peers.
func startPeers(t *testing.T, backends ...blackbox.Backend) []*peerMaster {
	var masters []*peerMaster
	var lines []string
	for _, backend := range backends {
		n := &peerMaster{Master: blackbox.New(t, backend, "PEERS_INTERVAL=1s", "PUBLISH_MIN_INTERVAL=0s")}
		n.target.Store(new(url.URL))
		n.proxy = httptest.NewServer(&httputil.ReverseProxy{
			Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(n.target.Load()) },
			ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		})
		t.Cleanup(n.proxy.Close)
		masters, lines = append(masters, n), append(lines, n.proxy.URL+" "+n.Key.Public().String())
	}
	for _, n := range masters {
		n.Set("PEERS=" + strings.Join(lines, ","))
		n.serve()
	}
	return masters
}

// askStanding returns a key's publisher as the key is told of it, or the code of the refusal.
func askStanding(m *blackbox.Master, key protocol.SecretKey) (protocol.MePublisher, protocol.Code) {
	me, err := m.Client(key).Me(m.T.Context())
	if err != nil || me.Publisher == nil {
		return protocol.MePublisher{Status: me.Status}, protocol.CodeOf(err)
	}
	return *me.Publisher, ""
}

func awaitOnAll(t *testing.T, masters []*peerMaster, key protocol.SecretKey, what string,
	holds func(protocol.MePublisher, protocol.Code) bool) {
	t.Helper()
	for _, n := range masters {
		blackbox.Eventually(t, what, func() bool { return holds(askStanding(n.Master, key)) })
	}
}

func hasStatus(status protocol.Status) func(protocol.MePublisher, protocol.Code) bool {
	return func(p protocol.MePublisher, _ protocol.Code) bool { return p.Status == status }
}

func TestThreeMastersShareEveryDecision(t *testing.T) {
	t.Parallel()
	masters := startPeers(t, blackbox.SQLite, blackbox.DynamoDB, blackbox.SQLite)
	a, b, c := masters[0], masters[1], masters[2]

	key := protocol.GenerateKey()
	duplicate := c.Apply(key)
	id := a.Approve(a.Apply(key), "--quota", "9")
	awaitOnAll(t, masters, key, "the approval arrives", hasStatus(protocol.Approved))
	game := blackbox.Game(t, c.Client(key), "main")
	if _, err := game.Publish(t.Context()); err != nil {
		t.Fatal(err)
	}
	blackbox.AwaitListed(t, game)
	blackbox.Eventually(t, "the duplicate application is closed", func() bool {
		return !strings.Contains(c.Must("list-applications"), duplicate)
	})

	second := protocol.GenerateKey()
	b.Must("add-key", id, second.Public().String())
	awaitOnAll(t, masters, second, "the new key arrives", hasStatus(protocol.Approved))

	c.Must("quota", id, "3")
	a.Must("rename", id, "Gulch Club")
	awaitOnAll(t, masters, key, "the quota and the name arrive", func(p protocol.MePublisher, _ protocol.Code) bool {
		return p.Quota == 3 && p.Name == "Gulch Club"
	})

	b.Must("suspend", id)
	awaitOnAll(t, masters, key, "the suspension arrives", hasStatus(protocol.Suspended))
	blackbox.Eventually(t, "the server is unlisted", func() bool { return len(blackbox.Listed(t, game.Client)) == 0 })
	if resumed := a.Run("resume", id); !strings.Contains(resumed.Stderr, "stays suspended") {
		t.Errorf("another master's resume gave %+v", resumed)
	}
	a.Must("quota", id, "2") // a later word of a's, which must not lift it either
	awaitOnAll(t, masters, key, "it stays suspended", func(p protocol.MePublisher, _ protocol.Code) bool {
		return p.Quota == 2 && p.Status == protocol.Suspended
	})
	b.Must("resume", id)
	awaitOnAll(t, masters, key, "its lifting arrives", hasStatus(protocol.Approved))

	c.Must("revoke", string(second.Public().ID()))
	awaitOnAll(t, masters, second, "the key's revocation arrives", func(_ protocol.MePublisher, code protocol.Code) bool {
		return code == protocol.CodeKeyRevoked
	})
	b.Must("revoke", id)
	awaitOnAll(t, masters, key, "the revocation arrives", hasStatus(protocol.Revoked))

	// With its peers stopped, only the change of trust can make the difference.
	other, otherKey := b.Publisher()
	awaitOnAll(t, masters, otherKey, other+" arrives", hasStatus(protocol.Approved))
	for _, n := range masters {
		n.process.Stop()
	}
	c.Set("PEERS_TRUST=" + string(a.Key.Public().ID()))
	c.serve()
	if p, _ := askStanding(c.Master, key); p.Status != protocol.Approved {
		t.Errorf("with its revoker not trusted, the publisher is %q", p.Status)
	}
	if _, code := askStanding(c.Master, otherKey); code != protocol.CodeUnknownKey {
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
