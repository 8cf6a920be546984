// Package prober proves that game servers can be reached. It sends every round
// of probes from one UDP socket, all at once, and takes only the right answer
// from the right address. Its work comes from the master's store, or from
// leases over HTTPS.
//
// A prober that is itself cut off would fail every server. So it fails one that
// was reachable only if it heard some answer between that round's second and
// third attempts: then no one outage, beginning or ending, can have swallowed
// all three. If it is hearing nothing, it asks a few other publishers' servers.
// If they are silent too it holds the verdict, and says so in its pulse.
package prober

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/probing"
)

// Work is where a prober's rounds come from.
type Work interface {
	// Next leaves the prober's pulse, and returns the rounds to begin now. Even
	// with an error, it returns how long to wait before the next call.
	Next(ctx context.Context, cutOff bool) (rounds []Round, wait time.Duration, err error)
	// Dropped counts a packet that was no round's answer.
	Dropped(why Drop)
}

// Round is up to three attempts to reach one server.
type Round struct {
	Job   probing.Job
	Probe protocol.Probe
	// Witnesses are asked before the round may fail. With none, it simply fails.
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
	// A burst of rounds shares a goroutine, since one each would be most of the
	// prober's memory. Bursts are spaced so that their answers fit the socket's buffer.
	burst      = 32
	burstEvery = 8 * time.Millisecond
	// patience bounds each call to the work.
	patience = 20 * time.Second
)

// Prober makes rounds of probes.
type Prober struct {
	Work   Work
	Socket Socket
	Log    *slog.Logger

	ear     ear
	reports reports
	running sync.WaitGroup
}

// Run probes until ctx ends, and then closes the socket.
func (p *Prober) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	p.running.Go(func() {
		p.poll(ctx)
		_ = p.Socket.Close() // only to end the read
	})
	err := p.listen(ctx)
	stop()
	p.running.Wait()
	return err
}

func (p *Prober) poll(ctx context.Context) {
	var lastFault protocol.Code
	for wasCutOff := false; ctx.Err() == nil; {
		cutOff := p.ear.cutOff()
		if cutOff && !wasCutOff {
			p.Log.Warn("no server answers the prober, so it holds its verdicts: check that UDP gets out and back")
		}
		wasCutOff = cutOff

		call, cancel := context.WithTimeout(ctx, patience)
		rounds, wait, err := p.Work.Next(call, cutOff)
		cancel()
		switch fault := protocol.CodeOf(err); {
		case fault == lastFault || ctx.Err() != nil:
		case err != nil:
			p.Log.Error("the prober can't get its work, and keeps trying", "error", err)
		default:
			p.Log.Info("the prober gets its work again")
		}
		lastFault = protocol.CodeOf(err)

		for some := range slices.Chunk(rounds, burst) {
			if p.running.Go(func() { p.probe(ctx, some) }); len(some) == burst {
				sleep(ctx, burstEvery)
			}
		}
		sleep(ctx, wait)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
