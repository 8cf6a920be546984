package registry

import (
	"context"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// SortKey lets the store tell a damaged item.
func (p Publisher) SortKey() string { return string(p.ID) }

// SortKey lets the store tell a damaged item.
func (o Owner) SortKey() string { return string(o.PublicKey.ID()) }

// revokeDamaged puts a revoked publisher in the place of a damaged item. Its keys are revoked with it, since
// how they stood is lost. It has its id for a name, until an import brings the real one back.
func (r *Registry) revokeDamaged(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	reason string,
) (audit.Outcome, error) {
	reason, err := audit.CleanReason(reason)
	if err != nil {
		return audit.Outcome{}, err
	}
	var keys []protocol.PublicKey
	for owner, err := range store.EachRecord[Owner](ctx, r.store, store.Query{Kind: store.KeyOwner}) {
		if err != nil {
			return audit.Outcome{}, err
		}
		if owner.Value.Publisher == id {
			keys = append(keys, owner.Value.PublicKey)
		}
	}
	err = r.Decide(ctx, actor, func(d *audit.Decision) error {
		record, err := store.LoadOrAbsent[Publisher](ctx, r.store, PublisherKey(id))
		if err != nil {
			return err
		}
		if record.Damaged == "" {
			return protocol.Refuse(protocol.CodeConflict, "%s was damaged and has just been repaired: revoke it again", id)
		}
		now := d.Now.Unix()
		record.Value = Publisher{ID: id, Name: string(id), Origin: r.self, Since: now, Created: now, LastDecisionAt: now}
		e, revoked := r.newEdit(d, &record.Value), Word{Status: protocol.Revoked, Reason: reason}
		e.p.Words = e.withOurWord(nil, revoked)
		for _, key := range keys {
			e.p.Keys = append(e.p.Keys, Key{PublicKey: key, Words: e.withOurWord(nil, revoked)})
		}
		d.Record("revoke", string(id), reason)
		return r.savePublisher(ctx, d, record, 0)
	})
	if err != nil {
		return audit.Outcome{}, err
	}
	r.Announce(ctx)
	return audit.Outcome{Changed: true, Summary: "revoked " + string(id),
		Warning: "its record was damaged, so its name is lost until you import a backup"}, nil
}
