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
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/probing"
)

type operation = func(context.Context) error

// addProcesses starts the master's processes. An operation's error is a violation: a refusal or a failure is not.
func (sim *simulation) addProcesses() {
	for _, role := range []struct {
		name           string
		copies, weight int
		build          func(*mastertest.Master) operation
	}{
		{name: "handler", copies: 6, weight: 8, build: sim.handler},
		{name: "player", copies: 1, weight: 6, build: sim.player},
		{name: "copier", copies: 1, weight: 2, build: sim.copier},
		{name: "prober", copies: 2, weight: 5, build: sim.prober},
		{name: "moderator", copies: 1, weight: 3, build: sim.moderator},
		{name: "hider", copies: 1, weight: 2, build: sim.hider},
		{name: "ruler", copies: 1, weight: 1, build: sim.ruler},
		{name: "approver", copies: 1, weight: 1, build: sim.approver},
		{name: "peer", copies: 1, weight: 1, build: sim.peerSync},
		{name: "upkeep", copies: 1, weight: 1, build: sim.upkeep},
	} {
		for range role.copies {
			p, m := sim.addProcess(role.name, role.weight)
			p.operate = role.build(m)
		}
	}
}

// game is one of the few servers that all processes compete for.
type game struct {
	servers.Ref
	key      protocol.SecretKey
	instance protocol.Instance
}

func (sim *simulation) anyGame() game {
	o := pick(sim, sim.operators)
	key, instance := o.keys[sim.random.IntN(5)/4], pick(sim, []protocol.Instance{"a", "a", "b", "b", "c"})
	return game{servers.Ref{Publisher: o.id, ID: protocol.NewServerID(key.Public().ID(), instance)}, key, instance}
}

// answersProbes is the simulated network: a game answers probes on even ports.
func answersProbes(port uint16) bool { return port%2 == 0 }

// request is a signed request, which may be sent more than once.
type request struct {
	game
	method, authorization string
	body                  []byte
	closes                bool
	accepted              int
}

func (sim *simulation) handler(m *mastertest.Master) operation {
	m.Router.Add(routes.Publish, publish.New(m.Master).Handler)
	return func(ctx context.Context) error {
		name, r := "replay", (*request)(nil)
		if recent := sim.requests[max(0, len(sim.requests)-4):]; len(recent) > 0 && sim.random.IntN(8) == 0 {
			r = pick(sim, recent)
		} else {
			name, r = sim.newRequest()
		}
		c := m.Client(r.key)
		sent, _ := c.Request(ctx, r.method, "/v1/servers/"+string(r.ID), r.body)
		sent.Header.Set("Authorization", r.authorization)
		arrived := sim.clock.Now()
		answer, err := c.Do(sent)
		if err != nil {
			return err
		}
		code := sim.count(name, answer.Err())
		if code != protocol.CodeReplay && code != protocol.CodeInternal && code != protocol.CodeClock {
			r.accepted++
			if r.accepted > 1 {
				return fmt.Errorf("invariant 1: a nonce was accepted twice, the second time with %q", code)
			}
		}
		if code == "" && r.closes && arrived.After(sim.closed[r.Ref]) {
			sim.closed[r.Ref] = arrived
		}
		return nil
	}
}

func (sim *simulation) newRequest() (name string, r *request) {
	name, r = "close", &request{game: sim.anyGame(), method: http.MethodPut, closes: true}
	p := protocol.Publish{Protocol: protocol.Version, Instance: r.instance, Closed: true}
	switch roll := sim.random.IntN(12); roll {
	case 0:
		r.method = http.MethodDelete
	case 1:
	default:
		// Mostly the host key that it had, which makes a heartbeat; and mostly a newer listing.
		if _, known := sim.hostOf[r.Ref]; !known || roll < 5 {
			sim.hostOf[r.Ref] = sim.random.IntN(len(sim.hosts))
		}
		if _, known := sim.nameOf[r.Ref]; !known || sim.random.IntN(8) == 0 {
			sim.nameOf[r.Ref] = pick(sim, gameNames)
		}
		host := sim.hostOf[r.Ref]
		sim.sequences[host] += uint32(min(1, sim.random.IntN(3)))
		listing := protocol.Listing{Sequence: sim.sequences[host], Time: uint32(sim.clock.Now().Unix()), Name: sim.nameOf[r.Ref]}
		name, r.closes, p.Closed = "publish", false, false
		p.Listing, p.TunnelPort = listing.Sign(sim.hosts[host]), pick(sim, []uint16{2302, 2302, 2302, 2302, 2303, 2304})
	}
	if r.method == http.MethodPut {
		r.body, _ = protocol.Marshal(p)
	}
	signed := protocol.Request{
		Master: sim.home.Key.ID(), Method: r.method, Path: "/v1/servers/" + string(r.ID), Body: r.body,
	}
	r.authorization = signed.Sign(r.key, sim.clock.Now().Unix(), protocol.NewNonce()).String()
	sim.requests = append(sim.requests, r)
	return name, r
}

func (sim *simulation) player(m *mastertest.Master) operation {
	m.Router.Add(routes.List, list.New(m.Master).Handler)
	return func(ctx context.Context) error {
		asked, visible := sim.clock.Now(), sim.visibleBefore()
		answer, err := m.Client(protocol.SecretKey{}).Get(ctx, "/v1/servers")
		if err != nil {
			return err
		}
		got, err := client.Decode[protocol.List](answer)
		sim.count("list", err)
		for _, entry := range got.Servers {
			sim.seen["list: entry"]++
			if err := sim.checkEntry(entry, asked, visible); err != nil {
				return err
			}
		}
		return nil
	}
}

func (sim *simulation) prober(m *mastertest.Master) operation {
	work := prober.OnStore(m.Master, nil).Work
	var rounds []prober.Round
	return func(ctx context.Context) (err error) {
		if len(rounds) == 0 {
			rounds, _, err = work.Next(ctx, false)
			sim.count("due", err)
			return nil
		}
		// The result is reported in a later operation, by when anything may have happened.
		round, finding := rounds[0], probing.Finding{Result: protocol.RoundFailed}
		rounds = rounds[1:]
		if answersProbes(round.Job.Target.Port()) {
			finding.Result = protocol.RoundOK
		}
		sim.count("probe", round.Report(ctx, prober.Outcome{Finding: finding}))
		return nil
	}
}

// decide makes a decision under a name of its own, and reports whether it is known to hold.
func (sim *simulation) decide(operation string, notices int, operate func(by audit.Actor) (audit.Outcome, error)) bool {
	d := &decision{notices: notices}
	name := fmt.Sprint("decision ", len(sim.decisions))
	sim.decisions[name] = d
	outcome, err := operate(audit.Actor{Via: audit.CommandLine, Name: name})
	code := sim.count(operation, err)
	d.made, d.notMade = outcome.Changed, !outcome.Changed && code != protocol.CodeInternal
	sim.stale = true
	return err == nil
}

// moderator is the only process that changes our word, but for the end of a timer, so it knows what that must be.
func (sim *simulation) moderator(m *mastertest.Master) operation {
	return func(ctx context.Context) error {
		id := pick(sim, sim.operators).id
		status := pick(sim, []protocol.Status{ // "" changes the quota instead
			protocol.Suspended,
			protocol.Approved, protocol.Approved, protocol.Approved, protocol.Approved, protocol.Approved,
			"", "", "",
		})
		if id == sim.operators[0].id && sim.random.IntN(60) == 0 {
			status = protocol.Revoked
		}
		if status != "" {
			delete(sim.suspendedOrRevoked, id)
		}
		notices := map[protocol.Status]int{protocol.Suspended: 1, protocol.Revoked: 1}[status]
		length := sim.anyLength()
		held := sim.decide("standing", notices, func(by audit.Actor) (audit.Outcome, error) {
			switch status {
			case protocol.Suspended:
				return m.Registry.Suspend(ctx, by, id, by.Name, length)
			case protocol.Revoked:
				return m.Registry.Revoke(ctx, by, id, by.Name)
			case protocol.Approved:
				return m.Registry.Resume(ctx, by, id)
			default:
				return m.Registry.SetQuota(ctx, by, id, 1+sim.random.IntN(startingQuota))
			}
		})
		if timed := status == protocol.Suspended && length != 0; held && status != "" && !timed {
			sim.suspendedOrRevoked[id] = status != protocol.Approved
		}
		return nil
	}
}

func (sim *simulation) hider(m *mastertest.Master) operation {
	return func(ctx context.Context) error {
		s, hide, length := sim.anyGame(), sim.random.IntN(4) == 0, sim.anyLength()
		for try := 0; hide && try < 8 && !sim.live(sim.records[s.Ref]); try++ {
			s = sim.anyGame() // the hide of a live game has the most to follow
		}
		delete(sim.hidden, s.Ref)
		if sim.decide("flag", map[bool]int{true: 1}[hide], func(by audit.Actor) (audit.Outcome, error) {
			if !hide {
				return m.Registry.Unhide(ctx, by, s.Publisher, s.ID)
			}
			return m.Servers.Hide(ctx, by, s.Ref, by.Name, length)
		}) && (!hide || length == 0) {
			sim.hidden[s.Ref] = hide
		}
		return nil
	}
}

func (sim *simulation) approver(m *mastertest.Master) operation {
	return func(ctx context.Context) error {
		key := protocol.GenerateKey()
		nonce, err := m.Applications.Challenge(ctx, "")
		var a applications.Application
		apply := func(by audit.Actor) (_ audit.Outcome, err error) {
			a, err = m.Applications.Apply(ctx, by, applications.Form{
				Name: by.Name, Key: key.Public(), Servers: 1, Proof: applications.Prove(key, nonce),
			})
			return audit.Outcome{Changed: err == nil}, err
		}
		if err != nil || !sim.decide("apply", 0, apply) {
			return nil
		}
		sim.decide("approve", 0, func(by audit.Actor) (audit.Outcome, error) {
			verdict, err := m.Applications.Approve(ctx, by, a.ID, 0)
			return verdict.Outcome, err
		})
		return nil
	}
}

// peerSync has the peer change its word on the publisher that it approved, and then fetches from it.
func (sim *simulation) peerSync(m *mastertest.Master) operation {
	syncer, id := sim.syncer(m.Master), sim.operators[2].id
	return func(ctx context.Context) error {
		_, err := sim.peer.Registry.Resume(ctx, mastertest.Admin, id)
		if sim.random.IntN(8) == 0 {
			_, err = sim.peer.Registry.Suspend(ctx, mastertest.Admin, id, "", 0)
		}
		sim.count("sync", syncer.Sync(ctx))
		return err
	}
}

func (sim *simulation) upkeep(m *mastertest.Master) operation {
	job := upkeep.New(m.Master).Job
	return func(ctx context.Context) error {
		sim.count("upkeep", job(ctx))
		return nil
	}
}
