package simulation

import (
	"context"
	"fmt"
	"net/http"

	"github.com/opence-serverless/master/functions/list"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/probing"
)

type operation = func(context.Context) error

// cast gives the world its actors. An operation's error is a violation: a refusal or a failure is not.
func (w *world) cast() {
	for _, role := range []struct {
		name          string
		copies, eager int
		play          func(*mastertest.Master) operation
	}{
		{"handler", 6, 8, w.handler}, {"player", 1, 6, w.player}, {"prober", 2, 5, w.prober}, {"moderator", 1, 3, w.moderator},
		{"flagger", 1, 2, w.flagger}, {"approver", 1, 1, w.approver}, {"peer", 1, 1, w.peering}, {"upkeep", 1, 1, w.upkeep},
	} {
		for range role.copies {
			a, process := w.join(role.name, role.eager)
			a.operate = role.play(process)
		}
	}
}

// game is one of the few servers that all actors fight over.
type game struct {
	servers.Ref
	key      protocol.SecretKey
	instance protocol.Instance
}

func (w *world) anyGame() game {
	o := pick(w, w.operators)
	key, instance := o.keys[w.random.IntN(5)/4], pick(w, []protocol.Instance{"a", "a", "b", "b", "c"})
	return game{servers.Ref{Publisher: o.id, ID: protocol.NewServerID(key.Public().ID(), instance)}, key, instance}
}

// answers is the simulated network: a game answers probes on even ports.
func answers(port uint16) bool { return port%2 == 0 }

// request is a signed request, which may be sent more than once.
type request struct {
	game
	method, authorization string
	body                  []byte
	closes                bool
	accepted              int
}

func (w *world) handler(m *mastertest.Master) operation {
	m.Router.Add(routes.Publish, publish.New(m.Master).Handler)
	return func(ctx context.Context) error {
		name, r := "replay", (*request)(nil)
		if recent := w.requests[max(0, len(w.requests)-4):]; len(recent) > 0 && w.random.IntN(8) == 0 {
			r = pick(w, recent)
		} else {
			name, r = w.newRequest()
		}
		c := m.Client(r.key)
		sent, _ := c.Request(ctx, r.method, "/v1/servers/"+string(r.ID), r.body)
		sent.Header.Set("Authorization", r.authorization)
		arrived := w.clock.Now()
		answer, err := c.Do(sent)
		if err != nil {
			return err
		}
		code := w.note(name, answer.Err())
		if code != protocol.CodeReplay && code != protocol.CodeInternal && code != protocol.CodeClock {
			if r.accepted++; r.accepted > 1 {
				return fmt.Errorf("invariant 1: a nonce was accepted twice, the second time with %q", code)
			}
		}
		if code == "" && r.closes && arrived.After(w.closed[r.Ref]) {
			w.closed[r.Ref] = arrived
		}
		return nil
	}
}

func (w *world) newRequest() (name string, r *request) {
	name, r = "close", &request{game: w.anyGame(), method: http.MethodPut, closes: true}
	p := protocol.Publish{Protocol: protocol.Version, Instance: r.instance, Closed: true}
	switch roll := w.random.IntN(12); roll {
	case 0:
		r.method = http.MethodDelete
	case 1:
	default:
		// Mostly the host key that it had, which makes a heartbeat; and mostly a newer listing.
		if _, known := w.hostOf[r.Ref]; !known || roll < 5 {
			w.hostOf[r.Ref] = w.random.IntN(len(w.hosts))
		}
		host := w.hostOf[r.Ref]
		w.sequences[host] += uint32(min(1, w.random.IntN(3)))
		listing := protocol.Listing{Sequence: w.sequences[host], Time: uint32(w.clock.Now().Unix())}
		name, r.closes, p.Closed = "publish", false, false
		p.Listing, p.TunnelPort = listing.Sign(w.hosts[host]), pick(w, []uint16{2302, 2302, 2302, 2302, 2303, 2304})
	}
	if r.method == http.MethodPut {
		r.body, _ = protocol.Marshal(p)
	}
	signed := protocol.Request{Master: w.home.Key.ID(), Method: r.method, Path: "/v1/servers/" + string(r.ID), Body: r.body}
	r.authorization = signed.Sign(r.key, w.clock.Now().Unix(), protocol.NewNonce()).String()
	w.requests = append(w.requests, r)
	return name, r
}

func (w *world) player(m *mastertest.Master) operation {
	m.Router.Add(routes.List, list.New(m.Master).Handler)
	return func(ctx context.Context) error {
		asked, settled := w.clock.Now(), w.settledBy()
		answer, err := m.Client(protocol.SecretKey{}).Get(ctx, "/v1/servers")
		if err != nil {
			return err
		}
		got, err := client.Decode[protocol.List](answer)
		w.note("list", err)
		for _, entry := range got.Servers {
			w.seen["list: entry"]++
			if err := w.checkEntry(entry, asked, settled); err != nil {
				return err
			}
		}
		return nil
	}
}

func (w *world) prober(m *mastertest.Master) operation {
	work := prober.OnStore(m.Master, nil).Work
	var rounds []prober.Round
	return func(ctx context.Context) (err error) {
		if len(rounds) == 0 {
			rounds, _, err = work.Next(ctx, false)
			w.note("due", err)
			return nil
		}
		// The verdict comes in a later operation, by when anything may have happened.
		round, finding := rounds[0], probing.Finding{Result: protocol.RoundFailed}
		if rounds = rounds[1:]; answers(round.Job.Target.Port()) {
			finding.Result = protocol.RoundOK
		}
		w.note("probe", round.Report(ctx, prober.Outcome{Finding: finding}))
		return nil
	}
}

// decide makes a decision under a name of its own, and reports whether it is known to hold.
func (w *world) decide(operation string, notices int, operate func(actor audit.Actor) (audit.Outcome, error)) bool {
	d := &decision{notices: notices}
	name := fmt.Sprint("decision ", len(w.decisions))
	w.decisions[name] = d
	outcome, err := operate(audit.Actor{Door: audit.CommandLine, Name: name})
	code := w.note(operation, err)
	d.made, d.unmade = outcome.Changed, !outcome.Changed && code != protocol.CodeInternal
	w.stale = true
	return err == nil
}

// moderator is the only actor that changes our word, so it knows what that must be.
func (w *world) moderator(m *mastertest.Master) operation {
	return func(ctx context.Context) error {
		id := pick(w, w.operators).id
		status := pick(w, []protocol.Status{protocol.Suspended, protocol.Approved, protocol.Approved, protocol.Approved, protocol.Approved, protocol.Approved, "", "", ""})
		if id == w.operators[0].id && w.random.IntN(60) == 0 {
			status = protocol.Revoked
		}
		if status != "" {
			delete(w.barred, id)
		}
		held := w.decide("standing", map[protocol.Status]int{protocol.Suspended: 1, protocol.Revoked: 1}[status], func(actor audit.Actor) (audit.Outcome, error) {
			switch status {
			case protocol.Suspended:
				return m.Registry.Suspend(ctx, actor, id, actor.Name)
			case protocol.Revoked:
				return m.Registry.Revoke(ctx, actor, id, actor.Name)
			case protocol.Approved:
				return m.Registry.Resume(ctx, actor, id)
			default:
				return m.Registry.SetQuota(ctx, actor, id, 1+w.random.IntN(startingQuota))
			}
		})
		if held && status != "" {
			w.barred[id] = status != protocol.Approved
		}
		return nil
	}
}

func (w *world) flagger(m *mastertest.Master) operation {
	return func(ctx context.Context) error {
		s, hide := w.anyGame(), w.random.IntN(4) == 0
		delete(w.hidden, s.Ref)
		if w.decide("flag", map[bool]int{true: 1}[hide], func(actor audit.Actor) (audit.Outcome, error) {
			return m.Registry.SetHidden(ctx, actor, s.Publisher, s.ID, hide, actor.Name)
		}) {
			w.hidden[s.Ref] = hide
		}
		return nil
	}
}

func (w *world) approver(m *mastertest.Master) operation {
	return func(ctx context.Context) error {
		key := protocol.GenerateKey()
		nonce, err := m.Registry.Challenge(ctx, "")
		var a registry.Application
		if err != nil || !w.decide("apply", 0, func(actor audit.Actor) (_ audit.Outcome, err error) {
			a, err = m.Registry.Apply(ctx, actor, registry.Form{Name: actor.Name, Key: key.Public(), Servers: 1, Proof: registry.Prove(key, nonce)})
			return audit.Outcome{Changed: err == nil}, err
		}) {
			return nil
		}
		w.decide("verdict", 0, func(actor audit.Actor) (audit.Outcome, error) {
			verdict, err := m.Registry.Approve(ctx, actor, a.ID, 0)
			return verdict.Outcome, err
		})
		return nil
	}
}

// peering has the peer change its word on the publisher that it approved, and then fetches from it.
func (w *world) peering(m *mastertest.Master) operation {
	syncer, id := w.syncer(m.Master), w.operators[2].id
	return func(ctx context.Context) error {
		_, err := w.peer.Registry.Resume(ctx, mastertest.Admin, id)
		if w.random.IntN(8) == 0 {
			_, err = w.peer.Registry.Suspend(ctx, mastertest.Admin, id, "")
		}
		w.note("sync", syncer.Sync(ctx))
		return err
	}
}

func (w *world) upkeep(m *mastertest.Master) operation {
	job := upkeep.New(m.Master).Job
	return func(ctx context.Context) error {
		w.note("upkeep", job(ctx))
		return nil
	}
}
