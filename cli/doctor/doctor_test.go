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

// patient is a healthy master at https://example.com, which loopback servers stand in for.
type patient struct {
	*mastertest.Master
	doctor *doctor.Doctor
	// before and after are what a proxy does to a request, and to its answer.
	before func(*http.Request)
	after  func(*http.Request, *httptest.ResponseRecorder)
	ports  map[string]*httptest.Server
}

func newPatient(t *testing.T, settings ...string) *patient {
	p := &patient{Master: mastertest.New(t, settings...), before: func(*http.Request) {}, after: func(*http.Request, *httptest.ResponseRecorder) {}}
	p.Serve(routes.List, list.New)
	p.Serve(routes.Me, me.New)
	p.Serve(routes.Publish, publish.New)
	p.beat(health.Prober, 0, "")
	p.beat(routes.Upkeep.Name, 0, "")

	p.ports = map[string]*httptest.Server{"example.com:443": httptest.NewTLSServer(p), "example.com:80": httptest.NewServer(p)}
	for _, server := range p.ports {
		t.Cleanup(server.Close)
	}
	roots := x509.NewCertPool()
	roots.AddCert(p.ports["example.com:443"].Certificate())
	p.doctor = doctor.New(protocol.Master{URL: "https://example.com" + p.Settings.BasePath(), Key: p.Key})
	p.doctor.Now, p.doctor.TLS = p.Now, &tls.Config{RootCAs: roots}
	p.resolves(&net.DNSError{IsNotFound: true})
	p.doctor.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if server := p.ports[address]; server != nil {
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		}
		return nil, errors.New("connection refused")
	}
	return p
}

func (p *patient) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.RemoteAddr = netip.AddrPortFrom(p.From, 40000).String()
	p.before(r)
	answer := httptest.NewRecorder()
	p.Router.ServeHTTP(answer, r)
	p.after(r, answer)
	maps.Copy(w.Header(), answer.Header())
	w.Header().Del("Content-Length")
	w.WriteHeader(answer.Code)
	_, _ = w.Write(answer.Body.Bytes())
}

func (p *patient) beat(name string, ago time.Duration, trouble string) {
	p.Check(health.Beat(p.T.Context(), p.Store, p.Now().Add(-ago), name, time.Minute, trouble))
}

func (p *patient) resolves(err error, found ...netip.Addr) {
	p.doctor.Lookup = func(context.Context, string, string) ([]netip.Addr, error) { return found, err }
}

type statuses = map[string]doctor.Status

// findings returns every check that is not ok.
func (p *patient) findings() statuses {
	found := statuses{}
	for result := range p.doctor.Examine(p.T.Context()) {
		if result.Status != doctor.OK {
			found[result.Check] = result.Status
			p.T.Logf("%+v", result)
		}
		if (result.Status == doctor.Failed || result.Status == doctor.Warning) != (result.Fix != "") {
			p.T.Errorf("a fix must come with a fault, and only with one: %+v", result)
		}
	}
	return found
}

func before(change func(*http.Request)) func(*patient) {
	return func(p *patient) { p.before = change }
}

func after(change func(*http.Request, *httptest.ResponseRecorder)) func(*patient) {
	return func(p *patient) { p.after = change }
}

func dropping(header string) func(*patient) {
	return before(func(r *http.Request) { r.Header.Del(header) })
}

func adding(header, value string) func(*patient) {
	return after(func(_ *http.Request, w *httptest.ResponseRecorder) { w.Header().Add(header, value) })
}

func replacing(header, value string) func(*patient) {
	return after(func(_ *http.Request, w *httptest.ResponseRecorder) { w.Header().Set(header, value) })
}

func refusing(when func(*http.Request) bool) func(*patient) {
	return after(func(r *http.Request, w *httptest.ResponseRecorder) {
		if when(r) {
			w.Code, w.Body = http.StatusForbidden, bytes.NewBufferString("<h1>Forbidden</h1>")
		}
	})
}

func skewed(by time.Duration) func(*patient) {
	return func(p *patient) { p.doctor.Now = func() time.Time { return p.Now().Add(by) } }
}

const (
	failed  = doctor.Failed
	warning = doctor.Warning
	skipped = doctor.Skipped
)

var faults = map[string]struct {
	cause func(*patient)
	want  statuses
}{
	"nothing wrong":             {func(*patient) {}, statuses{}},
	"an AAAA record":            {func(p *patient) { p.resolves(nil, netip.MustParseAddr("2001:db8::1")) }, statuses{"ipv6": failed}},
	"only IPv4 addresses":       {func(p *patient) { p.resolves(&net.AddrError{Err: "no suitable address found"}) }, statuses{}},
	"a resolver that times out": {func(p *patient) { p.resolves(&net.DNSError{IsTimeout: true}) }, statuses{"ipv6": warning}},
	"another site's page": {after(func(r *http.Request, w *httptest.ResponseRecorder) {
		if r.RequestURI == "/v1/servers" {
			w.Body = bytes.NewBufferString("<h1>Welcome</h1>")
		}
	}), statuses{"list": failed, "signature": skipped, "freshness": skipped, "headers": skipped, "not-modified": skipped, "gzip": skipped, "game-request": skipped, "header-size": skipped}},
	"the wrong key":           {func(p *patient) { p.doctor.Master.Key = protocol.GenerateKey().Public() }, statuses{"signature": failed}},
	"a lost signature":        {replacing("Signature", ""), statuses{"signature": failed}},
	"a clock that is far off": {skewed(301 * time.Second), statuses{"freshness": failed, "authorization": failed, "publish": failed, "forged-address": skipped}},
	"an old list":             {skewed(2 * time.Minute), statuses{"freshness": warning}},
	"a weakened ETag": {after(func(_ *http.Request, w *httptest.ResponseRecorder) {
		w.Header().Set("ETag", "W/"+w.Header().Get("ETag"))
	}), statuses{"headers": failed}},
	"a longer cache life":    {replacing("Cache-Control", "max-age=86400"), statuses{"headers": failed}},
	"a doubled CORS header":  {adding("Access-Control-Allow-Origin", "*"), statuses{"headers": failed}},
	"a hidden signature":     {replacing("Access-Control-Expose-Headers", "Signature-Key, Signature-Time, ETag"), statuses{"headers": failed}},
	"too many headers":       {adding("Link", strings.Repeat("x", 4000)), statuses{"header-size": failed}},
	"If-None-Match dropped":  {dropping("If-None-Match"), statuses{"not-modified": failed}},
	"Accept-Encoding unsent": {dropping("Accept-Encoding"), statuses{"gzip": failed}},
	"a list that changes once": {func(p *patient) {
		changed := false
		p.before = func(r *http.Request) {
			if r.Header.Get("If-None-Match") != "" && !changed {
				changed = true
				p.Clock.Advance(6 * time.Second)
			}
		}
	}, statuses{}},
	"gzip applied twice": {after(func(_ *http.Request, w *httptest.ResponseRecorder) {
		if w.Header().Get("Content-Encoding") != "" {
			w.Body = bytes.NewBuffer(api.Gzip(w.Body.Bytes()))
		}
	}), statuses{"gzip": failed}},
	"a cache that keeps the gzipped list for all": {func(p *patient) {
		asked := false
		p.before = func(r *http.Request) {
			if asked = asked || api.AcceptsGzip(r); asked {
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
	"a signed answer cached": {func(p *patient) {
		var first []byte
		p.after = func(r *http.Request, w *httptest.ResponseRecorder) {
			if r.URL.Path == "/v1/me" {
				if first == nil {
					first = w.Body.Bytes()
				}
				w.Body = bytes.NewBuffer(first)
			}
		}
	}, statuses{"authorization": failed}},
	"PUT not allowed": {refusing(func(r *http.Request) bool { return r.Method == http.MethodPut }), statuses{"publish": failed, "forged-protocol": skipped}},
	"a proxy that hides its callers": {before(func(r *http.Request) { r.RemoteAddr = "127.0.0.1:40000" }),
		statuses{"tls-required": failed, "forged-protocol": skipped}},
	"no plain HTTP at all": {func(p *patient) { delete(p.ports, "example.com:80") }, statuses{"forged-protocol": skipped}},
	"a plain URL pinned": {func(p *patient) { p.doctor.Master.URL = "http://example.com" },
		statuses{"authorization": failed, "publish": failed, "forged-address": skipped}},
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
	"a silent prober":          {func(p *patient) { p.beat(health.Prober, time.Hour, "") }, statuses{"prober": failed}},
	"a prober that is cut off": {func(p *patient) { p.beat(health.Prober, 0, "nothing answers") }, statuses{"prober": failed}},
	"one prober of two working": {func(p *patient) {
		p.beat(health.Prober, time.Hour, "")
		p.beat(health.Prober+"/home", 0, "")
	}, statuses{}},
	"health blocked":   {refusing(func(r *http.Request) bool { return r.URL.Path == "/healthz" }), statuses{"prober": failed, "jobs": skipped}},
	"a stalled job":    {func(p *patient) { p.beat(routes.Upkeep.Name, time.Hour, "") }, statuses{"jobs": failed}},
	"a job that fails": {func(p *patient) { p.beat(routes.Upkeep.Name, 0, "its last run failed") }, statuses{"jobs": failed}},
	"a job that has not run yet": {func(p *patient) {
		p.Clock.Advance(48 * time.Hour)
		p.beat(health.Prober, 0, "")
	}, statuses{"jobs": warning}},
}

func TestEachFaultShowsInItsOwnCheckAndNoOther(t *testing.T) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			p := newPatient(t)
			fault.cause(p)
			if diff := cmp.Diff(fault.want, p.findings()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEveryCheckHasAFaultThatFailsIt(t *testing.T) {
	for result := range newPatient(t).doctor.Examine(t.Context()) {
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
	p := newPatient(t)
	clear(p.ports)
	found := p.findings()
	maps.DeleteFunc(found, func(_ string, s doctor.Status) bool { return s == skipped })
	if diff := cmp.Diff(statuses{"list": failed}, found); diff != "" {
		t.Error(diff)
	}
}

func TestAMasterUnderAPathPasses(t *testing.T) {
	if found := newPatient(t, "PUBLIC_URL=https://example.com/halo").findings(); len(found) > 0 {
		t.Error(found)
	}
}

func TestAMasterThatDoesNotProbeGetsAWarning(t *testing.T) {
	if diff := cmp.Diff(statuses{"prober": warning}, newPatient(t, "PROBE=false").findings()); diff != "" {
		t.Error(diff)
	}
}

func TestBeingRateLimitedIsNotBlamedOnTheEdge(t *testing.T) {
	p := newPatient(t, "LIST_RATE=1")
	limited := 0
	for result := range p.doctor.Examine(t.Context()) {
		if result.Status == failed {
			if limited++; !strings.HasPrefix(result.Fix, "wait a minute") {
				t.Errorf("%+v", result)
			}
		}
	}
	if limited == 0 {
		t.Error("no check met the limit")
	}
}

func TestWhatAMasterSaysStaysShortPlainText(t *testing.T) {
	p := newPatient(t)
	p.beat(health.Prober, 0, "\x1b[2J\u009b\nok"+strings.Repeat("x", 5000))
	quoted := false
	for result := range p.doctor.Examine(t.Context()) {
		quoted = quoted || strings.Contains(result.Detail, "[2J")
		if len(result.Detail) > 500 || strings.ContainsFunc(result.Detail, unicode.IsControl) {
			t.Errorf("%s printed %q", result.Check, result.Detail)
		}
	}
	if !quoted {
		t.Error("no check quoted the prober")
	}
}

func TestAnExaminationChangesOnlyCounters(t *testing.T) {
	p := newPatient(t)
	_, err := p.Approved(0).Game("main").Publish(t.Context())
	p.Check(err)
	p.Probe(true)
	held := func() []store.Item {
		return slices.DeleteFunc(append(p.Memory.Items(store.Registry), p.Memory.Items(store.Live)...),
			func(it store.Item) bool { return it.Kind == store.Rate || it.Kind == store.Metric })
	}
	was, requests := held(), 0
	p.before = func(*http.Request) { requests++ }
	if found := p.findings(); len(found) > 0 {
		t.Error(found)
	}
	if diff := cmp.Diff(was, held()); diff != "" {
		t.Error(diff)
	}
	if requests > 20 {
		t.Errorf("it sent %d requests", requests)
	}
}
