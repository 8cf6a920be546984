package prober_test

import (
	"context"
	"log/slog"
	"maps"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/probing"
)

var (
	masterID    = protocol.NewSecretKey([32]byte{1}).Public().ID()
	publisher   = protocol.NewSecretKey([32]byte{2})
	stranger    = protocol.NewSecretKey([32]byte{3})
	gameAddress = netip.MustParseAddrPort("8.8.4.4:2302")
)

// nthAddress returns one of many public addresses.
func nthAddress(n int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{9, 9, byte(n >> 8), byte(n)}), 2302)
}

func jobAt(target netip.AddrPort) probing.Job {
	return probing.Job{Key: publisher.Public(), Target: target, Source: target.Addr()}
}

// fakeWork is a running prober's Work, whose rounds the test hands it.
type fakeWork struct {
	network
	socket *socket
	stop   func()

	mu      sync.Mutex
	queued  []prober.Round
	dropped map[prober.Drop]int
	cutOff  bool
}

// roundEnd is how and when a round ended.
type roundEnd struct {
	prober.Outcome
	after time.Duration
}

func withFakeWork(t *testing.T, test func(*testing.T, *fakeWork)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &fakeWork{dropped: map[prober.Drop]int{}}
		w.socket = w.Socket()
		w.stop = run(t, &prober.Prober{Work: w, Socket: w.socket, Log: slog.New(slog.DiscardHandler)})
		test(t, w)
	})
}

// run runs a prober until the result is called, or the test ends.
func run(t *testing.T, p *prober.Prober) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- p.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Errorf("the prober ended with %v", err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func (w *fakeWork) Next(_ context.Context, cutOff bool) ([]prober.Round, time.Duration, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	rounds := w.queued
	w.queued, w.cutOff = nil, cutOff
	return rounds, 10 * time.Millisecond, nil
}

func (w *fakeWork) Dropped(why prober.Drop) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dropped[why]++
}

// pulse returns what the prober says of itself, a moment from now.
func (w *fakeWork) pulse() (cutOff bool, dropped map[prober.Drop]int) {
	time.Sleep(50 * time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cutOff, maps.Clone(w.dropped)
}

func (w *fakeWork) begin(job probing.Job, witnesses ...probing.Job) <-chan roundEnd {
	began, ended := time.Now(), make(chan roundEnd, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queued = append(w.queued, prober.Round{
		Job: job, Probe: protocol.Probe{Master: masterID, Nonce: protocol.NewNonce()}, Witnesses: witnesses,
		Report: func(_ context.Context, o prober.Outcome) error {
			ended <- roundEnd{o, time.Since(began).Truncate(100 * time.Millisecond)}
			return nil
		},
	})
	return ended
}

// game puts a game that answers at an address, and returns its job.
func (w *fakeWork) game(at netip.AddrPort) probing.Job {
	w.Put(at, answering(masterID, publisher, at))
	return jobAt(at)
}

func (e roundEnd) want(t *testing.T, result protocol.RoundResult, after time.Duration) {
	t.Helper()
	if e.Result != result || e.after != after {
		t.Errorf("the round ended %s after %s, want %s after %s", e.Result, e.after, result, after)
	}
}

func TestASilentServerGetsThreeAttemptsTwoSecondsApartAndFailsAfterSix(t *testing.T) {
	withFakeWork(t, func(t *testing.T, w *fakeWork) {
		(<-w.begin(jobAt(gameAddress))).want(t, protocol.RoundFailed, 6*time.Second)
		sent := w.socket.Sent()
		if len(sent) != 3 {
			t.Fatalf("sent %d packets, want 3", len(sent))
		}
		for i, p := range sent {
			probe, valid := protocol.ParseProbe(p.Data)
			if !valid || probe.Master != masterID || p.Peer != gameAddress || !cmp.Equal(p.Data, sent[0].Data) {
				t.Errorf("attempt %d is %x to %s, want the round's one probe", i+1, p.Data, p.Peer)
			}
			if after := p.At.Sub(sent[0].At); after != time.Duration(2*i)*time.Second {
				t.Errorf("attempt %d came %s after the first", i+1, after)
			}
		}
	})
}

func TestAnAnswerToAnyAttemptEndsTheRoundAtOnce(t *testing.T) {
	for lost := range 3 {
		withFakeWork(t, func(t *testing.T, w *fakeWork) {
			game, seen := answering(masterID, publisher, gameAddress), 0
			w.Put(gameAddress, func(data []byte, source netip.Addr) []packet {
				seen++
				if seen <= lost {
					return nil
				}
				return game(data, source)
			})
			ended := <-w.begin(jobAt(gameAddress))
			ended.want(t, protocol.RoundOK, time.Duration(2*lost)*time.Second)
			if answer, _ := protocol.ParseProbeAnswer(ended.Answer); !answer.SignedBy(publisher.Public()) {
				t.Errorf("the outcome has %x, want the server's answer", ended.Answer)
			}
			time.Sleep(time.Minute)
			if sent := len(w.socket.Sent()); sent != lost+1 {
				t.Errorf("sent %d packets with %d lost", sent, lost)
			}
		})
	}
}

func TestSilentServersDelayNoOtherRound(t *testing.T) {
	withFakeWork(t, func(t *testing.T, w *fakeWork) {
		rounds := make([]<-chan roundEnd, 2000)
		for i := range rounds {
			if i%10 == 9 {
				w.game(nthAddress(i))
			}
			rounds[i] = w.begin(jobAt(nthAddress(i)))
		}
		for i, round := range rounds {
			result, within := protocol.RoundFailed, 7*time.Second
			if i%10 == 9 {
				result, within = protocol.RoundOK, time.Second
			}
			if ended := <-round; ended.Result != result || ended.after >= within {
				t.Fatalf("round %d ended %s after %s, want %s within %s", i, ended.Result, ended.after, result, within)
			}
		}
	})
}

func TestOnlyTheRightAnswerFromTheRightAddressCounts(t *testing.T) {
	right := func(p protocol.Probe) []byte { return p.Answer(publisher).Packet() }
	otherKey := func(p protocol.Probe) []byte { return p.Answer(stranger).Packet() }
	otherNonce := func(p protocol.Probe) []byte { p.Nonce[0]++; return right(p) }
	otherMaster := func(p protocol.Probe) []byte { p.Master = stranger.Public().ID(); return right(p) }
	short := func(p protocol.Probe) []byte { return right(p)[:102] }
	long := func(p protocol.Probe) []byte { return append(right(p), 0) }
	otherPort, elsewhere := netip.MustParseAddrPort("8.8.4.4:61000"), netip.MustParseAddrPort("8.8.8.8:2302")
	for name, c := range map[string]struct {
		from    netip.AddrPort
		reply   func(protocol.Probe) []byte
		symptom servers.Symptom
		drop    prober.Drop
	}{
		"from another port":          {otherPort, right, servers.OtherPort, prober.Stray},
		"from another address":       {elsewhere, right, servers.OtherAddress, prober.Stray},
		"by another key":             {gameAddress, otherKey, servers.OtherKey, prober.Stray},
		"by another key, from afar":  {elsewhere, otherKey, "", prober.Stray},
		"to another nonce":           {gameAddress, otherNonce, "", prober.Stray},
		"to another master":          {gameAddress, otherMaster, "", prober.Stray},
		"a byte short":               {gameAddress, short, "", prober.Malformed},
		"a byte long":                {gameAddress, long, "", prober.Malformed},
		"the probe itself, returned": {gameAddress, protocol.Probe.Packet, "", prober.Malformed},
		"empty":                      {gameAddress, func(protocol.Probe) []byte { return nil }, "", prober.Malformed},
	} {
		t.Run(name, func(t *testing.T) {
			withFakeWork(t, func(t *testing.T, w *fakeWork) {
				w.Put(gameAddress, func(data []byte, _ netip.Addr) []packet {
					probe, _ := protocol.ParseProbe(data)
					return []packet{{Peer: c.from, Data: c.reply(probe)}}
				})
				ended := <-w.begin(jobAt(gameAddress))
				ended.want(t, protocol.RoundFailed, 6*time.Second)
				_, dropped := w.pulse()
				if ended.Symptom != c.symptom || !cmp.Equal(dropped, map[prober.Drop]int{c.drop: 3}) {
					t.Errorf("the symptom is %q with drops %v, want %q with 3 %s", ended.Symptom, dropped, c.symptom,
						c.drop)
				}
			})
		})
	}
}

func TestWrongAnswersDoNotSpoilTheRightOneAndARepeatIsStray(t *testing.T) {
	withFakeWork(t, func(t *testing.T, w *fakeWork) {
		round := w.begin(jobAt(gameAddress))
		time.Sleep(time.Second)
		probe, _ := protocol.ParseProbe(w.socket.Sent()[0].Data)
		mapped := netip.MustParseAddrPort("[::ffff:8.8.4.4]:2302") // as a dual-stack socket reports it
		for _, key := range []protocol.SecretKey{stranger, publisher, publisher} {
			w.socket.Deliver(packet{Peer: mapped, Data: probe.Answer(key).Packet()})
		}
		ended := <-round
		ended.want(t, protocol.RoundOK, time.Second)
		if _, dropped := w.pulse(); ended.Symptom != "" || dropped[prober.Stray] != 2 {
			t.Errorf("the symptom is %q with drops %v, want none with 2 stray", ended.Symptom, dropped)
		}
	})
}

func TestTheAllowlistIsCheckedBeforeSending(t *testing.T) {
	for _, c := range []struct {
		target, source string
		sent           bool
	}{
		{"8.8.4.4:2302", "10.0.0.1", true},
		{"[2600::1]:2302", "8.8.4.4", true},
		{"10.0.0.2:2302", "10.0.0.1", true},
		{"127.0.0.1:2302", "127.0.0.1", true},
		{"10.0.0.2:2302", "8.8.4.4", false},
		{"127.0.0.1:2302", "8.8.4.4", false},
		{"[::ffff:127.0.0.1]:2302", "8.8.4.4", false},
		{"[64:ff9b::a00:1]:2302", "8.8.4.4", false},
		{"169.254.1.1:2302", "10.0.0.1", false},
		{"100.64.0.1:2302", "10.0.0.1", false},
		{"224.0.0.1:2302", "10.0.0.1", false},
		{"255.255.255.255:2302", "10.0.0.1", false},
		{"0.0.0.0:2302", "10.0.0.1", false},
	} {
		withFakeWork(t, func(t *testing.T, w *fakeWork) {
			job := probing.Job{Target: netip.MustParseAddrPort(c.target), Source: netip.MustParseAddr(c.source)}
			own, asWitness := w.begin(job), w.begin(jobAt(nthAddress(1)), job)
			if ended := <-own; ended.Result != protocol.RoundFailed {
				t.Errorf("%s from %s ended %s", c.target, c.source, ended.Result)
			}
			<-asWitness
			if sent := len(w.socket.Sent()) - 3; sent != map[bool]int{true: 4}[c.sent] {
				t.Errorf("%s, published from %s, was sent %d packets as a server and a witness", c.target, c.source, sent)
			}
		})
	}
}

func TestAServerFailsOnTimeIfAWitnessAnswers(t *testing.T) {
	withFakeWork(t, func(t *testing.T, w *fakeWork) {
		round := w.begin(jobAt(gameAddress), jobAt(nthAddress(1)), w.game(nthAddress(2)))
		(<-round).want(t, protocol.RoundFailed, 6*time.Second)
		if cutOff, _ := w.pulse(); cutOff {
			t.Error("the prober says that it is cut off")
		}
	})
}

func TestWitnessesAreLeftAloneWhileOtherAnswersComeIn(t *testing.T) {
	withFakeWork(t, func(t *testing.T, w *fakeWork) {
		round := w.begin(jobAt(gameAddress), w.game(nthAddress(1)))
		time.Sleep(2500 * time.Millisecond)
		<-w.begin(w.game(nthAddress(2)))
		(<-round).want(t, protocol.RoundFailed, 6*time.Second)
		if asked := w.socket.SentTo(nthAddress(1)); len(asked) > 0 {
			t.Errorf("the witness was asked %d times", len(asked))
		}
	})
}

func TestManySilentServersShareOneProbeToAWitness(t *testing.T) {
	withFakeWork(t, func(t *testing.T, w *fakeWork) {
		witness := w.game(gameAddress)
		rounds := make([]<-chan roundEnd, 300)
		for i := range rounds {
			rounds[i] = w.begin(jobAt(nthAddress(i)), witness)
		}
		for _, round := range rounds {
			(<-round).want(t, protocol.RoundFailed, 6*time.Second)
		}
		if asked := w.socket.SentTo(gameAddress); len(asked) != 1 {
			t.Errorf("the witness was asked %d times, want 1", len(asked))
		}
	})
}

func TestARoundIsHeldWhileNoWitnessAnswersAndThePulseSaysSoUntilAnAnswer(t *testing.T) {
	withFakeWork(t, func(t *testing.T, w *fakeWork) {
		w.socket.Block(true)
		(<-w.begin(w.game(gameAddress), w.game(nthAddress(1)))).want(t, protocol.RoundHeld, 6*time.Second)
		if cutOff, _ := w.pulse(); !cutOff {
			t.Error("the prober does not say that it is cut off")
		}
		w.socket.Block(false)
		<-w.begin(jobAt(gameAddress))
		if cutOff, _ := w.pulse(); cutOff {
			t.Error("the prober still says that it is cut off")
		}
	})
}

func TestNoOutageFailsAHealthyServerWheneverItBeginsOrEnds(t *testing.T) {
	const step = 330 * time.Millisecond
	for begins := -step; begins < 2*step; begins += step / 11 * 4 {
		for ends := begins + step; ends < 8*time.Second; ends += step {
			withFakeWork(t, func(t *testing.T, w *fakeWork) {
				const roundBegins = time.Second
				time.AfterFunc(roundBegins+begins, func() { w.socket.Block(true) })
				time.AfterFunc(roundBegins+ends, func() { w.socket.Block(false) })
				time.Sleep(roundBegins)
				round := w.begin(w.game(gameAddress), w.game(nthAddress(1)))
				// Other servers' answers, just before the outage and just after it, prove nothing.
				for i := range 14 {
					w.begin(w.game(nthAddress(2 + i)))
					time.Sleep(500 * time.Millisecond)
				}
				if ended := <-round; ended.Result == protocol.RoundFailed {
					t.Errorf("an outage from %s to %s into its round failed the server", begins, ends)
				}
			})
		}
	}
}

func TestAStoppedRoundReportsNothing(t *testing.T) {
	withFakeWork(t, func(t *testing.T, w *fakeWork) {
		round := w.begin(jobAt(gameAddress))
		time.Sleep(5 * time.Second)
		w.stop()
		if len(round) > 0 {
			t.Errorf("the round reported %+v", <-round)
		}
	})
}

func TestAProberWhoseSocketIsClosedEndsWithAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := new(fakeWork)
		socket := w.Socket()
		time.AfterFunc(time.Second, func() { socket.Close() })
		p := &prober.Prober{Work: w, Socket: socket, Log: slog.New(slog.DiscardHandler)}
		if err := p.Run(t.Context()); err == nil {
			t.Error("it ended as if it had been stopped")
		}
	})
}

func TestAnAnswerFromAPrivateAddressSettlesOnlyRoundsWithNoGlobalWitness(t *testing.T) {
	local := netip.MustParseAddrPort("192.168.1.1:2302")
	results := map[netip.AddrPort]protocol.RoundResult{nthAddress(1): protocol.RoundHeld, local: protocol.RoundFailed}
	for witness, want := range results {
		withFakeWork(t, func(t *testing.T, w *fakeWork) {
			round := w.begin(jobAt(gameAddress), jobAt(witness))
			time.Sleep(2500 * time.Millisecond)
			<-w.begin(w.game(local))
			(<-round).want(t, want, 6*time.Second)
		})
	}
}

func TestThousandsOfRoundsAndASlowStoreNeedFewGoroutines(t *testing.T) {
	withFakeWork(t, func(t *testing.T, w *fakeWork) {
		const rounds = 3000
		before, stored := runtime.NumGoroutine(), make(chan struct{})
		var reported atomic.Int64
		w.mu.Lock()
		for i := range rounds {
			w.queued = append(w.queued, prober.Round{
				Job: jobAt(nthAddress(i)), Probe: protocol.Probe{Master: masterID, Nonce: protocol.NewNonce()},
				Report: func(context.Context, prober.Outcome) error {
					<-stored
					reported.Add(1)
					return nil
				},
			})
		}
		w.mu.Unlock()
		for second := range 8 {
			time.Sleep(time.Second)
			if more := runtime.NumGoroutine() - before; more > rounds/10 {
				t.Errorf("after %d s there are %d more goroutines", second+1, more)
			}
		}
		close(stored)
		synctest.Wait()
		if reported.Load() != rounds {
			t.Errorf("%d of %d rounds were reported", reported.Load(), rounds)
		}
	})
}
