package prober_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/web/api"
)

// standby is the standby function as Lambda runs it: each run in a process of its own.
type standby struct {
	*fixture
	runs    sync.WaitGroup
	started int // by publishes

	mu      sync.Mutex
	opened  []*socket // one for each run that probed
	blocked bool
}

func withStandby(t *testing.T, test func(*testing.T, *standby)) {
	withFixture(t, func(t *testing.T, f *fixture) {
		s := &standby{fixture: f}
		f.StartStandby = func(context.Context) error {
			s.started++
			s.run()
			return nil
		}
		f.Router = api.NewRouter(f.Web)
		f.Serve(routes.Publish, publish.New)
		test(t, s)
		s.runs.Wait()
	})
}

func (s *standby) run() {
	parts := s.Parts
	parts.Store = s.Confined("standby", routes.Standby.Access)
	s.runs.Go(func() {
		err := prober.NewStandby(master.New(parts), func() (prober.Socket, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			socket := s.Socket()
			socket.Block(s.blocked)
			s.opened = append(s.opened, socket)
			return socket, nil
		}).Run(s.t.Context())
		if err != nil {
			s.t.Error(err)
		}
	})
}

// minutes lets time pass, with the function's schedule.
func (s *standby) minutes(n int) {
	for range n {
		s.run()
		s.pass(time.Minute)
	}
}

func (s *standby) pulse() (pulse health.Pulse, fresh bool) {
	running, err := health.FreshProbers(s.t.Context(), s.Store, s.Now())
	s.Check(err)
	i := slices.IndexFunc(running, health.Pulse.IsStandby)
	if i < 0 {
		return pulse, false
	}
	return running[i], true
}

func TestWithNoProberAPublishGetsItsServerListedAtOnceAndHeartbeatsStartNothing(t *testing.T) {
	withStandby(t, func(t *testing.T, s *standby) {
		g := s.game()
		s.pass(time.Second)
		if !s.listed(g) {
			t.Fatal("it is not listed")
		}
		s.minutes(6)
		if pulse, fresh := s.pulse(); s.started != 1 || !fresh || pulse.Trouble != "" {
			t.Errorf("publishes started %d runs, and the pulse is %+v", s.started, pulse)
		}
		s.firewall(g)
		s.minutes(6)
		s.wantCause(g, servers.CauseNoAnswer)
		s.open(g)
		s.minutes(3)
		if !s.listed(g) || s.started != 1 {
			t.Errorf("listed is %v, after %d runs that publishes started", s.listed(g), s.started)
		}
	})
}

func TestOneRunProbesAFleetThatStartsWhileItIsBusy(t *testing.T) {
	withStandby(t, func(t *testing.T, s *standby) {
		s.silentGame()
		for range 20 {
			s.pass(250 * time.Millisecond)
			s.game()
			s.run()
		}
		s.pass(3 * time.Second)
		if len(s.Listed()) != 20 || s.started != 1 || len(s.opened) != 1 {
			t.Errorf("%d are listed by %d runs, and publishes started %d", len(s.Listed()), len(s.opened), s.started)
		}
	})
}

func TestNoNewServerWaitsHoweverLongTheRunsAreBusy(t *testing.T) {
	withStandby(t, func(t *testing.T, s *standby) {
		for range 30 {
			s.silentGame()
			g := s.game()
			s.pass(1500 * time.Millisecond)
			if !s.listed(g) {
				t.Fatalf("a server is not listed after %s", s.elapsed)
			}
		}
		s.pass(10 * time.Second)
	})
}

func TestTheStandbyProbesOnlyWhileOtherProbersPulsesAreStale(t *testing.T) {
	withStandby(t, func(t *testing.T, s *standby) {
		task := s.storeProber("")
		s.pass(time.Second)
		s.game()
		s.minutes(2)
		if _, fresh := s.pulse(); fresh || s.started > 0 || len(s.opened) > 0 {
			t.Fatalf("beside the task: its pulse is fresh: %v, %d started, %d probed", fresh, s.started, len(s.opened))
		}

		task.kill()
		waiting := s.game()
		s.minutes(3)
		if _, fresh := s.pulse(); !fresh || !s.listed(waiting) {
			t.Fatalf("without the task: its pulse is fresh: %v, and the server is listed: %v", fresh, s.listed(waiting))
		}

		// The task doesn't wait for the standby's opinion, and no stale pulse is left.
		s.storeProber("")
		s.pass(time.Second)
		silent := s.silentGame()
		s.pass(7 * time.Second)
		s.wantCause(silent, servers.CauseNoAnswer)
		s.minutes(1)
		pulses, err := health.All(t.Context(), s.Store)
		if err != nil || slices.ContainsFunc(pulses, health.Pulse.IsStandby) {
			t.Errorf("the pulses are %+v (%v)", pulses, err)
		}
	})
}

func TestAStandbyThatIsCutOffSaysSoAndUnlistsNobody(t *testing.T) {
	withStandby(t, func(t *testing.T, s *standby) {
		s.game()
		s.game()
		s.pass(time.Second)
		s.mu.Lock()
		s.blocked = true
		s.mu.Unlock()
		s.minutes(7)
		if pulse, _ := s.pulse(); pulse.Trouble != health.CutOff || len(s.Listed()) != 2 {
			t.Errorf("%d are listed, and the pulse is %+v", len(s.Listed()), pulse)
		}
	})
}
