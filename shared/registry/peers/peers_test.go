package peers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// fakePeer is a peer that answers with whatever records a test gives it.
type fakePeer struct {
	key     protocol.SecretKey
	now     func() time.Time
	records []string
	asked   []int64 // each since=
	instead func(*http.Request) (*response, error)
}

type response struct {
	status int
	header http.Header
	body   io.Reader
}

func (f *fakePeer) signed(body string) *response {
	return &response{http.StatusOK, http.Header{
		protocol.HeaderSignature:    {protocol.SignBody(f.key, []byte(body))},
		protocol.HeaderSignatureKey: {string(f.key.Public().ID())},
	}, strings.NewReader(body)}
}

func (f *fakePeer) body(at int64, rest string) string {
	return fmt.Sprintf(`{"protocol":1,"master":{"name":"Peer","key_id":"%s","time":%d},%s}`, f.key.Public().ID(), at, rest)
}

func (f *fakePeer) whole() string {
	return f.body(f.now().Unix(), `"publishers":[`+strings.Join(f.records, ",")+`]`)
}

// add gives the peer a sound record, less the replacements, and returns its id.
func (f *fakePeer) add(replacements ...string) protocol.PublisherID {
	id, key := protocol.NewPublisherID(), protocol.GenerateKey().Public()
	record := `{"id":"$id","name":"Gulch Club","status":"approved","since":$since,"updated":$updated,` +
		`"origin":"0123456789abcdef","quota":4,` +
		`"keys":[{"key_id":"$keyid","public_key":"$public","status":"active","updated":$since}]}`
	now := strconv.FormatInt(f.now().Unix(), 10)
	f.records = append(f.records, strings.NewReplacer(append(replacements,
		"$id", string(id), "$since", now, "$updated", now, "$keyid", string(key.ID()), "$public",
		key.String())...).Replace(record))
	return id
}

// fixture is a master with two peers, in the role of peersync.
type fixture struct {
	*mastertest.Master
	first, second *fakePeer
	syncer        *Syncer
}

func newFixture(t testing.TB, settings ...string) *fixture {
	r := &fixture{first: &fakePeer{key: protocol.GenerateKey()}, second: &fakePeer{key: protocol.GenerateKey()}}
	r.Master = mastertest.New(t, append(settings,
		fmt.Sprintf("PEERS=https://first.test %s, https://second.test %s", r.first.key.Public(), r.second.key.Public()))...)
	r.first.now, r.second.now = r.Now, r.Now
	role := r.Confined("peersync", routes.PeerSync.Access)
	r.syncer = &Syncer{Key: *r.Secret, Settings: r.Settings, Registry: r.Registry.On(role), Store: role, Now: r.Now,
		Log: r.Log, Transport: r}
	return r
}

func (r *fixture) RoundTrip(request *http.Request) (*http.Response, error) {
	peer, known := map[string]*fakePeer{"first.test": r.first, "second.test": r.second}[request.Host]
	if !known {
		r.T.Errorf("a request went to %s", request.URL)
		return nil, errors.New("no such host")
	}
	since, err := strconv.ParseInt(request.URL.Query().Get("since"), 10, 64)
	var got *response
	peer.asked = append(peer.asked, since)
	if peer.instead != nil {
		got, err = peer.instead(request)
	} else {
		got = peer.signed(peer.whole())
	}
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: got.status, Header: got.header, Body: io.NopCloser(got.body)}, nil
}

func (r *fixture) sync() {
	r.T.Helper()
	r.Check(r.syncer.Sync(r.T.Context()))
}

// status returns the first peer's.
func (r *fixture) status() Status {
	r.T.Helper()
	statuses, err := Statuses(r.T.Context(), r.Store, r.Settings, r.Key.ID())
	r.Check(err)
	return statuses[0]
}

func (r *fixture) holds(id protocol.PublisherID) bool {
	_, err := r.Registry.Publisher(r.T.Context(), id)
	return err == nil
}

func (r *fixture) count() int {
	all, err := r.Registry.Publishers(r.T.Context())
	r.Check(err)
	return len(all)
}

func plain(status int, body io.Reader) *response {
	return &response{status, http.Header{"Location": {"https://elsewhere.test/"}}, body}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

type stalled struct{ ctx context.Context }

func (s stalled) Read([]byte) (int, error) { <-s.ctx.Done(); return 0, s.ctx.Err() }

func TestABadPeerCostsOnlyItsOwnSync(t *testing.T) {
	for name, test := range map[string]struct {
		answer func(*fakePeer, context.Context) (*response, error)
		cause  string
	}{
		"down": {func(*fakePeer, context.Context) (*response, error) {
			return nil,
				errors.New("connection refused")
		}, "connection refused"},
		"slow": {func(_ *fakePeer, ctx context.Context) (*response, error) {
			<-ctx.Done()
			return nil,
				ctx.Err()
		}, "within 25s"},
		"slow in its body": {func(_ *fakePeer, ctx context.Context) (*response, error) {
			return plain(200, stalled{ctx}),
				nil
		}, "within 25s"},
		"too large": {func(*fakePeer, context.Context) (*response, error) { return plain(200, endless{}), nil },
			"is over 12582912 bytes"},
		"HTML": {func(*fakePeer, context.Context) (*response,
			error) {
			return plain(200, strings.NewReader("<html>")), nil
		}, "is this a master's URL"},
		"a proxy's error": {func(*fakePeer, context.Context) (*response,
			error) {
			return plain(502, strings.NewReader("<html>")), nil
		}, "HTTP 502"},
		"a redirect": {func(*fakePeer, context.Context) (*response, error) { return plain(302, http.NoBody), nil },
			"redirect"},
		"a refusal": {func(*fakePeer, context.Context) (*response, error) {
			return plain(403, strings.NewReader(`{"error":{"code":"not_a_peer","message":"no\u001b[2J"}}`)), nil
		}, "not_a_peer: no?[2J"},
		"signed by another": {func(f *fakePeer, _ context.Context) (*response, error) {
			return (&fakePeer{key: protocol.GenerateKey()}).signed(f.whole()), nil
		}, "not by the expected key"},
		"altered": {func(f *fakePeer, _ context.Context) (*response, error) {
			altered := f.signed(f.whole())
			altered.body = strings.NewReader(f.whole() + " ")
			return altered, nil
		}, "does not verify"},
		"stale": {func(f *fakePeer, _ context.Context) (*response, error) {
			return f.signed(f.body(f.now().Unix()-301, `"publishers":[`+f.records[0]+`]`)), nil
		}, "stale"},
		"its list of servers": {func(f *fakePeer, _ context.Context) (*response, error) {
			return f.signed(f.body(f.now().Unix(), `"servers":[]`)), nil
		}, "no list of publishers"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newFixture(t)
				bad, good := r.first.add(), r.second.add()
				r.first.instead = func(request *http.Request) (*response,
					error) {
					return test.answer(r.first, request.Context())
				}
				done := make(chan error)
				go func() { done <- r.syncer.Sync(t.Context()) }()
				synctest.Wait()
				if !r.holds(good) {
					t.Error("the other peer's record waited")
				}
				r.Check(<-done)
				if s := r.status(); r.holds(bad) || s.State() != "failing" || !strings.Contains(s.LastError, test.cause) {
					t.Errorf("the status is %+v, want the cause %q", s, test.cause)
				}

				r.first.instead = nil
				r.sync()
				if s := r.status(); !r.holds(bad) || s.State() != "ok" || !slices.Equal(r.first.asked, []int64{0, 0}) {
					t.Errorf("once it was well, it was asked %v, and its status is %+v", r.first.asked, s)
				}
			})
		})
	}
}

func TestABadRecordCostsOnlyItselfAndIsReported(t *testing.T) {
	smallOrder := protocol.PublicKey{1}
	for cause, replacements := range map[string][]string{
		"quota may not be string":   {`"quota":4`, `"quota":"4"`},
		"quota is negative":         {`"quota":4`, `"quota":-1`},
		"id is not a publisher's":   {"$id", `p_\n\u001b`},
		"name is missing":           {"Gulch Club", " "},
		"status is not":             {"approved", "pending"},
		"not active or revoked":     {"active", "approved"},
		"updated is missing":        {"$updated", "null"},
		"followed by 64 hex digits": {"$public", "ed25519:zz"},
		"not a usable":              {"$public", smallOrder.String(), "$keyid", string(smallOrder.ID())},
		"is not its key's id":       {"$keyid", "0123456789abcdef"},
		"updated is negative":       {"$updated", "-1"},
	} {
		t.Run(cause, func(t *testing.T) {
			r := newFixture(t)
			r.first.add()
			r.first.add(replacements...)
			r.first.add()
			r.sync()
			r.sync()
			s := r.status()
			if r.count() != 2 || s.State() != "ok" || len(s.Refused) != 1 ||
				!strings.Contains(s.Refused[0].Reason, cause) || !protocol.Printable(s.Refused[0].Publisher) {
				t.Errorf("%d publishers were taken, and the status is %+v", r.count(), s)
			}
			if logged := strings.Count(r.Logged.String(), "record was refused"); logged != 1 {
				t.Errorf("two fetches logged it %d times", logged)
			}
		})
	}
}

func TestAKeyThatAnotherPublisherHoldsIsReportedUntilItsRecordIsMended(t *testing.T) {
	r := newFixture(t)
	ours := r.Approved(0)
	id := r.first.add("$public", ours.Key.Public().String(), "$keyid", string(ours.Key.Public().ID()))
	other := r.first.add()
	r.sync()
	r.first.records = nil
	r.sync()
	holder, err := r.Registry.KeyHolder(t.Context(), ours.Key.Public().ID())
	r.Check(err)
	if s := r.status(); holder.Publisher != ours.ID || !r.holds(other) || len(s.Refused) != 1 ||
		s.Refused[0].Publisher != string(id) {
		t.Fatalf("the key is %s's, and the status is %+v", holder.Publisher, s)
	}
	r.first.add("$id", string(id))
	r.sync()
	if len(r.status().Refused) != 0 {
		t.Errorf("still refused: %+v", r.status().Refused)
	}
}

func TestRefusalsAreBounded(t *testing.T) {
	r := newFixture(t)
	r.first.records = slices.Repeat([]string{"7"}, 10*MaxRefusals)
	r.sync()
	if len(r.status().Refused) != MaxRefusals {
		t.Errorf("%d refusals are kept", len(r.status().Refused))
	}
}

func TestTheCursorFollowsThePeersClockAndOnceADayAsksForEverything(t *testing.T) {
	r := newFixture(t)
	r.first.now = func() time.Time { return r.Now().Add(-200 * time.Second) }
	began := r.first.now().Unix()
	for _, pause := range []time.Duration{time.Minute, WholeEvery, time.Minute, 0} {
		r.sync()
		r.Clock.Advance(pause)
	}
	if want := []int64{0, began - 120, 0, began + 60 + 86400 - 120}; !slices.Equal(r.first.asked, want) {
		t.Errorf("asked since %v, want %v", r.first.asked, want)
	}
}

func TestAFailedWholeFetchDoesNotHoldUpTheNews(t *testing.T) {
	r := newFixture(t)
	r.sync()
	r.Clock.Advance(WholeEvery + time.Minute)
	r.first.instead = func(*http.Request) (*response, error) { return plain(200, endless{}), nil }
	r.sync()
	r.sync()
	if asked := r.first.asked; asked[1] != 0 || asked[2] == 0 {
		t.Errorf("asked since %v", asked)
	}
}

func TestAnUnchangedRecordCostsNoWriteAndAChangedOneMovesTheStamp(t *testing.T) {
	r := newFixture(t)
	r.first.add()
	r.sync()
	moved, err := store.ListChanges.Read(t.Context(), r.Store)
	r.Check(err)
	if moved == 0 {
		t.Error("the stamp did not move")
	}
	r.Clock.Advance(time.Minute)
	r.Spy.Drain()
	r.sync()
	for _, call := range r.Spy.Drain() {
		if writes := call.Method == storetest.Commit || call.Method == storetest.Add; writes &&
			!call.Touches(store.Peer) && !call.Touches(store.PeerStatus) {
			t.Errorf("wrote %v", call.Keys)
		}
	}
}

func TestTheCursorStaysUntilItsWholeAnswerIsStored(t *testing.T) {
	// An approval, the closing of its application and one more approval are three commits.
	for fail := range 3 {
		r := newFixture(t)
		key := protocol.GenerateKey()
		application := r.Apply(key, registry.Contact{DiscordID: "42"})
		r.first.add("$public", key.Public().String(), "$keyid", string(key.Public().ID()))
		r.first.add()
		commits := 0
		r.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
			if call.Method == storetest.Commit && call.Touches(store.Audit) {
				commits++
				if commits == fail+1 {
					return storetest.ErrInjected
				}
			}
			return proceed()
		})
		if err := r.syncer.Sync(t.Context()); !errors.Is(err, storetest.ErrInjected) || r.status().State() != "failing" {
			t.Fatalf("commit %d failed, and the sync gave %v", fail, err)
		}
		r.sync()
		application, err := r.Applications.Get(t.Context(), application.ID)
		r.Check(err)
		if r.count() != 2 || application.Status != protocol.Approved || !slices.Equal(r.first.asked, []int64{0, 0}) {
			t.Errorf("after commit %d failed: %d publishers, an application %s, asked since %v", fail, r.count(),
				application.Status, r.first.asked)
		}
	}
}

func TestAFirstSyncTooBigForOneRunFinishesOverSeveralWithNoWorkRepeated(t *testing.T) {
	const publishers = 10_000
	r := newFixture(t)
	for range publishers {
		r.first.add()
	}
	began, commits, reads := r.Now().Unix(), 0, 0
	r.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
		switch {
		case !call.Touches(store.Publisher):
		case call.Method == storetest.Commit:
			commits++
			r.Clock.Advance(10 * time.Millisecond)
		default:
			reads++
		}
		return proceed()
	})
	for runs := 1; runs <= 3; runs++ {
		start := r.Now()
		r.sync()
		if s := r.status(); r.Now().Sub(start) > RunBudget+time.Second || s.Backlog != publishers-commits ||
			(s.State() == "ok") != (runs == 3) {
			t.Fatalf("run %d took %s, and after %d commits the status is %+v", runs, r.Now().Sub(start), commits, s)
		}
	}
	if commits != publishers || reads != publishers/batchSize || r.count() != publishers {
		t.Errorf("%d commits and %d reads stored %d publishers", commits, reads, r.count())
	}
	r.first.records = nil
	r.sync()
	if !slices.Equal(r.first.asked, []int64{0, 0, 0, began - 120}) {
		t.Errorf("asked since %v, want the last from the first answer's time, %d, less 120", r.first.asked, began)
	}
}

func TestTheAlarmIsRaisedAfterAnHourOfFailureAndEndsWithASuccess(t *testing.T) {
	r := newFixture(t)
	r.first.instead = func(*http.Request) (*response, error) { return nil, errors.New("connection refused") }
	alarms := func() int { return strings.Count(r.Logged.String(), `level=ERROR msg="`+routes.FailingPeer.Message) }
	for _, step := range []struct {
		after time.Duration
		want  int
	}{{0, 0}, {time.Hour - time.Second, 0}, {time.Second, 1}, {time.Minute, 2}} {
		r.Clock.Advance(step.after)
		r.sync()
		if alarms() != step.want {
			t.Fatalf("%d alarms, want %d:\n%s", alarms(), step.want, r.Logged)
		}
	}
	r.first.instead = nil
	r.sync()
	if alarms() != 2 || r.status().LastError == "" {
		t.Errorf("after a success there are %d alarms, and the status is %+v", alarms(), r.status())
	}
}

func TestAPeerThatIsNotTrustedIsNotFetched(t *testing.T) {
	r := newFixture(t, "PEERS_TRUST=none")
	r.first.add()
	r.sync()
	if len(r.first.asked) != 0 || r.count() != 0 || r.status().Trusted {
		t.Errorf("it was asked %v, and its status is %+v", r.first.asked, r.status())
	}
}

func TestANullListIsNoNews(t *testing.T) {
	if got, err := parseAnswer([]byte(`{"master":{"time":5},"publishers":null}`)); err != nil || got.time != 5 ||
		len(got.records)+len(got.refused) != 0 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzParseAnswer(f *testing.F) {
	peer := &fakePeer{key: protocol.GenerateKey(), now: new(storetest.Clock).Now}
	peer.add()
	peer.add(`"approved"`, "null")
	peer.records = append(peer.records, "null", "[]")
	f.Add([]byte(peer.whole()))
	f.Fuzz(func(t *testing.T, body []byte) {
		got, _ := parseAnswer(body)
		for _, record := range got.records {
			raw, _ := json.Marshal(record)
			if _, err := protocol.ParseSharedPublisher(raw, got.time); err != nil || !record.ID.Valid() ||
				!protocol.Printable(record.Name) {
				t.Errorf("took %s: %v", raw, err)
			}
		}
	})
}

func BenchmarkFirstSync(b *testing.B) {
	for _, publishers := range []int{2500, 10_000} {
		b.Run(fmt.Sprint(publishers), func(b *testing.B) {
			for range b.N {
				b.StopTimer()
				r := newFixture(b)
				for range publishers {
					r.first.add()
				}
				b.StartTimer()
				r.sync()
			}
		})
	}
}
