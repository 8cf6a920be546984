package lambda_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/lambda"
)

const secret = "the-newest"

// fromEdge returns a request's event, as it comes through CloudFront.
func fromEdge(method, path string, body []byte) lambda.Event {
	var event lambda.Event
	event.RequestContext.HTTP.Method, event.RawPath = method, path
	event.Body, event.IsBase64Encoded = base64.StdEncoding.EncodeToString(body), true
	event.Headers = map[string]string{
		"x-origin-secret": secret, "cloudfront-viewer-address": "8.8.4.4:50000", "cloudfront-forwarded-proto": "https",
	}
	return event
}

func invoke(t testing.TB, adapter *lambda.Adapter, event lambda.Event) events.LambdaFunctionURLResponse {
	t.Helper()
	answer, err := adapter.Invoke(t.Context(), event)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func serving(m *mastertest.Master, handler http.HandlerFunc) *lambda.Adapter {
	return lambda.New(m.Master, routes.List, master.Function{Handler: handler}, lambda.OriginSecrets{secret})
}

// publishing returns the event of a new server's signed publish.
func publishing(m *mastertest.Master) lambda.Event {
	game := m.Approved(1).Game("1")
	body, err := protocol.Marshal(game.Next())
	m.Check(err)
	r, err := game.Client.SignedRequest(m.T.Context(), http.MethodPut, "/v1/servers/"+string(game.ID()), body)
	m.Check(err)
	event := fromEdge(r.Method, r.URL.Path, body)
	event.Headers["authorization"] = r.Header.Get("Authorization")
	return event
}

func TestWithoutTheOriginSecretARequestIsRefusedBeforeAnyStorageCall(t *testing.T) {
	for _, c := range []struct {
		accepted, sent string
		want           int
	}{
		{"new", "new", 202}, {"new,old", "new", 202}, {"new,old", "old", 202},
		{"new", "old", 403}, {"new", "", 403}, {"new", "ne", 403}, {"new,old", "new,old", 403}, {"", "", 403},
		{"new,", "", 403},
	} {
		m := mastertest.New(t)
		adapter := lambda.New(m.Master, routes.Publish, publish.New(m.Master), lambda.ParseOriginSecrets(c.accepted))
		event := publishing(m)
		event.Headers["x-origin-secret"] = c.sent
		m.Spy.Drain()
		logged := m.Logged.String()
		status, calls := invoke(t, adapter, event).StatusCode, len(m.Spy.Drain())
		if status != c.want || (calls == 0) != (c.want == 403) || m.Logged.String() != logged {
			t.Errorf("%+v: status %d after %d storage calls; the log: %s", c, status, calls, m.Logged)
		}
	}
}

type forbiddenVault struct{ config.Vault }

func (forbiddenVault) Get(context.Context, config.Name) (string, error) {
	return "", errors.New("the vault was read")
}

func TestAPublishNeedsNothingButTheStore(t *testing.T) {
	m := mastertest.New(t)
	parts := m.Parts
	parts.Secret, parts.Vault = nil, forbiddenVault{}
	cold := master.New(parts)
	adapter := lambda.New(cold, routes.Publish, publish.New(cold), lambda.OriginSecrets{secret})
	event := publishing(m)
	if answer := invoke(t, adapter, event); answer.StatusCode != http.StatusAccepted ||
		strings.Contains(m.Logged.String(), "vault") {
		t.Errorf("status %d; the log: %s", answer.StatusCode, m.Logged)
	}
	m.Probe(true)
	adapter = lambda.New(cold, routes.List, list.New(cold), lambda.OriginSecrets{secret})
	answer := invoke(t, adapter, fromEdge("GET", event.RawPath, nil))
	if !strings.Contains(m.Logged.String(), "the vault was read") {
		t.Errorf("a signed answer (%d) did not read the vault, so this test would miss a publish that did",
			answer.StatusCode)
	}
}

func TestTheCallerIsWhomCloudFrontNames(t *testing.T) {
	for _, c := range []struct {
		viewer, scheme, address string
		secure                  bool
	}{
		{"198.51.100.7:46532", "https", "198.51.100.7", true},
		{"2001:db8::1:443", "https", "2001:db8::1", true},
		{"2001:db8:0:0:0:0:0:1:8080", "http", "2001:db8::1", false},
		{"[2001:db8::1]:443", "", "2001:db8::1", false},
		{"::ffff:198.51.100.7:1", "https,http", "198.51.100.7", false},
		{"127.0.0.1:1", "http", "127.0.0.1", false},
	} {
		var got api.Caller
		event := fromEdge("GET", "/a%2Fb//c", nil)
		event.Headers["cloudfront-viewer-address"], event.Headers["cloudfront-forwarded-proto"] = c.viewer, c.scheme
		event.Headers["x-forwarded-for"], event.Headers["x-forwarded-proto"] = "9.9.9.9", "https"
		event.RequestContext.HTTP.SourceIP = "1.1.1.1"
		invoke(t, serving(mastertest.New(t), func(_ http.ResponseWriter, r *http.Request) { got = api.CallerOf(r) }), event)
		if want := (api.Caller{Address: netip.MustParseAddr(c.address), Secure: c.secure, Path: "/a%2Fb//c"}); got != want {
			t.Errorf("%q: got %+v, want %+v", c.viewer, got, want)
		}
	}
}

func TestARequestArrivesWhenLambdaSawItAndNotWhenItsInstanceStarts(t *testing.T) {
	var got api.Caller
	event := fromEdge("PUT", "/", nil)
	event.RequestContext.TimeEpoch = 1_700_000_000_123
	invoke(t, serving(mastertest.New(t), func(_ http.ResponseWriter, r *http.Request) { got = api.CallerOf(r) }), event)
	if want := time.Unix(1_700_000_000, 123e6); !got.Arrived.Equal(want) {
		t.Errorf("it arrived at %v, want %v", got.Arrived, want)
	}
}

func TestARequestWithNoViewerAddressIsRefusedAndReported(t *testing.T) {
	for _, viewer := range []string{"", "198.51.100.7", "forged:1", "9.9.9.9:1,198.51.100.7:2"} {
		m := mastertest.New(t)
		event := fromEdge("GET", "/", nil)
		event.Headers["cloudfront-viewer-address"] = viewer
		answer := invoke(t, serving(m, func(http.ResponseWriter, *http.Request) { t.Errorf("%q was served", viewer) }),
			event)
		if answer.StatusCode != http.StatusInternalServerError ||
			!strings.Contains(m.Logged.String(), lambda.AddressHeader) {
			t.Errorf("%q: status %d; the log: %s", viewer, answer.StatusCode, m.Logged)
		}
	}
}

func TestAHandlerSeesTheRequestAsItWasSentButNotTheSecret(t *testing.T) {
	encoded := fromEdge("POST", "//a/../b%20c", []byte("plain"))
	encoded.RawQueryString, encoded.Cookies = "q=a%26b&q=c", []string{"one=1", "two=2"}
	plain := encoded
	plain.Body, plain.IsBase64Encoded = "plain", false
	for _, event := range []lambda.Event{encoded, plain} {
		var got []string
		invoke(t, serving(mastertest.New(t), func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			got = []string{
				r.Method, r.URL.Path, r.URL.Query().Get("q"), r.Header.Get("Cookie"), string(body),
				r.Header.Get(lambda.OriginHeader),
			}
		}), event)
		if want := []string{"POST", "//a/../b c", "a&b", "one=1; two=2", "plain", ""}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAnAnswerKeepsItsBytesAndEachCookie(t *testing.T) {
	body := []byte{0x1f, 0x8b, 0x08, 0xff, 0}
	adapter := serving(mastertest.New(t), func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Set-Cookie"], w.Header()["Vary"] = []string{"a=1", "b=2"}, []string{"A", "B\r\nC: d"}
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(body)
	})
	answer := invoke(t, adapter, fromEdge("GET", "/", nil))
	got, _ := base64.StdEncoding.DecodeString(answer.Body)
	if answer.StatusCode != http.StatusCreated || !answer.IsBase64Encoded || !bytes.Equal(got, body) ||
		!slices.Equal(answer.Cookies, []string{"a=1", "b=2"}) ||
		answer.Headers["Set-Cookie"] != "" || answer.Headers["Vary"] != "A, B  C: d" ||
		answer.Headers["Content-Type"] != "application/x-gzip" {
		t.Errorf("got %+v", answer)
	}
	if head := invoke(t, adapter, fromEdge("HEAD", "/", nil)); head.Body != "" || head.StatusCode != http.StatusCreated {
		t.Errorf("HEAD got %+v", head)
	}
}

func TestAnAnswerTooLargeForLambdaBecomesAReportedError(t *testing.T) {
	for size, want := range map[int]int{lambda.MaxBody: 200, lambda.MaxBody + 1: 500} {
		m := mastertest.New(t)
		answer := invoke(t, serving(m, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(make([]byte, size))
		}), fromEdge("GET", "/", nil))
		payload, _ := json.Marshal(answer)
		if answer.StatusCode != want || len(payload) > 6<<20 ||
			strings.Contains(m.Logged.String(), "larger") != (want == 500) {
			t.Errorf("%d bytes: status %d in %d bytes; the log: %s", size, answer.StatusCode, len(payload), m.Logged)
		}
	}
}

func TestAScheduleRunsTheJobWithTimeLeftForItsPulse(t *testing.T) {
	m := mastertest.New(t)
	var event lambda.Event
	m.Check(json.Unmarshal([]byte(lambda.JobEvent), &event))
	failure, deadline := errors.New("out of order"), time.Now().Add(time.Hour)
	adapter := lambda.New(m.Master, routes.Upkeep, master.Function{Job: func(ctx context.Context) error {
		if own, _ := ctx.Deadline(); deadline.Sub(own) < 3*time.Second {
			t.Errorf("the job may run until %v before Lambda stops it", deadline.Sub(own))
		}
		return failure
	}}, nil)
	ctx, cancel := context.WithDeadline(t.Context(), deadline)
	defer cancel()
	if _, err := adapter.Invoke(ctx, event); !errors.Is(err, failure) ||
		!strings.Contains(m.Logged.String(), "level=ERROR") {
		t.Errorf("got %v; the log: %s", err, m.Logged)
	}
	pulses, err := health.All(ctx, m.Store)
	if err != nil || len(pulses) != 1 || pulses[0].Name != "upkeep" || pulses[0].Trouble == "" {
		t.Errorf("pulses %+v, %v", pulses, err)
	}
}

func TestADamagedItemIsLoggedWhereTheAlarmsLook(t *testing.T) {
	m := mastertest.New(t)
	key := store.PageText.Key("terms")
	m.Check(m.Memory.Commit(t.Context(), store.Item{Key: key}.Replace([]byte("{"), 0)))
	invoke(t, serving(m, func(_ http.ResponseWriter, r *http.Request) {
		_, err := store.LoadOrAbsent[string](r.Context(), m.Store, key)
		m.Check(err)
	}), fromEdge(http.MethodGet, "/terms", nil))
	if !strings.Contains(m.Logged.String(), `level=ERROR msg="a stored item is damaged"`) {
		t.Errorf("the log has %q", m.Logged)
	}
}

func FuzzNoRequestRunsTheJobOrPassesWithoutACaller(f *testing.F) {
	f.Add("POST", "/v1/me", "job=true", "8.8.4.4:1", lambda.JobEvent, false)
	f.Add("G T", "/%zz", "%", "::1:1", "!", true)
	f.Add("", "", "", ":", "", true)
	f.Fuzz(func(t *testing.T, method, path, query, viewer, body string, encoded bool) {
		event := fromEdge(method, path, nil)
		event.RawQueryString, event.Headers["cloudfront-viewer-address"] = query, viewer
		event.Body, event.IsBase64Encoded = body, encoded
		adapter := lambda.New(mastertest.New(t).Master, routes.PeerSync, master.Function{
			Job: func(context.Context) error { return errors.New("a request ran the job") },
			Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if caller := api.CallerOf(r); !caller.Address.IsValid() || caller.Path != path {
					t.Errorf("served %+v", caller)
				}
			}),
		}, lambda.OriginSecrets{secret})
		invoke(t, adapter, event)
	})
}
