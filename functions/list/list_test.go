package list

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/api"
)

type world struct {
	*mastertest.Master
	player *client.Client
}

func newWorld(t *testing.T, settings ...string) world {
	m := mastertest.New(t, append([]string{"PROBE=false", "PUBLISH_RATE=100000", "LIST_RATE=100000"}, settings...)...)
	m.Serve(routes.Publish, publish.New)
	m.Serve(routes.List, New)
	return world{m, m.Client(protocol.SecretKey{})}
}

// ask sends a request with headers given as name, value, name, value.
func (w world) ask(method, target string, headers ...string) client.Answer {
	w.T.Helper()
	r, err := w.player.Request(w.T.Context(), method, target, nil)
	w.Check(err)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	answer, err := w.player.Do(r)
	w.Check(err)
	return answer
}

func (w world) get(target string, headers ...string) client.Answer {
	w.T.Helper()
	return w.ask(http.MethodGet, target, headers...)
}

func (w world) start(game *gamesim.Game, edit func(*protocol.Listing)) {
	w.T.Helper()
	game.Change(edit)
	_, err := game.Publish(w.T.Context())
	w.Check(err)
}

func TestTheListIsFilteredAndSorted(t *testing.T) {
	w := newWorld(t)
	o := w.Approved(0)
	w.start(o.Game("a"), func(l *protocol.Listing) {
		l.Name, l.Players, l.Flags = "Player's <game>", 16, protocol.FlagOpen
	})
	w.start(o.Game("b"), func(l *protocol.Listing) { l.Name, l.Players, l.NetworkVersion = "Quiet", 1, 38 })
	busy := o.Game("c")
	busy.Region = "US East"
	w.start(busy, func(l *protocol.Listing) { l.Name, l.Players, l.Map = "Busy", 9, "Sidewinder" })

	for query, want := range map[string]string{
		"": "Busy,Quiet,Player's <game>", "q=&dedicated=&future=1": "Busy,Quiet,Player's <game>",
		"dedicated=0":                    "Player's <game>",
		"dedicated=1&network_version=39": "Busy", "network_version=0": "", "region=us-east": "Busy", "q=WINDER": "Busy",
		"q=ctf&network_version=38": "Quiet",
	} {
		values, _ := url.ParseQuery(query)
		list, _, err := w.player.List(t.Context(), values)
		var names []string
		for _, entry := range list.Servers {
			names = append(names, entry.Name)
		}
		if got := strings.Join(names, ","); err != nil || got != want {
			t.Errorf("?%s lists %q, %v; want %q", query, got, err, want)
		}
	}
	for _, query := range []string{
		"network_version=x", "network_version=65536", "dedicated=2", "region=a.b", "q=" + strings.Repeat("a", 33),
	} {
		field, _, _ := strings.Cut(query, "=")
		if refusal, _ := errors.AsType[*protocol.Error](w.get("/v1/servers?" + query).Err()); refusal == nil ||
			refusal.Field != field {
			t.Errorf("?%s: %+v", query, refusal)
		}
	}
	for target, text := range map[string]string{
		"/v1/servers?q=none": `"servers":[]`, "/v1/servers?q=player": `<game>","map"`, "/v1/servers": `"region":""`,
	} {
		if body := w.get(target).Body; !bytes.Contains(body, []byte(text)) {
			t.Errorf("%s lacks %s: %s", target, text, body)
		}
	}
}

func TestOneBodyIsServedForAsLongAsItsSnapshot(t *testing.T) {
	w := newWorld(t)
	first := w.get("/v1/servers")
	etag := first.Header.Get("ETag")
	if etag != protocol.ETag(first.Body) || first.Header.Get("Signature-Time") != "1760900000" ||
		first.Header.Get("Cache-Control") != "public, max-age=5" {
		t.Errorf("headers: %v", first.Header)
	}
	w.Clock.Advance(4 * time.Second)
	for _, tags := range []string{etag, `"other", W/` + etag} {
		if again := w.get("/v1/servers", "If-None-Match", tags); again.Status != http.StatusNotModified ||
			len(again.Body) > 0 {
			t.Errorf("If-None-Match: %s got %d", tags, again.Status)
		}
	}
	packed := w.get("/v1/servers", "Accept-Encoding", "gzip")
	reader, err := gzip.NewReader(bytes.NewReader(packed.Body))
	w.Check(err)
	packed.Body, err = io.ReadAll(reader)
	w.Check(errors.Join(err, w.player.Verify(packed)))
	if packed.Header.Get("ETag") != etag || packed.Header.Get("Vary") != "Accept-Encoding" {
		t.Errorf("gzipped headers: %v", packed.Header)
	}
	w.Clock.Advance(time.Second)
	if later := w.get("/v1/servers", "If-None-Match", etag); later.Status != http.StatusOK {
		t.Errorf("after 5 s: %d", later.Status)
	}
}

func TestEveryAnswerMayBeReadByAnyPage(t *testing.T) {
	w := newWorld(t)
	for request, status := range map[string]int{
		"GET /v1/servers": 200, "HEAD /v1/servers": 200, "OPTIONS /v1/servers": 204, "GET /v1/servers?dedicated=x": 400,
		"POST /v1/servers": 404,
		"GET /v1/nothing":  404, "GET /v1//servers": 404, "GET /v1/servers/": 404, "GET /v1/x/../servers": 404,
		"GET /v1/publishers/p_none": 404,
		"POST /v1/applications":     410, "GET /v1/applications/challenge": 410, "GET /v1/applications/": 410,
	} {
		method, target, _ := strings.Cut(request, " ")
		answer := w.ask(method, target)
		if answer.Status != status || answer.Header.Get("Access-Control-Allow-Origin") != "*" ||
			!strings.Contains(answer.Header.Get("Access-Control-Expose-Headers"), "Signature-Key") {
			t.Errorf("%s: %d, %v", request, answer.Status, answer.Header)
		}
		if status >= 400 && (protocol.CodeOf(answer.Err()).Status() != status ||
			answer.Header.Get("Cache-Control") != "no-store") {
			t.Errorf("%s: %v, %v", request, answer.Err(), answer.Header)
		}
	}
}

func TestARequestBetweenRebuildsIsOneSmallRead(t *testing.T) {
	w := newWorld(t)
	w.start(w.Approved(0).Game("main"), func(*protocol.Listing) {})
	reads := func(after time.Duration) (kinds []string) {
		w.Clock.Advance(after)
		w.Spy.Drain()
		w.Check(w.get(fmt.Sprint("/v1/servers?q=", after)).Err())
		for _, call := range w.Spy.Drain() {
			if !call.Touches(store.Metric) { // once a minute
				kinds = append(kinds, call.Keys[0].Kind.Name)
			}
		}
		return kinds
	}
	for _, c := range []struct {
		after time.Duration
		want  string
	}{
		{0, "[stamp stamp namerules server publisher]"}, {time.Second, "[stamp]"}, {4 * time.Second, "[stamp stamp server]"},
		{55 * time.Second, "[stamp stamp namerules server publisher]"},
	} {
		if got := fmt.Sprint(reads(c.after)); got != c.want {
			t.Errorf("%s later it reads %s, want %s", c.after, got, c.want)
		}
	}
}

func TestConcurrentRequestsShareARebuild(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.Spy.Intercept(func(_ context.Context, _ storetest.Call, proceed func() error) error {
			time.Sleep(time.Second)
			return proceed()
		})
		var players sync.WaitGroup
		for range 20 {
			players.Go(func() { w.get("/v1/servers") })
		}
		players.Wait()
		if calls := w.Spy.Drain(); len(calls) != 23 {
			t.Errorf("20 requests made %d calls, want their stamps, the standing stamp, the rules' revision and one range",
				len(calls))
		}
	})
}

func TestAFloodOfSearchesKeepsTheCacheSmallAndTheCommonBodyInIt(t *testing.T) {
	var b bodies
	snapshot, signings := new(list.Snapshot), 0
	for i := range 1000 {
		for range 2 {
			_, _ = b.get(snapshot, list.Filter{}, func() (*api.Signed, error) { signings++; return new(api.Signed), nil })
		}
		_, _ = b.get(snapshot, list.Filter{Search: fmt.Sprint(i)},
			func() (*api.Signed, error) { return new(api.Signed), nil })
	}
	if len(b.byFilter) > maxBodies || signings != 1 {
		t.Errorf("%d bodies are kept, and the common one was signed %d times", len(b.byFilter), signings)
	}
}

func TestTheLargestListFitsTheGame(t *testing.T) {
	w := newWorld(t, "SERVE_ADDRESSES=true", "NAME="+strings.Repeat(`"`, 64))
	o, worst := w.Approved(1000), strings.Repeat(`"`, 32)
	_, err := w.Registry.Rename(t.Context(), mastertest.Admin, o.ID, worst)
	w.Check(err)
	var last *gamesim.Game
	for i := range protocol.MaxListEntries + 1 {
		last = o.Game(protocol.Instance(fmt.Sprint(i)))
		last.Change(func(l *protocol.Listing) {
			l.Flags, l.Name, l.Map, l.Gametype = protocol.FlagPassword, worst, worst, worst[:24]
			l.MaxPlayers, l.Players = 255, 255-uint8(i/protocol.MaxListEntries)
		})
		p := last.Next()
		p.Variant, p.Build, p.Region = worst, worst, strings.Repeat("r", 16)
		p.Address = netip.MustParseAddrPort("[2606:4700:1111:2222:3333:4444:5555:6666]:65535")
		_, err := last.Client.Publish(t.Context(), p)
		w.Check(err)
	}
	answer := w.get("/v1/servers") // the client reads no more than the game's 1 MiB
	tokens := 0
	for decoder := json.NewDecoder(bytes.NewReader(answer.Body)); ; tokens++ {
		if _, err := decoder.Token(); err != nil {
			break
		}
	}
	list, err := client.Decode[protocol.List](answer)
	t.Logf("%d bytes, %d tokens", len(answer.Body), tokens)
	if err != nil || len(list.Servers) != protocol.MaxListEntries || tokens > 65536 {
		t.Errorf("%d entries: %v", len(list.Servers), err)
	}
	if bytes.Contains(answer.Body, []byte(last.ID())) || w.get("/v1/servers/"+string(last.ID())).Err() != nil {
		t.Error("the server past the cut must be found by its id alone")
	}
}

func TestThePublicRoutesShareOneLimit(t *testing.T) {
	w := newWorld(t, "LIST_RATE=3")
	card := "/v1/publishers/" + string(w.Approved(0).ID)
	for _, target := range []string{"/v1/servers?q=a", card, "/metrics", "/healthz", "/v1/master"} {
		w.Check(w.get(target).Err())
	}
	for _, target := range []string{"/v1/servers?region=eu", "/v1/servers/0000000000000000", card, "/metrics"} {
		if answer := w.get(target); answer.Status != http.StatusTooManyRequests ||
			answer.Header.Get("Retry-After") != "40" {
			t.Errorf("%s: %d, %v", target, answer.Status, answer.Header)
		}
	}
}

func TestPollingOnesOwnServersLeavesTheGameItsList(t *testing.T) {
	w := newWorld(t, "LIST_RATE=1")
	own := "/v1/servers?publisher=" + string(w.Approved(0).ID)
	w.Check(w.get(own).Err())
	w.Want(protocol.CodeRateLimited, w.get(own).Err())
	w.Check(w.get("/v1/servers?network_version=39").Err())
}

func TestAFailingStoreIsNeverAnEmptyList(t *testing.T) {
	w := newWorld(t)
	w.start(w.Approved(0).Game("main"), func(*protocol.Listing) {})
	for _, kind := range []store.Kind{store.ChangeCount, store.Server, store.Publisher} {
		w.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
			if call.Touches(kind) || call.Touches(store.Pulse) {
				return storetest.ErrInjected
			}
			return proceed()
		})
		w.Want(protocol.CodeInternal, w.get("/v1/servers").Err())
	}
	if status := w.get("/healthz").Status; status != http.StatusServiceUnavailable {
		t.Errorf("/healthz is %d", status)
	}
}

func TestHealthGivesTheAgeOfEachPulse(t *testing.T) {
	w := newWorld(t, "PROBE=true")
	w.Check(health.Beat(t.Context(), w.Store, w.Now(), health.Prober, 30*time.Second, ""))
	w.Clock.Advance(100 * time.Second)
	answer := w.get("/healthz")
	for _, text := range []string{
		`"ok":true,"version":"dev"`, `{"name":"prober","age":100,"stale":true}`,
		`{"name":"upkeep","age":null,"stale":true}`,
	} {
		if answer.Status != http.StatusOK || !bytes.Contains(answer.Body, []byte(text)) {
			t.Errorf("/healthz is %d, and must have %s: %s", answer.Status, text, answer.Body)
		}
	}
}

func TestMetricsGatherEveryProcessesCounts(t *testing.T) {
	w := newWorld(t)
	game := w.Approved(0).Game("main")
	for range 3 {
		w.start(game, func(*protocol.Listing) {})
		w.Clock.Advance(30 * time.Second)
	}
	text := string(w.get("/metrics").Body)
	for _, line := range []string{
		`master_servers{reachable="false"} 1`, `master_publishers{status="approved"} 1`,
		`master_publishes_total{result="ok"} 3`,
		`master_probes_total{result="ok"} 0`, `master_list_requests_total 0`, `master_peer_requests_total 0`,
		`master_build_info{version="dev",protocol="1"} 1`,
	} {
		if !strings.Contains(text, "\n"+line+"\n") {
			t.Errorf("/metrics lacks %s:\n%s", line, text)
		}
	}
	w.Spy.Drain()
	if w.get("/metrics"); len(w.Spy.Drain()) > 0 {
		t.Error("/metrics was read again within 5 s")
	}
}
