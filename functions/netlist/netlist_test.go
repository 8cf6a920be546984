package netlist_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	function "github.com/opence-serverless/master/functions/netlist"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/netlist/netlisttest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/lambda"
)

type rig struct {
	*mastertest.Master
	sources *netlisttest.Sources
	job     func(context.Context) error
}

func newRig(t *testing.T, settings ...string) rig {
	sources := netlisttest.New(t)
	m := mastertest.New(t, append(sources.Settings(), settings...)...)
	return rig{m, sources, m.Serve(routes.Netlist, function.New).Job}
}

func (r rig) runAfter(d time.Duration) {
	r.T.Helper()
	r.Clock.Advance(d)
	r.Check(r.job(r.T.Context()))
}

// get asks over plain HTTP, from beyond loopback.
func (r rig) get(headers ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, "http://master.test/v1/netlist", nil)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	w := httptest.NewRecorder()
	r.Router.ServeHTTP(w, request)
	return w
}

func (r rig) fetch() protocol.Netlist {
	r.T.Helper()
	list, err := r.Client(protocol.SecretKey{}).Netlist(r.T.Context())
	r.Check(err)
	return list
}

func (r rig) wantUnavailable() {
	r.T.Helper()
	w := r.get()
	if h := w.Header(); w.Code != 503 || !strings.Contains(w.Body.String(), `"code":"netlist_unavailable"`) ||
		h.Get("Retry-After") != "300" || h.Get("Cache-Control") != "public, max-age=30" {
		r.T.Errorf("got %d %v %s", w.Code, h, w.Body)
	}
}

func TestTheNetlistIsServedWithTheListsHeaders(t *testing.T) {
	r := newRig(t)
	r.wantUnavailable()
	r.runAfter(0)
	built := r.Now().Unix()
	r.runAfter(time.Hour)
	list, w := r.fetch(), r.get()
	if netlisttest.Format(list) != netlisttest.Listed || list.Built != built || !bytes.Equal(w.Body.Bytes(), list.Bytes()) {
		t.Errorf("got %v", list)
	}
	for name, want := range map[string]string{
		"Content-Type": "application/octet-stream", "Cache-Control": "public, max-age=300",
		"Access-Control-Allow-Origin": "*",
		"Signature-Key":               string(r.Key.ID()), "Signature-Time": strconv.FormatInt(built, 10),
		"ETag": protocol.ETag(list.Bytes()),
	} {
		if got := w.Header().Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if w := r.get("If-None-Match", protocol.ETag(list.Bytes())); w.Code != 304 || w.Body.Len() != 0 {
		t.Errorf("a server that holds it got %d", w.Code)
	}
	unpacked, err := gzip.NewReader(r.get("Accept-Encoding", "gzip").Body)
	r.Check(err)
	if body, err := io.ReadAll(unpacked); err != nil || !bytes.Equal(body, list.Bytes()) {
		t.Errorf("gzipped, it is %x, %v", body, err)
	}
}

func TestANewBuildIsServedAtOnceAndAKnownOneCostsOneRead(t *testing.T) {
	r := newRig(t)
	r.runAfter(0)
	old := r.fetch()
	r.sources.Set(netlisttest.Tor, "185.220.101.9\n")
	r.runAfter(time.Hour)
	if w := r.get("If-None-Match", protocol.ETag(old.Bytes())); w.Code != 200 || r.fetch().Serial <= old.Serial {
		t.Errorf("got %d", w.Code)
	}
	r.Spy.Drain()
	r.fetch()
	if calls := r.Spy.Drain(); len(calls) != 1 || calls[0].Method != storetest.Get {
		t.Errorf("got %v", calls)
	}
}

func TestByDefaultNothingIsScheduledOrFetchedOrServed(t *testing.T) {
	settings, _, err := config.Load(nil)
	if err != nil || routes.Netlist.Scheduled(settings) {
		t.Errorf("the job is scheduled by default (%v)", err)
	}
	// The default but for the sources, so that a fetch would show, and stay on loopback.
	r := newRig(t, "NETLIST=")
	r.runAfter(0)
	r.wantUnavailable()
	if calls := r.Spy.Drain(); r.sources.Fetches(netlisttest.Tor) != 0 || len(calls) != 0 {
		t.Errorf("it fetched, or called %v", calls)
	}
}

func TestUnlessForcedTheNetlistWaitsUntilPlayersCanLink(t *testing.T) {
	r := newRig(t, "NETLIST=", "DISCORD_CLIENT_ID=1")
	r.runAfter(0)
	r.wantUnavailable()
	if !routes.Netlist.Scheduled(r.Settings) || r.sources.Fetches(netlisttest.Tor) != 0 {
		t.Error("with a client id alone, the job should be scheduled, and idle")
	}
	r.Check(r.Vault.Put(t.Context(), config.DiscordClientSecret, "secret"))
	r.runAfter(time.Hour)
	r.fetch()

	off := r.Twin(append(r.sources.Settings(), "NETLIST=Off", "DISCORD_CLIENT_ID=1")...)
	off.Serve(routes.Netlist, function.New)
	rig{Master: off}.wantUnavailable()
	if routes.Netlist.Scheduled(off.Settings) {
		t.Error("forced off, the job is scheduled")
	}
}

func TestASourceMustBeHTTPSOrLoopback(t *testing.T) {
	for _, name := range []string{"ASN_URLS", "IPTOASN_URL", "LIST_URLS", "TOR_URL"} {
		_, _, err := config.Load([]string{"MASTER_NETLIST_" + name + "=http://lists.test/a"})
		if err == nil || !strings.Contains(err.Error(), "MASTER_NETLIST_"+name+" must be an https://") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestABuildTooLargeForAnAnswerIsRefusedAndReportedAndTheLastOneStays(t *testing.T) {
	r := newRig(t, "NETLIST_IPTOASN_URL=")
	r.sources.Set(netlisttest.List, netlisttest.Scattered(45<<24, netlist.MaxRanges-1))
	r.runAfter(0)
	largest := r.fetch()
	if size := len(largest.Bytes()); len(largest.Ranges) != netlist.MaxRanges || size > lambda.MaxBody ||
		r.Logged.String() != "" {
		t.Fatalf("%d ranges, in %d bytes\n%s", len(largest.Ranges), size, r.Logged)
	}
	r.sources.Set(netlisttest.Tor, "185.220.101.7\n185.220.101.9\n")
	r.runAfter(time.Hour)
	if log := r.Logged.String(); r.fetch().Serial != largest.Serial ||
		!strings.Contains(log, routes.StuckNetlist.Message) || !strings.Contains(log, "550001 ranges") {
		t.Errorf("got %s", log)
	}
}

func TestTheNetlistSharesTheListsLimit(t *testing.T) {
	r := newRig(t, "LIST_RATE=2")
	r.runAfter(0)
	r.Check(r.ListLimit.Spend(t.Context(), "192.0.2.1")) // httptest's address
	if first, second := r.get(), r.get(); first.Code != 200 || second.Code != 429 ||
		second.Header().Get("Cache-Control") != "no-store" {
		t.Errorf("got %d, then %d %v", first.Code, second.Code, second.Header())
	}
}

func TestAFailingStoreIsNotMistakenForNoNetlist(t *testing.T) {
	r := newRig(t)
	r.runAfter(0)
	r.Spy.Intercept(func(context.Context, storetest.Call, func() error) error { return storetest.ErrInjected })
	if w := r.get(); w.Code != 500 || w.Header().Get("Cache-Control") != "no-store" {
		t.Errorf("got %d %v", w.Code, w.Header())
	}
}
