package simulation

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/namerules"
)

// gameNames were made up by a language model.
var gameNames = []string{"", "Toad Hall", "T.0.A.D Hall", "Toadstool", "Toadstool", "t04dst00l", "t04dst00l"}

// plainName returns a name without its disguise, so that the checks needn't use the master's own matching.
var plainName = strings.NewReplacer("T.0.A.D", "Toad", "t04dst00l", "Toadstool").Replace

const blockedName = "Toad Hall" // the only one that the rule covers

// mark is a name or a host key, as one publisher shows it.
type mark struct {
	publisher protocol.PublisherID
	name      string
	hostKey   protocol.KeyID
}

// ruler adds and removes the one name rule.
func (sim *simulation) ruler(m *mastertest.Master) operation {
	return func(ctx context.Context) error {
		add := sim.random.IntN(2) == 0
		sim.decide("rule", 0, func(by audit.Actor) (audit.Outcome, error) {
			if add {
				return m.Servers.AddRules(ctx, by, []namerules.Rule{{Words: "toad"}})
			}
			return m.Servers.RemoveRules(ctx, by, []string{"toad"})
		})
		return nil
	}
}

// anyLength returns how long a suspension or a hide is to last: half of them have no end.
func (sim *simulation) anyLength() time.Duration {
	return pick(sim, []time.Duration{0, 0, 20 * time.Second, 2 * time.Minute})
}

// inForce reports whether something with the given end, or with none, holds now.
func (sim *simulation) inForce(until int64) bool { return until == 0 || sim.clock.Now().Unix() < until }

func (sim *simulation) hides(flags registry.Flags) bool {
	return flags.Hidden && sim.inForce(flags.HiddenUntil)
}

// recordForbidden notes since when, without a break, a hide or the rule has kept each mark off the list.
func (sim *simulation) recordForbidden() {
	forbidden := map[mark]time.Time{}
	forbid := func(m mark) {
		since, known := sim.forbidden[m]
		if !known {
			since = sim.clock.Now()
		}
		forbidden[m] = since
	}
	for id, p := range sim.publishers {
		if sim.ruleExists {
			forbid(mark{publisher: id, name: blockedName})
		}
		for _, flags := range p.Flags {
			if sim.hides(flags) && flags.Name != "" {
				forbid(mark{publisher: id, name: plainName(flags.Name)})
			}
			if sim.hides(flags) && flags.HostKey != "" {
				forbid(mark{publisher: id, hostKey: flags.HostKey})
			}
		}
	}
	sim.forbidden = forbidden
}

// checkNotForbidden checks an entry against the rule, and against the hides of its publisher's other servers.
func (sim *simulation) checkNotForbidden(entry protocol.Entry, visible time.Time) error {
	listing, err := protocol.ParseListing(entry.Listing)
	if err != nil {
		return err
	}
	for _, m := range []mark{
		{publisher: entry.Publisher.ID, name: plainName(entry.Name)},
		{publisher: entry.Publisher.ID, hostKey: listing.HostKey.ID()},
	} {
		if since, forbidden := sim.forbidden[m]; forbidden && since.Before(visible) {
			return fmt.Errorf("invariant 4: %s is listed, and a hide or the rule forbids %+v", entry.ID, m)
		}
	}
	if plainName(entry.Name) == blockedName {
		sim.seen["list: entry that the rule would hide"]++
	}
	return nil
}
