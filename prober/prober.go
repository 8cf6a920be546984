// Package prober checks that game servers can be reached over UDP, so that the
// master lists only those that can. Its work comes from the master's store
// (store.go), or from leases over HTTPS (remote.go).
//
// A round is up to three attempts to reach one server, two seconds apart. It
// ends "ok" as soon as the server answers from the probed address, signed with
// its publisher's key. Otherwise it ends after six seconds, "failed" or "held".
// All rounds run at once, on one socket.
//
// A prober is cut off when its own network is down. It would then fail every
// server, and empty the list. So the round of a server that was reachable comes
// with witnesses: a few reachable servers of other publishers. That round fails
// only if the prober heard some answer between its second and third attempts,
// since no single outage can then have lost all three. If nothing is heard in
// the first half of that time, the prober probes the witnesses to get an answer.
//
// If there are no witnesses, or they are silent too, it asks STUN servers (stun.go).
//
// If nothing answers, the round is held: the server stays listed and is tried
// again later, and the prober's pulse (its entry in the master's health report)
// says that it is cut off. A server that was not reachable has nothing to lose, so
// its round fails, as unconfirmed. With nobody to ask, a round simply fails.
package prober

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/probing"
)

// Work is where a prober's rounds come from.
type Work interface {
	// Next records the prober's pulse, and returns the rounds to begin now. Even
	// with an error, it returns how long to wait before the next call.
	Next(ctx context.Context, cutOff bool) (rounds []Round, wait time.Duration, err error)
	// Dropped counts a packet that was no round's answer.
	Dropped(why Drop)
}

// Round is up to three attempts to reach one server.
type Round struct {
	Job   probing.Job
	Probe protocol.Probe
	// Witnesses are servers that should answer, which shows that the prober is not cut off.
	Witnesses []probing.Job
	// Report takes the outcome. It is called once, unless the prober stops first.
	Report func(context.Context, Outcome) error
}

// Outcome is how a round ended.
type Outcome struct {
	probing.Finding
	Answer []byte // the server's datagram, if the result is ok
}

// Drop is why a packet was dropped.
type Drop string

// The reasons.
const (
	Malformed Drop = "malformed" // not an answer at all
	Stray     Drop = "stray"     // not the right answer from the right address
)

const (
	// Up to burstSize rounds share a goroutine, since one each would be most of the
	// prober's memory. Bursts are spaced so that their answers fit the socket's buffer.
	burstSize  = 32
	burstEvery = 8 * time.Millisecond
	// workTimeout bounds each call to the work.
	workTimeout = 20 * time.Second
)

// Prober makes rounds of probes.
type Prober struct {
	Work   Work
	Socket Socket
	STUN   []string // each a host and a port
	Log    *slog.Logger

	pending pendingProbes
	stun    stunRequest
	reports reportQueue
	running sync.WaitGroup
}

// Run probes until ctx ends, and then closes the socket.
func (p *Prober) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	p.running.Go(func() {
		p.poll(ctx)
		_ = p.Socket.Close() // only to end the read
	})
	err := p.readAnswers(ctx)
	stop()
	p.running.Wait()
	return err
}

// poll asks for work and starts its rounds, until ctx ends. It logs each change of state once.
func (p *Prober) poll(ctx context.Context) {
	var lastCode protocol.Code
	wasCutOff := false
	for ctx.Err() == nil {
		cutOff := p.pending.cutOff()
		if cutOff && !wasCutOff {
			p.Log.Warn("no server answers the prober, so it will unlist none for now: " +
				"check that its firewall lets UDP out and back in")
		}
		wasCutOff = cutOff

		callCtx, cancel := context.WithTimeout(ctx, workTimeout)
		rounds, wait, err := p.Work.Next(callCtx, cutOff)
		cancel()
		code := protocol.CodeOf(err)
		switch {
		case code == lastCode || ctx.Err() != nil:
		case err != nil:
			p.Log.Error("the prober can't find out which servers to probe, and keeps trying", "error", err)
		default:
			p.Log.Info("the prober can find out which servers to probe again")
		}
		lastCode = code

		for burst := range slices.Chunk(rounds, burstSize) {
			p.running.Go(func() { p.runRounds(ctx, burst) })
			if len(burst) == burstSize {
				sleep.For(ctx, burstEvery)
			}
		}
		sleep.For(ctx, wait)
	}
}
