package registry

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Imported is a publisher as a file has it.
type Imported struct {
	Publisher
	Contact Contact
	// Former names those of its keys that another publisher has since been given.
	Former []protocol.PublicKey
	// HasFlags says that the file keeps flags, so a server without any has none.
	HasFlags bool
}

// SaidBy returns only what one peer says of the publisher, as a fetch from it
// would have brought it, and whether it says anything.
func (in Imported) SaidBy(peer protocol.KeyID) (Imported, bool) {
	only := func(words []Word) []Word {
		if w := WordOf(words, peer); w != (Word{Source: peer}) {
			w.Reason, w.Until = "", 0
			return []Word{w}
		}
		return nil
	}
	p := Publisher{ID: in.ID, Name: in.Name, Origin: peer, Since: in.Since, Updated: in.lastWordAt(peer), Words: only(in.Words)}
	for _, k := range in.Keys {
		if words := only(k.Words); words != nil {
			p.Keys = append(p.Keys, Key{k.PublicKey, words})
		}
	}
	return Imported{Publisher: p}, len(p.Words)+len(p.Keys) > 0
}

// Items returns the items that importing the publisher reads.
func (in Imported) Items() []store.Key {
	items := in.Publisher.Items()
	if in.Contact != (Contact{}) {
		items = append(items, ContactKey(in.ID))
	}
	if in.Contact.DiscordID != "" {
		items = append(items, store.Applicant.Key(in.Contact.DiscordID))
	}
	return items
}

// ImportPublisher joins a file's publisher to the one that is here. Each
// master's newer word stays, but never in place of a revocation. It is safe to
// repeat. The caller imports the contact, records the import, and tells the list of the change.
func (r *Registry) ImportPublisher(ctx context.Context, in Imported) (merged Merged, err error) {
	in.Keys = distinctKeys(in.Keys)
	commit := func(id protocol.PublisherID, change func(*adoption) error) (*adoption, error) {
		return r.commitImport(ctx, id, &merged, change)
	}
	a, err := adoptKeys(ctx, in.Publisher, in.Former, commit, func(a *adoption) { mergeImported(a.p, in, r.now().Unix()) })
	if err != nil {
		return merged, err
	}
	merged.Refused = a.refused
	return merged, nil
}

// commitImport lets change edit a publisher, and commits it if that made a difference.
func (r *Registry) commitImport(ctx context.Context, id protocol.PublisherID, merged *Merged,
	change func(*adoption) error,
) (a *adoption, err error) {
	err = store.Update(ctx, r.store, PublisherKey(id), func(record store.Record[Publisher]) ([]store.Write, error) {
		p := &record.Value
		decidedAt, said, held := p.LastDecisionAt, encoded(r.shared(*p)), encoded(*p)
		a = &adoption{r: r, p: p}
		if err := change(a); err != nil {
			return nil, err
		}
		p.LastDecisionAt = max(p.LastDecisionAt, p.lastWordAt(r.self))
		if p.LastDecisionAt == decidedAt && decidedAt != 0 && !bytes.Equal(said, encoded(r.shared(*p))) {
			p.LastDecisionAt++ // or peers would take the changed record for the one that they have
		}
		if len(a.writes) == 0 && bytes.Equal(held, encoded(*p)) {
			return nil, nil
		}
		merged.Changed = true
		writes, err := r.publisherWrites(ctx, record, decidedAt)
		return append(writes, a.writes...), err
	})
	return a, err
}

// encoded returns a value in a form that can be compared.
func encoded[T Publisher | protocol.SharedPublisher](value T) []byte {
	data, _ := json.Marshal(value) // strings and numbers always encode
	return data
}

// mergeImported gives p all of a file's publisher but its keys.
func mergeImported(p *Publisher, in Imported, now int64) {
	if p.ID == "" {
		*p = in.Publisher
		p.Created, p.Words, p.Keys, p.Flags = cmp.Or(in.Created, now), nil, nil, maps.Clone(in.Flags)
	}
	// A publisher that a peer brought here before the import knows less than
	// the file, even if the old master was still running when it came.
	arrivedLater := in.Created != 0 && p.Created > in.Created
	if arrivedLater {
		p.Origin, p.Since, p.Created = in.Origin, in.Since, in.Created
	}
	nameLost := p.Name == string(p.ID) // see revokeDamaged
	if nameLost || p.Origin == in.Origin && in.lastWordAt(in.Origin) > p.lastWordAt(in.Origin) {
		p.Name = in.Name
	}
	switch {
	case in.HasFlags && in.Updated > p.Updated:
		p.Flags = maps.Clone(in.Flags)
	case len(in.Flags) > 0 && (arrivedLater || in.Updated == p.Updated):
		flags := maps.Clone(in.Flags)
		maps.Copy(flags, p.Flags)
		p.Flags = flags
	}
	for _, w := range in.Words {
		p.Words = withWord(p.Words, prevailingWord(WordOf(p.Words, w.Source), w))
	}
	p.LastDecisionAt, p.Updated = max(p.LastDecisionAt, in.LastDecisionAt), max(p.Updated, in.Updated)
}

// prevailingWord returns which of one master's two words holds: the newer, the
// stricter of two as new, and revoked if either is.
func prevailingWord(held, filed Word) Word {
	newer, older := held, filed
	stricter := strictness(filed.Status) - strictness(held.Status)
	if filed.Updated > held.Updated || filed.Updated == held.Updated &&
		(stricter > 0 || stricter == 0 && held.Reason == "" && held.Until == 0) {
		newer, older = filed, held
	}
	if older.Status == protocol.Revoked && newer.Status != protocol.Revoked || newer.Status == "" {
		newer.Status, newer.Reason, newer.Until = older.Status, older.Reason, older.Until
	}
	return newer
}
