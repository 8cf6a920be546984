package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/keys"
	"github.com/opence-serverless/master/functions/peersync"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
	"github.com/opence-serverless/master/shared/web/pagetext"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// fixture is a master with a publisher, its listed server, and a pending application.
type fixture struct {
	*mastertest.Master
	ctx       context.Context
	peer      *mastertest.Master
	operator  mastertest.Operator
	game      protocol.Publish
	server    protocol.ServerID
	pending   applications.Application
	ownerID   string
	playerKey protocol.PublicKey
}

var (
	admin  = mastertest.Admin
	player = players.Player{ID: 80351110224678912, Name: "nelly"}
)

func newFixture(t *testing.T) *fixture {
	home, peer := mastertest.New(t), mastertest.New(t)
	s := &fixture{
		ctx: t.Context(), ownerID: "100", playerKey: protocol.GenerateKey().Public(),
		peer: peer.Twin("PEERS=https://master.test " + home.Key.String()),
	}
	s.peer.Serve(routes.PeerSync, peersync.New)
	s.Master = home.Twin("PEERS=https://master.test "+peer.Key.String(), "DISCORD_GUILD=1", "DISCORD_CHANNEL=2",
		"PUBLISH_MIN_INTERVAL=0")
	s.Serve(routes.Publish, publish.New)
	s.Serve(routes.Keys, keys.New)

	s.operator = s.Approved(0)
	s.operator.Key = protocol.GenerateKey()
	application := s.Apply(s.operator.Key, registry.Contact{DiscordID: s.ownerID})
	verdict, err := s.Applications.Approve(s.ctx, admin, application.ID, 0)
	s.Check(err)
	s.operator.ID = verdict.Application.Publisher
	s.pending = s.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: "200"})
	game := s.operator.Game("main")
	// Items are compared by size, and a restart stores the start of the old host key as a number of varying length.
	game.Host = protocol.NewSecretKey([32]byte{1})
	s.game, s.server = game.Next(), game.ID()
	s.Check(s.send(s.operator, s.game))
	s.Check(s.Players().Link(s.ctx, player, s.playerKey))
	return s
}

func (s *fixture) serverRef() servers.Ref { return servers.Ref{Publisher: s.operator.ID, ID: s.server} }

func (s *fixture) send(o mastertest.Operator, p protocol.Publish) error {
	return errorOf(s.Client(o.Key).Publish(s.ctx, p))
}

func (s *fixture) signed(method, target, body string) error {
	answer, err := s.Client(s.operator.Key).Signed(s.ctx, method, target, []byte(body))
	return errors.Join(err, answer.Err())
}

func errorOf[T any](_ T, err error) error { return err }

// noSetup wraps an operation that needs no more than the new fixture has.
func noSetup(operate func(*fixture) error) func(*fixture) func() error {
	return func(s *fixture) func() error { return func() error { return operate(s) } }
}

// atomic operations take effect whole or not at all. Each prepares a fixture, and returns what to do in it.
var atomic = map[string]func(*fixture) func() error{
	"heartbeat": noSetup(func(s *fixture) error { return s.send(s.operator, s.game) }),
	"admission": noSetup(func(s *fixture) error { return s.send(s.operator, s.operator.Game("other").Next()) }),
	"restart":   noSetup(func(s *fixture) error { return s.send(s.operator, s.operator.Game("main").Next()) }),
	"close":     noSetup(func(s *fixture) error { return errorOf(s.operator.Game("main").Close(s.ctx)) }),
	"delete": noSetup(func(s *fixture) error {
		return s.signed(http.MethodDelete, "/v1/servers/"+string(s.server), "")
	}),
	"takeover": func(s *fixture) func() error {
		rival := s.Approved(0)
		s.Check(errorOf(s.Registry.Suspend(s.ctx, admin, s.operator.ID, "", 0)))
		return func() error { return s.send(rival, s.game) }
	},
	"probe result": func(s *fixture) func() error {
		live, _ := s.Servers.Live(s.ctx)
		return func() error {
			return s.Probes.ReportResult(s.ctx, "", probing.JobOf(&live[0]), probing.Finding{Result: protocol.RoundOK})
		}
	},
	"add a key by request": noSetup(func(s *fixture) error {
		return s.signed(http.MethodPost, "/v1/keys", fmt.Sprintf(`{"public_key":%q}`, s.playerKey))
	}),
	"apply": func(s *fixture) func() error {
		key := protocol.GenerateKey()
		nonce, _ := s.Applications.Challenge(s.ctx, "300")
		form := applications.Form{
			Name: "Club", Key: key.Public(), Servers: 1, Proof: applications.Prove(key, nonce),
			Contact: registry.Contact{DiscordID: "300"},
		}
		return func() error { return errorOf(s.Applications.Apply(s.ctx, admin, form)) }
	},
	"approve":  noSetup(func(s *fixture) error { return errorOf(s.Applications.Approve(s.ctx, admin, s.pending.ID, 0)) }),
	"deny":     noSetup(func(s *fixture) error { return errorOf(s.Applications.Deny(s.ctx, admin, s.pending.ID, "no")) }),
	"withdraw": noSetup(func(s *fixture) error { return s.Applications.Withdraw(s.ctx, "200", s.pending.ID) }),
	"block":    noSetup(func(s *fixture) error { return errorOf(s.Applications.Block(s.ctx, admin, "300", "spam")) }),
	"alerts":   noSetup(func(s *fixture) error { return s.Applications.SetAlerts(s.ctx, s.ownerID, true) }),
	"suspend": noSetup(func(s *fixture) error {
		return errorOf(s.Registry.Suspend(s.ctx, admin, s.operator.ID, "spam", 0))
	}),
	"revoke": noSetup(func(s *fixture) error {
		return errorOf(s.Registry.Revoke(s.ctx, admin, s.operator.ID, "spam"))
	}),
	"quota": noSetup(func(s *fixture) error { return errorOf(s.Registry.SetQuota(s.ctx, admin, s.operator.ID, 12)) }),
	"rename": noSetup(func(s *fixture) error {
		return errorOf(s.Registry.Rename(s.ctx, admin, s.operator.ID, "New"))
	}),
	"add a key": noSetup(func(s *fixture) error {
		return errorOf(s.Registry.AddKey(s.ctx, admin, s.operator.ID, s.playerKey))
	}),
	"revoke key": noSetup(func(s *fixture) error {
		return errorOf(s.Applications.RevokeOwnKey(s.ctx, s.ownerID, s.operator.Key.Public().ID()))
	}),
	"hide": noSetup(func(s *fixture) error {
		return errorOf(s.Servers.Hide(s.ctx, admin, s.serverRef(), "name", 0))
	}),
	"trust": noSetup(func(s *fixture) error {
		return errorOf(s.Servers.SetTrusted(s.ctx, admin, s.serverRef(), true))
	}),
	"resume": func(s *fixture) func() error {
		s.Check(errorOf(s.Registry.Suspend(s.ctx, admin, s.operator.ID, "", 0)))
		return func() error { return errorOf(s.Registry.Resume(s.ctx, admin, s.operator.ID)) }
	},
	"sign in": func(s *fixture) func() error {
		signIns := sessions.New(s.Store, s.Now)
		link, _ := signIns.NewLink(s.ctx, admin, "https://master.test")
		token := sessions.Token(path.Base(strings.ReplaceAll(link, "=", "/")))
		return func() error { return errorOf(signIns.SignIn(s.ctx, token, sessions.Browser{})) }
	},
	"link": noSetup(func(s *fixture) error {
		return s.Players().Link(s.ctx, players.Player{ID: player.ID + 1, Name: "other"}, s.playerKey)
	}),
	"unlink": noSetup(func(s *fixture) error {
		return errorOf(s.Players().Unlink(s.ctx, admin, player.ID, s.playerKey.ID()))
	}),
	"revoke a link": noSetup(func(s *fixture) error {
		return errorOf(s.Players().Revoke(s.ctx, admin, player.ID, "cheating"))
	}),
	"netlist rule": noSetup(func(s *fixture) error {
		target, _ := netlist.ParseTarget("AS64500")
		return errorOf(s.Netlist().SetRule(s.ctx, admin, netlist.Rule{Action: netlist.Block, Target: target}))
	}),
	"page text": noSetup(func(s *fixture) error {
		return errorOf(pagetext.New(s.Store, s.Now).Set(s.ctx, admin, pagetext.Privacy, []byte("Ours."), false))
	}),
}

// resumable operations may be reported failed with some or all done, and finish when they are run again.
var resumable = map[string]func(*fixture) func() error{
	// It only deletes, so it leaves no version of its own to find after a lost answer.
	"forget a link": noSetup(func(s *fixture) error { return errorOf(s.Players().DeleteData(s.ctx, player.ID)) }),
	"upkeep": func(s *fixture) func() error {
		s.Check(errorOf(s.Applications.Deny(s.ctx, admin, s.pending.ID, "no")))
		s.Clock.Advance(applications.ClosedRetention - 25*time.Hour)
		s.Check(s.send(s.operator, s.operator.Game("main").Next()))
		s.Clock.Advance(25 * time.Hour)
		job := s.Serve(routes.Upkeep, upkeep.New).Job
		return func() error { return job(s.ctx) }
	},
	"peer sync": func(s *fixture) func() error {
		s.peer.Approved(0)
		s.peer.Approved(0)
		syncer := &peers.Syncer{
			Key: *s.Secret, Settings: s.Settings, Registry: s.Registry, Store: s.Store, Now: s.Now,
			Log: s.Log, Transport: s.peer.Client(*s.Secret).HTTP.Transport,
		}
		return func() error { return syncer.Sync(s.ctx) }
	},
	"import": func(s *fixture) func() error {
		var text bytes.Buffer
		_, err := backup.Full(s.ctx, &text, s.Store, s.Key.ID(), s.Now())
		s.Check(err)
		contents, err := backup.Read(bytes.NewReader(text.Bytes()))
		s.Check(err)
		s.Memory.Wipe(store.Registry)
		importer := &backup.Importer{
			Self: s.Key.ID(), Settings: s.Settings, Registry: s.Registry, Store: s.Store, Now: s.Now, Log: s.Log,
		}
		return func() error { return errorOf(importer.Import(s.ctx, admin, contents)) }
	},
}

// trackChanges returns a function that says what has changed since now, by kind and
// size, which is the same in every fixture though the ids differ.
func (s *fixture) trackChanges(ignored ...store.Kind) func() []string {
	read := func() map[store.Key]store.Item {
		items := map[store.Key]store.Item{}
		for _, it := range slices.Concat(s.Memory.Items(store.Registry), s.Memory.Items(store.Live)) {
			decides := it.Kind.Table == store.Registry ||
				slices.Contains([]store.Kind{
					store.Server, store.PublisherLock, store.HostKeyLock, store.Session, store.SignIn,
				}, it.Kind)
			if decides && !slices.Contains(ignored, it.Kind) {
				items[it.Key] = it
			}
		}
		return items
	}
	before := read()
	return func() (changes []string) {
		after := read()
		for key, it := range after {
			if it.Version != before[key].Version {
				changes = append(changes, fmt.Sprint("put ", key.Kind.Name, " ", len(it.Data)))
			}
		}
		for key := range before {
			if !after[key].Exists() {
				changes = append(changes, "delete "+key.Kind.Name)
			}
		}
		slices.Sort(changes)
		return changes
	}
}

// failNthCall runs operate with its nth storage call failed, and reports whether it made that many.
func (s *fixture) failNthCall(n int, applied bool, operate func() error) (reached bool, err error) {
	var mu sync.Mutex
	s.Spy.Intercept(func(_ context.Context, _ storetest.Call, proceed func() error) error {
		mu.Lock()
		defer mu.Unlock()
		n--
		if n != 0 {
			return proceed()
		}
		if applied {
			_ = proceed()
		}
		return storetest.ErrInjected
	})
	defer s.Spy.Intercept(nil)
	err = operate()
	return n <= 0, err
}

// failEachCall fails each storage call of an operation in turn, both ways, in a new fixture each time.
func failEachCall(t *testing.T, prepare func(*fixture) func() error, allOrNothing bool, ignored ...store.Kind) {
	t.Parallel()
	s := newFixture(t)
	operate := prepare(s)
	changes := s.trackChanges(ignored...)
	s.Check(operate())
	want := changes()
	if len(want) == 0 {
		t.Fatal("the operation changes nothing")
	}
	for n, reached := 1, true; reached; n++ {
		for _, applied := range []bool{false, true} {
			s = newFixture(t)
			operate = prepare(s)
			changes = s.trackChanges(ignored...)
			var err error
			reached, err = s.failNthCall(n, applied, operate)
			switch got := changes(); {
			case err != nil && protocol.CodeOf(err) != protocol.CodeInternal:
				t.Fatalf("call %d (applied: %t) failed, and that was reported as %s: %v", n, applied,
					protocol.CodeOf(err), err)
			case allOrNothing && (err != nil) != (len(got) == 0):
				t.Fatalf("call %d (applied: %t) failed: the result is %v, but the changes are %q", n, applied, err, got)
			case err != nil:
				s.Check(operate())
			}
			if got := changes(); !slices.Equal(got, want) {
				t.Fatalf("call %d (applied: %t) failed, with the result %v:\nthe changes are %q\nwant %q", n, applied,
					err, got, want)
			}
		}
	}
}

func TestWhicheverCallFailsAnOperationIsWholeOrNothingAndSaysWhich(t *testing.T) {
	for name, prepare := range atomic {
		t.Run(name, func(t *testing.T) { failEachCall(t, prepare, true) })
	}
}

func TestWhicheverCallFailsAJobFinishesWhenRunAgain(t *testing.T) {
	for name, prepare := range resumable {
		// Each run has audit entries of its own.
		t.Run(name, func(t *testing.T) { failEachCall(t, prepare, false, store.Audit) })
	}
}
