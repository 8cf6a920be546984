package peers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// AlarmAfter is how long a peer may fail before the operator is told.
const AlarmAfter = time.Hour

// MaxRefusals bounds the refusals that are kept for one peer.
const MaxRefusals = 50

// Status is how fetching from one peer goes.
type Status struct {
	KeyID   protocol.KeyID `json:"key_id"`
	URL     string         `json:"url"`
	Trusted bool           `json:"trusted"` // one that is not is answered, but never fetched from
	History
}

// History is what a peer's fetches have left behind. Its times are Unix
// seconds, or 0 for never, and its texts are printable ASCII.
type History struct {
	LastSuccess  int64     `json:"last_success"`
	LastError    string    `json:"last_error"` // stays after a later success
	LastErrorAt  int64     `json:"last_error_at"`
	FailingSince int64     `json:"failing_since"` // 0 unless the last fetch failed
	Backlog      int       `json:"backlog"`       // records of the last answer that wait for the next run
	Refused      []Refusal `json:"refused"`       // the newest MaxRefusals, newest first
}

// Refusal is a peer's record, or a key in one, that was not taken.
type Refusal struct {
	Publisher string `json:"publisher"` // the id that the record gave, which may be no valid one
	Reason    string `json:"reason"`
	At        int64  `json:"at"`
}

// State sums the status up in a word or two.
func (s Status) State() string {
	switch {
	case !s.Trusted:
		return "not fetched"
	case s.FailingSince != 0:
		return "failing"
	case s.Backlog > 0:
		return "catching up"
	case s.LastSuccess == 0:
		return "not yet fetched"
	}
	return "ok"
}

// Statuses returns the status of each peer of the master self, in the order of
// the settings. It reads only store.PeerStatus.
func Statuses(ctx context.Context, s store.Store, settings *config.Settings, self protocol.KeyID) ([]Status, error) {
	var statuses []Status
	for _, peer := range settings.Peering.Others(self) {
		id := peer.Key.ID()
		history, err := store.Load[History](ctx, s, store.PeerStatus.Key(string(id)))
		if err != nil {
			return nil, err
		}
		if history.Value.Refused == nil {
			history.Value.Refused = []Refusal{}
		}
		statuses = append(statuses, Status{
			KeyID: id, URL: peer.URL, Trusted: settings.Peering.Trusts(id), History: history.Value,
		})
	}
	return statuses, nil
}

const (
	// historyLife is how long the status of a peer that was dropped stays stored.
	historyLife = 30 * 24 * time.Hour
	// refusalLife spans two whole fetches, either of which would repeat a refusal that still holds.
	refusalLife = 2*WholeEvery + time.Hour
	maxText     = 400
)

// refusals are the first MaxRefusals of one run.
type refusals []Refusal

func (rs *refusals) add(publisher, reason string) {
	if len(*rs) < MaxRefusals {
		*rs = append(*rs, Refusal{Publisher: protocol.Sanitize(publisher, 40), Reason: protocol.Sanitize(reason, maxText)})
	}
}

// recordRun records how a run ended.
func (h *History) recordRun(now int64, failure error, backlog int) {
	if failure == nil {
		h.LastSuccess, h.FailingSince, h.Backlog = now, 0, backlog
		return
	}
	h.LastError, h.LastErrorAt = protocol.Sanitize(failure.Error(), maxText), now
	h.FailingSince = cmp.Or(h.FailingSince, now)
}

// recordRefusals puts a run's refusals in place of older ones of the same
// records, drops those of records since taken, and returns those that are new.
func (h *History) recordRefusals(now int64, handled map[string]bool, refused refusals) (fresh []Refusal) {
	kept := slices.Clone(refused)
	for i, refusal := range kept {
		kept[i].At = now
		if !slices.ContainsFunc(h.Refused, refusal.sameRecord) {
			fresh = append(fresh, refusal)
		}
	}
	for _, old := range h.Refused {
		if !handled[old.Publisher] && !slices.ContainsFunc(refused, old.sameRecord) &&
			now-old.At < int64(refusalLife.Seconds()) {
			kept = append(kept, old)
		}
	}
	h.Refused = kept[:min(len(kept), MaxRefusals)]
	return fresh
}

func (r Refusal) sameRecord(other Refusal) bool { return r.Publisher == other.Publisher }
