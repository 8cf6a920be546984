package prober_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/ops/metrics"
)

// stunAddress is in the fixture's network, which exists only in memory.
var stunAddress = netip.MustParseAddrPort("192.0.2.200:3478")

// withSTUN runs a test for both sorts of prober, with a STUN server whose answers pass through change.
func withSTUN(t *testing.T, change func([]byte), test func(*testing.T, *fixture, starter)) {
	eachProber(t, func(t *testing.T, f *fixture, start starter) {
		f.Settings.Probing.STUN = []string{"192.0.2.199:3478", stunAddress.String()} // the first is down
		f.Put(stunAddress, func(data []byte, _ netip.Addr) []packet {
			if len(data) != 20 || string(data[:8]) != "\x00\x01\x00\x00\x21\x12\xa4\x42" {
				t.Errorf("%x is not a binding request", data)
				return nil
			}
			mapped := []byte{0, 0x20, 0, 8, 0, 1, 0xa1, 0x47, 0xe1, 0x12, 0xa6, 0x43}
			answer := slices.Concat([]byte{1, 1, 0, byte(len(mapped))}, data[4:], mapped)
			change(answer)
			return []packet{{Peer: stunAddress, Data: answer}}
		})
		test(t, f, start)
	})
}

func unchanged([]byte) {}

func TestACutOffProberLeavesALonePublishersServersListedAsUnconfirmed(t *testing.T) {
	withSTUN(t, unchanged, func(t *testing.T, f *fixture, start starter) {
		g := f.game()
		p := start(f, "one")
		f.pass(time.Second)
		p.Block(true)
		f.wantListedFor(7 * time.Minute)
		f.wantCause(g, "unconfirmed")
		if f.health().Trouble != health.CutOff {
			t.Errorf("health has %+v", f.health())
		}
		p.Block(false)
		f.wantListedFor(time.Minute)
		f.wantCause(g, "listed")
	})
}

func TestServersThatAllGoSilentAreUnlistedOnceSTUNAnswers(t *testing.T) {
	for publishers := 1; publishers <= 2; publishers++ {
		withSTUN(t, unchanged, func(t *testing.T, f *fixture, start starter) {
			for range publishers {
				f.game()
			}
			start(f, "one")
			f.pass(time.Second)
			for _, g := range f.games {
				f.firewall(g)
			}
			f.pass(5*time.Minute + 15*time.Second)
			for _, g := range f.games {
				f.wantCause(g, "no_answer")
			}
			if f.health().Trouble != "" || f.counted(metrics.ProbePackets, "malformed") > 0 {
				t.Errorf("health has %+v, or STUN's answers were counted as malformed", f.health())
			}
		})
	}
}

func TestASTUNAnswerToAnotherRequestProvesNothing(t *testing.T) {
	withSTUN(t, func(answer []byte) { answer[19]++ }, func(_ *testing.T, f *fixture, start starter) {
		g := f.game()
		start(f, "one")
		f.pass(time.Second)
		f.firewall(g)
		f.wantListedFor(6 * time.Minute)
	})
}

func TestSTUNIsNotAskedWhileAGameCanVouchNorForALoneServerOnAPrivateNetwork(t *testing.T) {
	withSTUN(t, unchanged, func(t *testing.T, f *fixture, start starter) {
		f.private = true
		local := f.gameAt(f.Approved(0), netip.MustParseAddrPort("192.168.1.1:2302"))
		f.firewall(local)
		p := start(f, "one")
		f.pass(10 * time.Second)
		f.wantCause(local, "no_answer")

		f.open(local)
		silent := f.game()
		f.game()
		f.pass(10 * time.Second)
		f.firewall(silent)
		f.pass(5*time.Minute + 15*time.Second)
		f.wantCause(silent, "no_answer")
		if sent := p.SentTo(stunAddress); len(sent) > 0 {
			t.Errorf("it sent %+v", sent)
		}
	})
}

func TestACutOffProberDoesNotBlameTheFirstServersFirewall(t *testing.T) {
	withSTUN(t, unchanged, func(_ *testing.T, f *fixture, start starter) {
		start(f, "one").Block(true)
		g := f.game()
		f.pass(13 * time.Second)
		f.wantCause(g, "prober_cut_off")
	})
}

func TestAProbeThatCouldNotBeSentBlamesNoFirewallAndUnlistsNobody(t *testing.T) {
	eachProber(t, func(_ *testing.T, f *fixture, start starter) {
		listed := f.game()
		p := start(f, "one")
		f.pass(time.Second)
		p.Refuse()
		f.wantListedFor(6 * time.Minute)
		f.wantCause(listed, "unconfirmed")
		newcomer := f.game()
		f.pass(13 * time.Second)
		f.wantCause(newcomer, "not_sent")
	})
}
