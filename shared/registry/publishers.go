package registry

import (
	"context"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// PublisherKey returns where a publisher is stored.
func PublisherKey(id protocol.PublisherID) store.Key { return store.Publisher.Key(string(id)) }

// Publisher returns one publisher, or not_found.
func (r *Registry) Publisher(ctx context.Context, id protocol.PublisherID) (Publisher, error) {
	record, err := r.loadPublisher(ctx, id)
	return record.Value, err
}

func (r *Registry) loadPublisher(ctx context.Context, id protocol.PublisherID) (record store.Record[Publisher], err error) {
	if id.Valid() {
		record, err = store.Load[Publisher](ctx, r.store, PublisherKey(id))
	}
	if err == nil && !record.Exists() {
		err = protocol.Refuse(protocol.CodeNotFound, "there is no publisher %q", protocol.Sanitize(string(id), 40))
	}
	return record, err
}

// Publishers returns every publisher, in order of id.
func (r *Registry) Publishers(ctx context.Context) ([]Publisher, error) {
	all, err := store.LoadPage[Publisher](ctx, r.store, store.Query{Kind: store.Publisher})
	return all.Records, err
}

// PublishersByID returns those of the publishers that exist, each once and in order of id, in one round trip.
func (r *Registry) PublishersByID(ctx context.Context, ids []protocol.PublisherID) (found []Publisher, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var keys []store.Key
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		keys = append(keys, PublisherKey(id))
	}
	items, err := r.store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	records, err := store.DecodeAll[Publisher](ctx, items)
	for _, record := range records {
		found = append(found, record.Value)
	}
	return found, err
}

// PageSize is how many publishers or applications one request for a web page reads, at most.
const PageSize = 2000

// Page returns the publishers whose ids come after the given text.
func (r *Registry) Page(ctx context.Context, after string) (store.Page[Publisher], error) {
	return store.LoadPage[Publisher](ctx, r.store, store.Query{Kind: store.Publisher, After: after, Limit: PageSize})
}

// Create adds a newly approved publisher to a decision. It returns the record
// that makes the key the publisher's, which the caller must write in the same decision.
func (r *Registry) Create(ctx context.Context, d *audit.Decision, id protocol.PublisherID, name string,
	key protocol.PublicKey, quota int,
) (store.Record[Owner], error) {
	owner, err := r.freeKey(ctx, d, key, "")
	if err != nil {
		return owner, err
	}
	record := store.Absent[Publisher](PublisherKey(id))
	record.Value = Publisher{ID: id, Name: name, Origin: r.self, Since: d.Now.Unix(), Created: d.Now.Unix()}
	e := r.newEdit(d, &record.Value)
	e.p.Words = e.withOurWord(nil, Word{Status: protocol.Approved, Quota: quota})
	if err := r.assignKey(ctx, e, &owner.Value); err != nil {
		return owner, err
	}
	return owner, r.savePublisher(ctx, d, record, 0)
}

// Contact is how to reach a person. Only admins and approvers see it.
type Contact struct {
	DiscordID   string `json:"discord_id,omitempty"`
	DiscordName string `json:"discord_name,omitempty"`
	// The rest come only from an import, of applications once made by e-mail.
	Email         string `json:"email,omitempty"`
	EmailVerified bool   `json:"email_verified,omitempty"`
	TokenHash     string `json:"token_hash,omitempty"`
}

// ContactKey returns where a publisher's contact is stored.
func ContactKey(id protocol.PublisherID) store.Key { return store.Contact.Key(string(id)) }

// Contact returns a publisher's contact, which may be empty.
func (r *Registry) Contact(ctx context.Context, id protocol.PublisherID) (Contact, error) {
	record, err := store.LoadOrAbsent[Contact](ctx, r.store, ContactKey(id))
	return record.Value, err
}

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
		store.StandingChanges.Bump(ctx, r.store, r.log)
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
