package peersync_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/peersync"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/routes"
)

// withPeer returns a master that serves the route, and a client with its peer's key.
func withPeer(t testing.TB, settings ...string) (*mastertest.Master, *client.Client) {
	key := protocol.GenerateKey()
	m := mastertest.New(t, append(settings, "PEERS=https://peer.test "+key.Public().String())...)
	m.Serve(routes.PeerSync, peersync.New)
	return m, m.Client(key)
}

func fetch(m *mastertest.Master, c *client.Client, query string) (client.Answer, []protocol.SharedPublisher) {
	m.T.Helper()
	answer, err := c.Signed(m.T.Context(), http.MethodGet, "/v1/publishers"+query, nil)
	m.Check(err)
	m.Check(c.Verify(answer))
	body, err := client.Decode[protocol.SharedPublishers](answer)
	m.Check(err)
	return answer, body.Publishers
}

func TestTheAnswerIsSignedAndHasTheProtocolsFieldsAndNoContactOrReason(t *testing.T) {
	m, peer := withPeer(t, "PUBLIC_URL=https://master.test/halo", "PEERS_TRUST=none")
	if answer, _ := fetch(m, peer, ""); !strings.HasSuffix(string(answer.Body), `"publishers":[]}`) {
		t.Errorf("an empty master answered %s", answer.Body)
	}
	key := protocol.GenerateKey()
	verdict, err := m.Applications.Approve(t.Context(), mastertest.Admin,
		m.Apply(key, registry.Contact{DiscordID: "4242", DiscordName: "sam"}).ID, 6)
	m.Check(err)
	_, err = m.Registry.Suspend(t.Context(), mastertest.Admin, verdict.Application.Publisher, "Sam cheats", 0)
	m.Check(err)

	answer, _ := fetch(m, peer, "?since=0")
	want := fmt.Sprintf(`{"protocol":1,"master":{"name":"OpenCE Master","key_id":"%[1]s","time":1760900000},"publishers":[`+
		`{"id":"%[2]s","name":"Servers of %[3]s","status":"suspended","since":1760900000,"updated":1760900001,"origin":"%[1]s","quota":6,`+
		`"keys":[{"key_id":"%[3]s","public_key":"%[4]s","status":"active","updated":1760900000}]}]}`,
		m.Key.ID(), verdict.Application.Publisher, key.Public().ID(), key.Public())
	if string(answer.Body) != want || answer.Header.Get("Cache-Control") != "no-store" ||
		answer.Header.Get("Signature-Time") != "1760900000" {
		t.Errorf("got  %s\nwant %s\n%v", answer.Body, want, answer.Header)
	}
}

func TestSinceIsExclusiveUntilAnImportBringsInOlderWords(t *testing.T) {
	m, peer := withPeer(t)
	m.Approved(0)
	m.Clock.Advance(10 * time.Second)
	m.Approved(0)
	for since, want := range map[int64]int{-5: 2, 1760899999: 2, 1760900000: 1, 1760900009: 1, 1760900010: 0, 1 << 62: 0} {
		if _, got := fetch(m, peer, fmt.Sprint("?since=", since)); len(got) != want {
			t.Errorf("since %d: %d records, want %d", since, len(got), want)
		}
	}
	m.Check(m.Registry.ShareAllAgain(t.Context()))
	for since, want := range map[int64]int{1760900010: 2, 1760900011: 0} {
		if _, got := fetch(m, peer, fmt.Sprint("?since=", since)); len(got) != want {
			t.Errorf("after an import, since %d: %d records, want %d", since, len(got), want)
		}
	}
}

func TestARequestIsCheckedForTLSHeaderClockPeerSignatureAndNonceInThatOrder(t *testing.T) {
	m, peer := withPeer(t)
	send := func(c *client.Client, r *http.Request) error {
		answer, err := c.Do(r)
		m.Check(err)
		return answer.Err()
	}
	// Each request also has every fault that is checked later.
	request := func(url string, signer protocol.SecretKey, skew int64, audience protocol.KeyID) *http.Request {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/v1/publishers?since=soon", http.NoBody)
		m.Check(err)
		signed := protocol.Request{Master: audience, Method: http.MethodGet, Path: "/v1/publishers"}
		r.Header.Set("Authorization", signed.Sign(signer, m.Now().Unix()+skew, protocol.Nonce{}).String())
		return r
	}
	const url, other = "https://master.test", protocol.KeyID("0123456789abcdef")
	publisher := m.Approved(0).Key
	unsigned := request(url, publisher, 301, other)
	unsigned.Header.Del("Authorization")

	m.Want(protocol.CodeTLSRequired, send(peer, request("http://master.test", publisher, 301, other)))
	m.Want(protocol.CodeBadSignature, send(peer, unsigned))
	m.Want(protocol.CodeClock, send(peer, request(url, publisher, 301, other)))
	m.Want(protocol.CodeNotAPeer, send(peer, request(url, publisher, 300, other)))
	m.Want(protocol.CodeBadSignature, send(peer, request(url, peer.Key, 0, other)))
	m.Want(protocol.CodeSchema, send(peer, request(url, peer.Key, 0, m.Key.ID())))
	m.Want(protocol.CodeReplay, send(peer, request(url, peer.Key, 0, m.Key.ID())))
}

func TestTheJobFetchesUnderAPeersPathSkipsItsOwnLineAndTellsOurPublisher(t *testing.T) {
	a, b := mastertest.New(t), mastertest.New(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.Router.ServeHTTP(w, r)
	}))
	defer server.Close()
	lines := fmt.Sprintf("PEERS=%[1]s/halo %[2]s, %[1]s/own %[3]s", server.URL, a.Key, b.Key)
	a = a.Twin(lines, "PUBLIC_URL="+server.URL+"/halo")
	b = b.Twin(lines, "DISCORD_GUILD=1")
	a.Serve(routes.PeerSync, peersync.New)

	o := b.Approved(0)
	shared, err := b.Registry.Share(t.Context(), 0)
	b.Check(err)
	_, err = a.Registry.Merge(t.Context(), b.Key.ID(), b.Now().Unix(), shared)
	a.Check(err)
	_, err = a.Registry.Suspend(t.Context(), mastertest.Admin, o.ID, "", 0)
	a.Check(err)

	b.Check(b.Serve(routes.PeerSync, peersync.New).Job(t.Context()))
	p, err := b.Registry.Publisher(t.Context(), o.ID)
	b.Check(err)
	b.Want(protocol.CodePublisherSuspended, b.Registry.MayPublish(p, o.Key.Public()))
	statuses, err := peers.Statuses(t.Context(), b.Store, b.Settings, b.Key.ID())
	if b.Check(err); len(statuses) != 1 || statuses[0].State() != "ok" {
		t.Errorf("the statuses are %+v", statuses)
	}
	notices, err := outbox.Waiting(t.Context(), b.Store, 0)
	if b.Check(err); notices[len(notices)-1].Value.Event != outbox.Suspended {
		t.Errorf("the last notice is %+v", notices[len(notices)-1].Value)
	}
}

// grow gives m more publishers of its own, each with so many keys.
func grow(m *mastertest.Master, publishers, keys int) {
	word := []registry.Word{{Source: m.Key.ID(), Status: protocol.Approved, Quota: 4, Updated: m.Now().Unix()}}
	active := []registry.Word{{Source: m.Key.ID(), Status: protocol.Active, Updated: m.Now().Unix()}}
	r := m.Registry.On(m.Memory)
	for range publishers {
		p := registry.Publisher{ID: protocol.NewPublisherID(), Origin: m.Key.ID(), Since: m.Now().Unix(), Words: word}
		p.Name = "Servers of the " + string(p.ID[1:])
		for range keys {
			var key protocol.PublicKey // random bytes pack as a real key does
			first, second := protocol.NewNonce(), protocol.NewNonce()
			copy(key[:], append(first[:], second[:]...))
			p.Keys = append(p.Keys, registry.Key{PublicKey: key, Words: active})
		}
		_, err := r.ImportPublisher(m.T.Context(), registry.Imported{Publisher: p})
		m.Check(err)
	}
}

func TestAnAnswerFitsLambdaOrIsRefusedByCause(t *testing.T) {
	const lambdaBody = 4_694_016 // what fits 6 MiB in base64, beside the headers
	m, peer := withPeer(t)
	peer.MaxBytes = 2 * peers.MaxAnswerBytes
	ask := func(encoding string) client.Answer {
		r, err := peer.SignedRequest(t.Context(), http.MethodGet, "/v1/publishers", nil)
		m.Check(err)
		r.Header.Set("Accept-Encoding", encoding)
		answer, err := peer.Do(r)
		if m.Check(err); len(answer.Body) > lambdaBody {
			t.Errorf("an answer in %s has %d bytes", encoding, len(answer.Body))
		}
		t.Logf("%s: HTTP %d, %d bytes", encoding, answer.Status, len(answer.Body))
		return answer
	}
	grow(m, 10_000, 1)
	var body struct{ Publishers []struct{} }
	if m.Check(json.Unmarshal(ask("identity").Body, &body)); len(body.Publishers) != 10_000 {
		t.Errorf("the answer has %d publishers", len(body.Publishers))
	}
	grow(m, 6000, protocol.MaxActiveKeys) // to just under the limit, with what packs worst
	m.Want(protocol.CodeUnavailable, ask("identity").Err())
	m.Check(ask("gzip").Err())
	grow(m, 500, protocol.MaxActiveKeys)
	m.Want(protocol.CodeUnavailable, ask("gzip").Err())
}

func BenchmarkShare(b *testing.B) {
	for _, publishers := range []int{2500, 10_000} {
		b.Run(fmt.Sprint(publishers), func(b *testing.B) {
			m, peer := withPeer(b)
			peer.MaxBytes = peers.MaxAnswerBytes
			grow(m, publishers, 1)
			for b.Loop() {
				m.Clock.Advance(time.Second)
				answer, err := peer.Signed(b.Context(), http.MethodGet, "/v1/publishers", nil)
				m.Check(err)
				m.Check(answer.Err())
			}
		})
	}
}
