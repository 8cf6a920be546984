package upkeep_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/functions/notify"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
)

// runWith passes minutes in which the master works, and only the given games publish. Upkeep runs twice in each.
func (f *fleet) runWith(minutes int, games ...*gamesim.Game) {
	for range minutes {
		for _, g := range games {
			_, err := g.Publish(f.T.Context())
			f.Check(err)
		}
		f.Probe(true)
		f.Clock.Advance(time.Minute)
		f.Check(f.Monitor.CheckWrites(f.T.Context(), time.Minute))
		f.Check(f.job(f.T.Context()))
		f.Check(f.job(f.T.Context()))
		f.Spy.Drain()
	}
}

func (f *fleet) wantVanishings(want ...outbox.Event) {
	f.T.Helper()
	waiting, err := outbox.Waiting(f.T.Context(), f.Store, 0)
	f.Check(err)
	var got []outbox.Event
	for _, r := range waiting {
		if r.Value.Event == outbox.Vanished || r.Value.Event == outbox.Returned {
			got = append(got, r.Value.Event)
		}
	}
	if !slices.Equal(got, want) {
		f.T.Fatalf("the alerts are %v, want %v", got, want)
	}
}

func TestAnOwnerIsToldOnceThatAServerVanishedAndOnceThatItIsBack(t *testing.T) {
	f := newFleet(t, 1)
	f.runWith(1, f.games...)
	f.runWith(8)
	f.wantVanishings()
	f.runWith(1)
	f.wantVanishings(outbox.Vanished)
	f.Clock.Advance(3 * 24 * time.Hour) // its record goes
	f.runWith(12)
	f.runWith(4, f.games...)
	f.wantVanishings(outbox.Vanished)
	f.runWith(10, f.games...)
	f.wantVanishings(outbox.Vanished, outbox.Returned)
	f.wantAlerts()

	d := discordtest.New(t)
	f.Check(f.Twin(d.Settings()...).Serve(routes.Notify, notify.New).Job(t.Context()))
	dms := d.DMs(alertedUser)
	if len(dms) != 3 || !strings.Contains(dms[1].Text(), "**lost touch**") || !strings.Contains(dms[2].Text(), "is **back**") {
		t.Errorf("after the approval, the owner got %+v", dms)
	}
}

func TestAnAlertSaysThatTheMasterMayBeOutOfReachUnlessOthersReachIt(t *testing.T) {
	const doubt, witness = "the master itself may be out of reach", "Other servers still reach the master"
	for name, c := range map[string]struct{ otherFrom, want, not string }{
		"it is the only server":                {"", doubt, witness},
		"the other is on the master's network": {"192.168.1.2", doubt, witness},
		"another reaches it from outside":      {"8.8.8.8", witness, doubt},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1)
			var others []*gamesim.Game
			if c.otherFrom != "" {
				f.From = netip.MustParseAddr(c.otherFrom)
				others = append(others, f.Approved(0).Game("main"))
			}
			f.runWith(2, append(others, f.games[0])...)
			f.runWith(10, others...)
			d := discordtest.New(t)
			f.Check(f.Twin(d.Settings()...).Serve(routes.Notify, notify.New).Job(t.Context()))
			dms := d.DMs(alertedUser)
			if text := dms[len(dms)-1].Text(); !strings.Contains(text, c.want) || strings.Contains(text, c.not) {
				t.Errorf("the owner was told %q", text)
			}
		})
	}
}

func TestAServerThatComesBackUnreachableIsToldAsThat(t *testing.T) {
	f := newFleet(t, 1)
	f.runWith(1, f.games...)
	f.runWith(10)
	f.runFor(20, false)
	f.wantVanishings(outbox.Vanished)
	f.wantAlerts(down)
}

func TestOnlyAWantedDedicatedServerThatDidNotCloseVanishes(t *testing.T) {
	for name, act := range map[string]func(*fleet, *gamesim.Game){
		"it closed": func(f *fleet, g *gamesim.Game) {
			_, err := g.Close(f.T.Context())
			f.Check(err)
		},
		"it is a player's own game": func(f *fleet, g *gamesim.Game) {
			g.Change(func(l *protocol.Listing) { l.Flags &^= protocol.FlagDedicated })
			f.runWith(1, g)
		},
		"it is hidden": func(f *fleet, g *gamesim.Game) {
			_, err := f.Servers.Hide(f.T.Context(), mastertest.Admin, f.Ref(g.ID()), "", 0)
			f.Check(err)
		},
		"alerts are off": func(f *fleet, _ *gamesim.Game) {
			f.Check(f.Applications.SetAlerts(f.T.Context(), alertedUser, false))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 1)
			f.runWith(1, f.games...)
			act(f, f.games[0])
			f.runWith(15)
			f.wantVanishings()
		})
	}
}

func TestTheMastersOwnOutageIsNoServersVanishing(t *testing.T) {
	f := newFleet(t, 2)
	f.runWith(2, f.games...)
	f.Clock.Advance(time.Hour)
	f.Check(f.job(t.Context())) // before the first write check
	f.runWith(3)
	f.runWith(6, f.games[0])
	f.wantVanishings()
	f.runWith(3, f.games[0]) // the other has had ten minutes to come back
	f.wantVanishings(outbox.Vanished)
}

func TestAMasterThatIsOutOfReachBlamesNoServer(t *testing.T) {
	f := newFleet(t, 1)
	others := []*gamesim.Game{f.Approved(0).Game("main"), f.Approved(0).Game("main")}
	f.runWith(12, append(others, f.games[0])...)
	f.runWith(20, others[0]) // which is on the master's own machine
	f.runWith(9, others...)
	f.wantVanishings()
	f.runWith(2, others...)
	f.wantVanishings(outbox.Vanished)
}

func TestTheEndOfASuspensionIsNoVanishingUntilTheGameHasHadTimeToReturn(t *testing.T) {
	f := newFleet(t, 1)
	f.runWith(1, f.games...)
	_, err := f.Registry.Suspend(t.Context(), mastertest.Admin, f.Ref(f.games[0].ID()).Publisher, "", 30*time.Minute)
	f.Check(err)
	f.runWith(38)
	f.wantVanishings()
	f.runWith(3)
	f.wantVanishings(outbox.Vanished)
}

func TestAnotherPublishersSuspensionHoldsBackNoAlert(t *testing.T) {
	f := newFleet(t, 1)
	other := f.Approved(0)
	f.runWith(2, f.games[0], other.Game("main"))
	_, err := f.Registry.Suspend(t.Context(), mastertest.Admin, other.ID, "", 0)
	f.Check(err)
	f.runWith(10)
	f.wantVanishings(outbox.Vanished)
}
