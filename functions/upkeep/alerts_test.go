package upkeep_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/functions/upkeep"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

const (
	alertedUser = "80351110224678912"
	down        = outbox.Unreachable
	back        = outbox.Reachable
)

// fleet is the games of a Discord user who has turned alerts on.
type fleet struct {
	*mastertest.Master
	job     func(context.Context) error
	games   []*gamesim.Game
	minutes int
	cutOff  bool // the prober has no network
}

func newFleet(t *testing.T, games int) *fleet {
	f := &fleet{Master: mastertest.New(t, "DISCORD_GUILD=1", "DISCORD_CHANNEL=2")}
	f.Serve(routes.Publish, publish.New)
	f.job = f.Serve(routes.Upkeep, upkeep.New).Job
	key := protocol.GenerateKey()
	a := f.Apply(key, registry.Contact{DiscordID: alertedUser})
	_, err := f.Applications.Approve(t.Context(), mastertest.Admin, a.ID, games)
	f.Check(err)
	f.Check(f.Applications.SetAlerts(t.Context(), alertedUser, true))
	for i := range games {
		f.games = append(f.games, gamesim.NewGame(f.Client(key), protocol.Instance(fmt.Sprint("game", i))))
	}
	return f
}

// runFor passes minutes in which the games publish and are probed, and upkeep runs on schedule.
func (f *fleet) runFor(minutes int, reachable bool) {
	for range minutes {
		for _, g := range f.games {
			_, err := g.Publish(f.T.Context())
			f.Check(err)
		}
		f.Check(new(health.PulseThrottle).Beat(f.T.Context(), f.Store, f.Now(), "", f.cutOff))
		f.Probe(reachable)
		f.Clock.Advance(time.Minute)
		f.minutes++
		if f.minutes%5 == 0 {
			f.Check(f.job(f.T.Context()))
			f.Spy.Drain()
		}
	}
}

// wantAlerts checks every alert that has been queued, and returns them.
func (f *fleet) wantAlerts(want ...outbox.Event) (alerts []outbox.Notice) {
	f.T.Helper()
	waiting, err := outbox.Waiting(f.T.Context(), f.Store, 0)
	f.Check(err)
	var got []outbox.Event
	for _, r := range waiting {
		if r.Value.Event == down || r.Value.Event == back {
			got, alerts = append(got, r.Value.Event), append(alerts, r.Value)
		}
	}
	if !slices.Equal(got, want) {
		f.T.Fatalf("after %d minutes the alerts are %v, want %v", f.minutes, got, want)
	}
	return alerts
}

func TestAnOperatorIsToldOnceOfAnOutageAndOnceOfItsEnd(t *testing.T) {
	f := newFleet(t, 1)
	f.runFor(9, false)
	f.wantAlerts()
	f.runFor(1, false)
	alert := f.wantAlerts(down)[0]
	if alert.Server != f.games[0].ID() || !strings.Contains(alert.Reason, "let UDP port 2302 through") ||
		strings.Contains(alert.Reason, f.From.String()) {
		t.Errorf("the alert is %+v, want the server's cure and no address", alert)
	}
	for range 3 {
		f.Clock.Advance(9 * time.Hour)
		f.runFor(17, false)
	}
	f.runFor(8, true)
	f.wantAlerts(down)
	f.runFor(60, true)
	f.wantAlerts(down, back)
	if slices.ContainsFunc(f.Memory.Items(store.Live), func(it store.Item) bool { return it.Kind == store.Alert }) {
		t.Error("the outage is still on record")
	}
}

func TestShortOutagesAreNotTold(t *testing.T) {
	f := newFleet(t, 1)
	for range 12 {
		f.runFor(9, false)
		f.runFor(2, true)
	}
	f.wantAlerts()
}

func TestAFlappingServerMakesOnePairOfAlertsADay(t *testing.T) {
	f := newFleet(t, 1)
	for flap := range 9 { // one each 3 hours
		f.runFor(25, false)
		f.runFor(15, true)
		if flap == 7 {
			f.wantAlerts(down, back)
		}
		f.Clock.Advance(141 * time.Minute)
	}
	f.wantAlerts(down, back, down, back)
}

func TestAWholeFleetsOutageMakesEightAlertsADay(t *testing.T) {
	f := newFleet(t, 12)
	f.runFor(30, false)
	f.runFor(30, true)
	f.wantAlerts(slices.Concat(slices.Repeat([]outbox.Event{down}, 8), slices.Repeat([]outbox.Event{back}, 8))...)
}

func TestNobodyIsAlertedUnaskedOrOfWhatIsNotTheirs(t *testing.T) {
	for name, arrange := range map[string]func(*fleet){
		"alerts are off":         func(f *fleet) { f.Check(f.Applications.SetAlerts(f.T.Context(), alertedUser, false)) },
		"there is no bot":        func(f *fleet) { f.Settings.Discord.Guild = "" },
		"the prober is cut off":  func(f *fleet) { f.cutOff = true },
		"the server has stopped": func(f *fleet) { f.games = nil },
		"the server is hidden": func(f *fleet) {
			_, err := f.Servers.Hide(f.T.Context(), mastertest.Admin, f.Ref(f.games[0].ID()), "", 0)
			f.Check(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1)
			f.runFor(1, false)
			arrange(f)
			f.runFor(30, false)
			f.wantAlerts()
		})
	}
}

func TestARestartDoesNotRepeatAnAlert(t *testing.T) {
	f := newFleet(t, 1)
	for range 4 {
		f.runFor(20, false)
		_, err := f.games[0].Close(t.Context())
		f.Check(err)
		f.Clock.Advance(2 * time.Hour) // so that its record is deleted
		f.Check(f.job(t.Context()))
		f.games[0] = gamesim.NewGame(f.games[0].Client, f.games[0].Instance)
	}
	f.wantAlerts(down)
}

// fleetWithAlertDue returns a fleet whose next upkeep should queue one.
func fleetWithAlertDue(t *testing.T) *fleet {
	f := newFleet(t, 1)
	f.runFor(9, false)
	f.Clock.Advance(30 * time.Second)
	_, err := f.games[0].Publish(t.Context())
	f.Check(err)
	f.Check(new(health.PulseThrottle).Beat(t.Context(), f.Store, f.Now(), "", false))
	f.Clock.Advance(30 * time.Second)
	return f
}

func queuesAlert(c storetest.Call) bool {
	return c.Method == storetest.Commit && c.Touches(store.Alert)
}

func TestTwoUpkeepsAtOnceQueueOneAlert(t *testing.T) {
	f := fleetWithAlertDue(t)
	raced := false
	f.Spy.Before(queuesAlert, func() { raced = f.job(t.Context()) == nil })
	f.Check(f.job(t.Context()))
	f.wantAlerts(down)
	if !raced {
		t.Error("the second run did not finish inside the first")
	}
}

func TestAFailedCommitNeitherLosesNorDoublesAnAlert(t *testing.T) {
	for _, applied := range []bool{false, true} {
		f := fleetWithAlertDue(t)
		f.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
			if !queuesAlert(call) {
				return proceed()
			}
			if applied {
				f.Check(proceed())
			}
			return storetest.ErrInjected
		})
		if err := f.job(t.Context()); (err == nil) != applied {
			t.Errorf("with the commit applied: %t, upkeep returned %v", applied, err)
		}
		f.Spy.Intercept(nil)
		f.Check(f.job(t.Context()))
		f.wantAlerts(down)
	}
}

func TestWipingTheLiveTableRepeatsAnAlertOnceAtMost(t *testing.T) {
	f := newFleet(t, 1)
	f.runFor(15, false)
	for range 6 {
		f.Memory.Wipe(store.Live)
		f.runFor(5, false)
	}
	f.wantAlerts(down)
	f.runFor(120, false)
	f.wantAlerts(down, down)
}

func TestAnUnreachableServerThatKeepsRestartingRaisesItsAlert(t *testing.T) {
	f := newFleet(t, 1)
	restart := func() { f.games[0] = gamesim.NewGame(f.games[0].Client, f.games[0].Instance) }
	for range 4 {
		f.runFor(4, false)
		restart()
	}
	f.wantAlerts(down)
}

func TestAnOutageIsTimedAfreshAfterAnAnswerOrALongStop(t *testing.T) {
	f := newFleet(t, 1)
	f.runFor(7, false)
	f.runFor(2, true)
	f.runFor(11, false) // it fails at its recheck
	f.Clock.Advance(time.Hour)
	f.runFor(5, false)
	f.wantAlerts()
}
