package status

import (
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

// Totals are counts of the live servers.
type Totals struct {
	Listed     int            `json:"listed"` // even those that a full list leaves out
	Unlisted   int            `json:"unlisted"`
	Doubted    int            `json:"doubted"`
	Players    int            `json:"players"`    // of those listed and not doubted
	Publishers int            `json:"publishers"` // of those listed
	ByRule     map[string]int `json:"by_rule"`    // how many each name rule hides, by its words

	Rules namerules.Revision `json:"rules"`
	// CountedAt is 0 if they were counted for this request, as they always are up to servers.BatchSize records.
	CountedAt int64 `json:"counted_at"`
}

var totalsKey = store.ChangeCount.Key("servers")

// totalsMaxAge is over two runs of upkeep, which renews the stored totals.
const totalsMaxAge = 11 * time.Minute

// Totals returns the stored totals. It counts anew if there are none, or the name rules have changed since.
func (s *Reporter) Totals(ctx context.Context) (Totals, error) {
	stored, err := store.Load[Totals](ctx, s.store, totalsKey)
	if err != nil {
		return Totals{}, err
	}
	rules, err := s.servers.NameRules(ctx)
	if err != nil {
		return Totals{}, err
	}
	if s.now().Sub(time.Unix(stored.Value.CountedAt, 0)).Abs() < totalsMaxAge && stored.Value.Rules == rules.Revision {
		return stored.Value, nil
	}
	records, err := s.servers.All(ctx, "")
	if err != nil {
		return Totals{}, err
	}
	totals, err := s.count(ctx, records)
	if err == nil && len(records) > servers.BatchSize {
		_ = s.keep(ctx, totals) // if it fails, the next request only counts again
	}
	return totals, err
}

// Survey reads a large master's servers, and renews what spares requests from doing so: the totals, and Find's hints.
func (s *Reporter) Survey(ctx context.Context) error {
	records, err := s.servers.All(ctx, "")
	if err != nil || len(records) <= servers.BatchSize {
		return err
	}
	if err := s.servers.KeepHints(ctx, records); err != nil {
		return err
	}
	totals, err := s.count(ctx, records)
	if err != nil {
		return err
	}
	return s.keep(ctx, totals)
}

// count returns the totals of the given records, which it overwrites.
func (s *Reporter) count(ctx context.Context, records []servers.Server) (Totals, error) {
	now := s.now()
	live := slices.DeleteFunc(records, func(server servers.Server) bool { return !server.Live(now) })
	publishers := servers.Publishers{}
	if err := s.servers.ReadPublishers(ctx, live, publishers); err != nil {
		return Totals{}, err
	}
	rules, err := s.servers.NameRules(ctx)
	if err != nil {
		return Totals{}, err
	}
	totals := Totals{ByRule: map[string]int{}, Rules: rules.Revision}
	var listed []*servers.Server
	for i := range live {
		state := s.servers.StateOf(&live[i], publishers[live[i].Publisher], rules, now)
		if state.Listed {
			listed = append(listed, &live[i])
		}
		if state.Match != nil {
			totals.ByRule[state.Match.Words]++
		}
	}
	doubts, hosts := servers.Doubts(listed), map[protocol.PublisherID]bool{}
	for _, server := range listed {
		hosts[server.Publisher] = true
		if doubts[server.ID] == "" {
			totals.Players += int(server.Game.Players)
		}
	}
	totals.Listed, totals.Unlisted = len(listed), len(live)-len(listed)
	totals.Doubted, totals.Publishers = len(doubts), len(hosts)
	return totals, nil
}

func (s *Reporter) keep(ctx context.Context, totals Totals) error {
	return store.Update(ctx, s.store, totalsKey, func(stored store.Record[Totals]) ([]store.Write, error) {
		stored.Value = totals
		stored.Value.CountedAt = s.now().Unix()
		return []store.Write{stored.PutUntil(s.now().Add(totalsMaxAge).Unix())}, nil
	})
}
