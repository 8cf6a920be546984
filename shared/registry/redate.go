package registry

import (
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// datesPart names a publisher's wrong dates, in the marker that says they were corrected.
const datesPart = "dates"

// datedAhead reports whether peers would refuse a record for its dates.
func datedAhead(shared protocol.SharedPublisher, now int64) bool {
	return max(shared.Updated, shared.Since) > now+protocol.MaxAhead
}

// redate moves back the dates that a clock which was ahead gave a publisher, and returns its record for peers.
// Each later word would be dated later still, and be refused too. Only Share calls it: the peer's signed
// request shows that the clock is right now, and no peer is ever sent the wrong date.
func (r *Registry) redate(ctx context.Context, id protocol.PublisherID) (shared protocol.SharedPublisher, err error) {
	err = r.Decide(ctx, audit.Actor{Via: audit.Job, Name: "clock"}, func(d *audit.Decision) error {
		record, err := r.loadPublisher(ctx, id)
		shared = r.shared(record.Value)
		if err != nil || !datedAhead(shared, d.Now.Unix()) {
			return err
		}
		decidedBefore := record.Value.LastDecisionAt
		record.Value.limitDates(r.self, d.Now.Unix())
		shared = r.shared(record.Value)
		d.Record("redate", string(id), "its last decision was dated "+protocol.FormatTime(decidedBefore))
		if err := d.MarkRemoved(ctx, r.store, record.Key, datesPart); err != nil {
			return err
		}
		return r.savePublisher(ctx, d, record, decidedBefore)
	})
	return shared, err
}

// limitDates dates a master's words no later than the given time.
func (p *Publisher) limitDates(source protocol.KeyID, latest int64) {
	limit := func(words []Word) []Word {
		words = slices.Clone(words)
		for i := range words {
			if words[i].Source == source {
				words[i].Updated = min(words[i].Updated, latest)
			}
		}
		return words
	}
	p.Words, p.Keys = limit(p.Words), slices.Clone(p.Keys)
	for i := range p.Keys {
		p.Keys[i].Words = limit(p.Keys[i].Words)
	}
	p.Since, p.LastDecisionAt = min(p.Since, latest), min(p.LastDecisionAt, latest)
}

// Redated returns a file's publisher without the wrong dates that the master self has corrected since.
// With them, the file's words would pass for the newer.
func (in Imported) Redated(self protocol.KeyID, removed store.Removals) Imported {
	if at, corrected := removed.At(PublisherKey(in.ID), datesPart); corrected {
		in.limitDates(self, max(1, at-1))
	}
	return in
}
