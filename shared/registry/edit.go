package registry

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// edit is a decision about one publisher.
type edit struct {
	*audit.Decision
	p    *Publisher
	self protocol.KeyID
	// decidedAt is the time that any word of ours in this decision carries. Other
	// masters take only a later word, so it rises by at least a second.
	decidedAt int64
	outcome   audit.Outcome
}

func (r *Registry) newEdit(d *audit.Decision, p *Publisher) *edit {
	return &edit{Decision: d, p: p, self: r.self, decidedAt: max(d.Now.Unix(), p.LastDecisionAt+1)}
}

// withOurWord returns words with w as our newest word.
func (e *edit) withOurWord(words []Word, w Word) []Word {
	w.Source, w.Updated, e.p.LastDecisionAt = e.self, e.decidedAt, e.decidedAt
	return withWord(words, w)
}

// recordChange names the change for the audit trail and for the admin.
func (e *edit) recordChange(action, detail, summary string) {
	e.Record(action, string(e.p.ID), detail)
	e.outcome.Changed, e.outcome.Summary = true, summary
}

// editPublisher lets change edit a publisher, and commits what it did, if it called recordChange.
func (r *Registry) editPublisher(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	change func(*edit) error,
) (audit.Outcome, error) {
	var outcome audit.Outcome
	err := r.Decide(ctx, actor, func(d *audit.Decision) error {
		record, err := r.loadPublisher(ctx, id)
		if err != nil {
			return err
		}
		decidedAt := record.Value.LastDecisionAt
		e := r.newEdit(d, &record.Value)
		if err := change(e); err != nil {
			return err
		}
		outcome = e.outcome
		if !outcome.Changed {
			return nil
		}
		return r.savePublisher(ctx, d, record, decidedAt)
	})
	if err != nil {
		return audit.Outcome{}, err
	}
	if outcome.Changed {
		r.Announce(ctx)
	}
	return outcome, nil
}

// savePublisher writes a publisher that was changed now.
func (r *Registry) savePublisher(ctx context.Context, d *audit.Decision,
	record store.Record[Publisher], decidedBefore int64,
) error {
	p := &record.Value
	// It rises at each change, whatever the clock does, so that an import can tell which of two copies is the later.
	p.Updated = max(d.Now.Unix(), p.Updated+1, p.LastDecisionAt)
	writes, err := r.publisherWrites(ctx, record, decidedBefore)
	d.Write(writes...)
	return err
}

// publisherWrites stores a publisher, and moves its entry among our own words
// from the time that it had when it was read.
func (r *Registry) publisherWrites(ctx context.Context, record store.Record[Publisher],
	decidedBefore int64,
) ([]store.Write, error) {
	p, writes := record.Value, []store.Write{record.Put()}
	if p.LastDecisionAt == decidedBefore {
		return writes, nil
	}
	if decidedBefore != 0 {
		old, err := r.store.Get(ctx, ownWordKey(decidedBefore, p.ID))
		if err != nil {
			return nil, err
		}
		writes = append(writes, old[0].Delete())
	}
	entry := store.Item{Key: ownWordKey(p.LastDecisionAt, p.ID)}
	if record.Damaged != "" { // whose entry may be this very one
		held, err := r.store.Get(ctx, entry.Key)
		if err != nil {
			return nil, err
		}
		entry = held[0]
	}
	return append(writes, entry.Replace(nil, 0)), nil
}

// MaxTime is the latest Unix time that a word may have, so that it sorts as text.
const MaxTime = 99_999_999_999

func ownWordKey(decidedAt int64, id protocol.PublisherID) store.Key {
	return store.OwnWord.Key(fmt.Sprintf("%012d/%s", decidedAt, id))
}
