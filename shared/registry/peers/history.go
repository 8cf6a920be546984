package peers

import (
	"cmp"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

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
