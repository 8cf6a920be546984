package doctor_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/cli/doctor"
	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/functions/me"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

// fixture is a healthy master at https://example.com, which loopback servers stand in for.
type fixture struct {
	*mastertest.Master
	doctor *doctor.Doctor
	// before and after are what a proxy does to a request, and to its answer.
	before func(*http.Request)
	after  func(*http.Request, *httptest.ResponseRecorder)
	ports  map[string]*httptest.Server
}

func newFixture(t *testing.T, settings ...string) *fixture {
	f := &fixture{
		Master: mastertest.New(t, settings...),
		before: func(*http.Request) {}, after: func(*http.Request, *httptest.ResponseRecorder) {},
	}
	f.Serve(routes.List, list.New)
	f.Serve(routes.Me, me.New)
	f.Serve(routes.Publish, publish.New)
	f.beat(health.Prober, 0, "")
	f.beat(routes.Upkeep.Name, 0, "")
	f.beat(routes.History.Name, 0, "")

	f.ports = map[string]*httptest.Server{"example.com:443": httptest.NewTLSServer(f),
		"example.com:80": httptest.NewServer(f)}
	for _, server := range f.ports {
		t.Cleanup(server.Close)
	}
	roots := x509.NewCertPool()
	roots.AddCert(f.ports["example.com:443"].Certificate())
	f.doctor = doctor.New(protocol.Master{URL: "https://example.com" + f.Settings.BasePath(), Key: f.Key})
	f.doctor.Now, f.doctor.TLS = f.Now, &tls.Config{RootCAs: roots}
	f.resolves(&net.DNSError{IsNotFound: true})
	f.doctor.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if server := f.ports[address]; server != nil {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		}
		return nil, errors.New("connection refused")
	}
	return f
}

func (f *fixture) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.RemoteAddr = netip.AddrPortFrom(f.From, 40000).String()
	f.before(r)
	answer := httptest.NewRecorder()
	f.Router.ServeHTTP(answer, r)
	f.after(r, answer)
	maps.Copy(w.Header(), answer.Header())
	w.Header().Del("Content-Length")
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

func (f *fixture) beat(name string, ago time.Duration, trouble string) {
	f.Check(health.Beat(f.T.Context(), f.Store, f.Now().Add(-ago), name, time.Minute, trouble))
}

func (f *fixture) resolves(err error, found ...netip.Addr) {
	f.doctor.Lookup = func(context.Context, string, string) ([]netip.Addr, error) { return found, err }
}

type statuses = map[string]doctor.Status

// findings returns every check that is not ok.
func (f *fixture) findings() statuses {
	found := statuses{}
	for result := range f.doctor.Examine(f.T.Context()) {
		if result.Status != doctor.OK {
			found[result.Check] = result.Status
			f.T.Logf("%+v", result)
		}
		if (result.Status == doctor.Failed || result.Status == doctor.Warning) != (result.Fix != "") {
			f.T.Errorf("a fix must come with a fault, and only with one: %+v", result)
		}
	}
	return found
}

func before(change func(*http.Request)) func(*fixture) {
	return func(f *fixture) { f.before = change }
}

func after(change func(*http.Request, *httptest.ResponseRecorder)) func(*fixture) {
	return func(f *fixture) { f.after = change }
}

func dropping(header string) func(*fixture) {
	return before(func(r *http.Request) { r.Header.Del(header) })
}

func adding(header, value string) func(*fixture) {
	return after(func(_ *http.Request, w *httptest.ResponseRecorder) { w.Header().Add(header, value) })
}

func replacing(header, value string) func(*fixture) {
	return after(func(_ *http.Request, w *httptest.ResponseRecorder) { w.Header().Set(header, value) })
}

func refusing(when func(*http.Request) bool) func(*fixture) {
	return after(func(r *http.Request, w *httptest.ResponseRecorder) {
		if when(r) {
			w.Code, w.Body = http.StatusForbidden, bytes.NewBufferString("<h1>Forbidden</h1>")
		}
	})
}

func skewed(by time.Duration) func(*fixture) {
	return func(f *fixture) { f.doctor.Now = func() time.Time { return f.Now().Add(by) } }
}

const (
	failed  = doctor.Failed
	warning = doctor.Warning
	skipped = doctor.Skipped
)

var faults = map[string]struct {
	cause func(*fixture)
	want  statuses
}{
	"nothing wrong": {func(*fixture) {}, statuses{}},
	"an AAAA record": {func(f *fixture) { f.resolves(nil, netip.MustParseAddr("2001:db8::1")) },
		statuses{"ipv6": failed}},
	"only IPv4 addresses": {func(f *fixture) { f.resolves(&net.AddrError{Err: "no suitable address found"}) },
		statuses{}},
	"a resolver that times out": {func(f *fixture) { f.resolves(&net.DNSError{IsTimeout: true}) },
		statuses{"ipv6": warning}},
	"another site's page": {after(func(r *http.Request, w *httptest.ResponseRecorder) {
		if r.RequestURI == "/v1/servers" {
			w.Body = bytes.NewBufferString("<h1>Welcome</h1>")
		}
	}), statuses{"list": failed, "signature": skipped, "freshness": skipped, "headers": skipped, "not-modified": skipped,
		"gzip": skipped, "game-request": skipped, "header-size": skipped}},
	"a second machine with a bad certificate": {func(f *fixture) {
		var handshakes atomic.Int32
		f.doctor.TLS.VerifyConnection = func(tls.ConnectionState) error {
			if handshakes.Add(1) == 2 {
				return errors.New("the certificate has expired")
			}
			return nil
		}
	}, statuses{"certificate": failed}},
	"the wrong key": {func(f *fixture) { f.doctor.Master.Key = protocol.GenerateKey().Public() },
		statuses{"signature": failed}},
	"a lost signature": {replacing("Signature", ""), statuses{"signature": failed}},
	"a clock that is far off": {skewed(301 * time.Second),
		statuses{"freshness": failed, "authorization": failed, "publish": failed, "forged-address": skipped}},
	"an old list": {skewed(2 * time.Minute), statuses{"freshness": warning}},
	"a weakened ETag": {after(func(_ *http.Request, w *httptest.ResponseRecorder) {
		w.Header().Set("ETag", "W/"+w.Header().Get("ETag"))
	}), statuses{"headers": failed}},
	"a longer cache life":   {replacing("Cache-Control", "max-age=86400"), statuses{"headers": failed}},
	"a doubled CORS header": {adding("Access-Control-Allow-Origin", "*"), statuses{"headers": failed}},
	"a hidden signature": {replacing("Access-Control-Expose-Headers", "Signature-Key, Signature-Time, ETag"),
		statuses{"headers": failed}},
	"too many headers":       {adding("Link", strings.Repeat("x", 4000)), statuses{"header-size": failed}},
	"If-None-Match dropped":  {dropping("If-None-Match"), statuses{"not-modified": failed}},
	"Accept-Encoding unsent": {dropping("Accept-Encoding"), statuses{"gzip": failed}},
	"a list that changes once": {func(f *fixture) {
		changed := false
		f.before = func(r *http.Request) {
			if r.Header.Get("If-None-Match") != "" && !changed {
				changed = true
				f.Clock.Advance(6 * time.Second)
			}
		}
	}, statuses{}},
	"gzip applied twice": {after(func(_ *http.Request, w *httptest.ResponseRecorder) {
		if w.Header().Get("Content-Encoding") != "" {
			w.Body = bytes.NewBuffer(api.Gzip(w.Body.Bytes()))
		}
	}), statuses{"gzip": failed}},
	"a cache that keeps the gzipped list for all": {func(f *fixture) {
		asked := false
		f.before = func(r *http.Request) {
			asked = asked || api.AcceptsGzip(r)
			if asked {
				r.Header.Set("Accept-Encoding", "gzip")
			}
		}
	}, statuses{"game-request": failed}},
	"the query dropped": {before(func(r *http.Request) { r.URL.RawQuery = "" }), statuses{"filters": failed}},
	"a GET with Content-Length refused": {
		refusing(func(r *http.Request) bool { return r.Method == http.MethodGet && r.Header.Get("Content-Length") == "0" }),
		statuses{"game-request": failed, "header-size": skipped}},
	"Authorization dropped from a GET": {before(func(r *http.Request) {
		if r.Method == http.MethodGet {
			r.Header.Del("Authorization")
		}
	}), statuses{"authorization": failed, "forged-address": skipped}},
	"a signed answer cached": {func(f *fixture) {
		var first []byte
		f.after = func(r *http.Request, w *httptest.ResponseRecorder) {
			if r.URL.Path == "/v1/me" {
				if first == nil {
					first = w.Body.Bytes()
				}
				w.Body = bytes.NewBuffer(first)
			}
		}
	}, statuses{"authorization": failed}},
	"PUT not allowed": {refusing(func(r *http.Request) bool { return r.Method == http.MethodPut }),
		statuses{"publish": failed, "forged-protocol": skipped}},
	"a proxy that hides its callers": {before(func(r *http.Request) { r.RemoteAddr = "127.0.0.1:40000" }),
		statuses{"tls-required": failed, "forged-protocol": skipped, "caller-address": failed}},
	"such a proxy, with no plain HTTP": {func(f *fixture) {
		f.From = netip.MustParseAddr("127.0.0.1")
		delete(f.ports, "example.com:80")
	}, statuses{"forged-protocol": skipped, "caller-address": failed}},
	"such a proxy on another machine": {func(f *fixture) { f.From = netip.MustParseAddr("172.17.0.1") },
		statuses{"caller-address": failed}},
	"a master on a private network": {func(f *fixture) {
		f.From = netip.MustParseAddr("192.168.1.7")
		f.resolves(nil, netip.MustParseAddr("192.168.1.2"))
	}, statuses{}},
	"a store that has stopped taking writes": {func(f *fixture) {
		f.Check(f.Monitor.CheckWrites(f.T.Context(), time.Second))
		f.Clock.Advance(time.Minute)
	}, statuses{"store": failed, "caller-address": skipped, "prober": skipped, "jobs": skipped}},
	"no plain HTTP at all": {func(f *fixture) { delete(f.ports, "example.com:80") }, statuses{"forged-protocol": skipped}},
	"a plain URL pinned": {func(f *fixture) { f.doctor.Master.URL = "http://example.com" },
		statuses{"certificate": skipped, "authorization": failed, "publish": failed, "forged-address": skipped}},
	"a forged address seen on signed routes": {
		refusing(func(r *http.Request) bool {
			return r.URL.Path == "/v1/me" && r.Header.Get("CloudFront-Viewer-Address") != ""
		}),
		statuses{"forged-address": failed}},
	"a forged address seen on cached routes": {
		refusing(func(r *http.Request) bool {
			return r.URL.Path != "/v1/me" && r.Header.Get("CloudFront-Viewer-Address") != ""
		}),
		statuses{"forged-address": failed}},
	"a forged protocol believed": {before(func(r *http.Request) {
		if r.Header.Get("CloudFront-Forwarded-Proto") == "https" {
			r.TLS = new(tls.ConnectionState)
		}
	}), statuses{"forged-protocol": failed}},
	"a silent prober": {func(f *fixture) { f.beat(health.Prober, time.Hour, "") }, statuses{"prober": failed}},
	"a prober that is cut off": {func(f *fixture) { f.beat(health.Prober, 0, "nothing answers") },
		statuses{"prober": failed}},
	"one prober of two working": {func(f *fixture) {
		f.beat(health.Prober, time.Hour, "")
		f.beat(health.Prober+"/home", 0, "")
	}, statuses{}},
	"health blocked": {refusing(func(r *http.Request) bool { return r.URL.Path == "/healthz" }),
		statuses{"store": failed, "caller-address": skipped, "prober": skipped, "jobs": skipped}},
	"a stalled job": {func(f *fixture) { f.beat(routes.Upkeep.Name, time.Hour, "") }, statuses{"jobs": failed}},
	"a job that fails": {func(f *fixture) { f.beat(routes.Upkeep.Name, 0, "its last run failed") },
		statuses{"jobs": failed}},
	"a job that has not run yet": {func(f *fixture) {
		f.Clock.Advance(48 * time.Hour)
		f.beat(health.Prober, 0, "")
	}, statuses{"jobs": warning}},
}

func TestEachFaultShowsInItsOwnCheckAndNoOther(t *testing.T) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			fault.cause(f)
			if diff := cmp.Diff(fault.want, f.findings()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEveryCheckHasAFaultThatFailsIt(t *testing.T) {
	for result := range newFixture(t).doctor.Examine(t.Context()) {
		shown := false
		for _, fault := range faults {
			shown = shown || fault.want[result.Check] == failed
		}
		if !shown {
			t.Errorf("no fault fails %s", result.Check)
		}
	}
}

func TestAnUnreachableMasterIsOneFailure(t *testing.T) {
	f := newFixture(t)
	clear(f.ports)
	found := f.findings()
	maps.DeleteFunc(found, func(_ string, s doctor.Status) bool { return s == skipped })
	if diff := cmp.Diff(statuses{"list": failed}, found); diff != "" {
		t.Error(diff)
	}
}

func TestAMasterUnderAPathPasses(t *testing.T) {
	if found := newFixture(t, "PUBLIC_URL=https://example.com/halo").findings(); len(found) > 0 {
		t.Error(found)
	}
}

func TestAMasterThatDoesNotProbeGetsAWarning(t *testing.T) {
	if diff := cmp.Diff(statuses{"prober": warning}, newFixture(t, "PROBE=false").findings()); diff != "" {
		t.Error(diff)
	}
}

func TestBeingRateLimitedIsNotBlamedOnTheEdge(t *testing.T) {
	f := newFixture(t, "LIST_RATE=1")
	limited := 0
	for result := range f.doctor.Examine(t.Context()) {
		if result.Status == failed {
			limited++
			if !strings.HasPrefix(result.Fix, "wait a minute") {
				t.Errorf("%+v", result)
			}
		}
	}
	if limited == 0 {
		t.Error("no check met the limit")
	}
}

func TestWhatAMasterSaysStaysShortPlainText(t *testing.T) {
	f := newFixture(t)
	f.beat(health.Prober, 0, "\x1b[2J\u009b\nok"+strings.Repeat("x", 5000))
	quoted := false
	for result := range f.doctor.Examine(t.Context()) {
		quoted = quoted || strings.Contains(result.Detail, "[2J")
		if len(result.Detail) > 500 || strings.ContainsFunc(result.Detail, unicode.IsControl) {
			t.Errorf("%s printed %q", result.Check, result.Detail)
		}
	}
	if !quoted {
		t.Error("no check quoted the prober")
	}
}

func TestTheChecksChangeOnlyCounters(t *testing.T) {
	f := newFixture(t)
	_, err := f.Approved(0).Game("main").Publish(t.Context())
	f.Check(err)
	f.Probe(true)
	held := func() []store.Item {
		return slices.DeleteFunc(append(f.Memory.Items(store.Registry), f.Memory.Items(store.Live)...),
			func(it store.Item) bool { return it.Kind == store.Rate || it.Kind == store.Metric })
	}
	was, requests := held(), 0
	f.before = func(*http.Request) { requests++ }
	if found := f.findings(); len(found) > 0 {
		t.Error(found)
	}
	if diff := cmp.Diff(was, held()); diff != "" {
		t.Error(diff)
	}
	if requests > 20 {
		t.Errorf("it sent %d requests", requests)
	}
}

func TestAMasterWithNoPlainPortIsSaidToHaveNone(t *testing.T) {
	f := newFixture(t)
	delete(f.ports, "example.com:80")
	details := map[string]string{}
	for result := range f.doctor.Examine(t.Context()) {
		details[result.Check] = result.Detail
	}
	if got := details["tls-required"]; !strings.HasPrefix(got, "the master is not served over plain HTTP: ") {
		t.Errorf("tls-required says %q", got)
	}
}

func TestACertificateThatIsAboutToExpireGetsAWarning(t *testing.T) {
	f := newFixture(t)
	for days, want := range map[int]doctor.Status{15: "", 13: warning} {
		f.doctor.Now = func() time.Time { return f.ports["example.com:443"].Certificate().NotAfter.AddDate(0, 0, -days) }
		if got := f.findings()["certificate"]; got != want {
			t.Errorf("%d days before its end: %q", days, got)
		}
	}
}
