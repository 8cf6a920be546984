package registry

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Merged is what came of one record from outside.
type Merged struct {
	Changed bool
	Refused []string // why some of its keys were not taken

	// Publisher is the publisher after a peer's record, and Overtaken are the
	// applications that are still pending for keys which are that publisher's now.
	Publisher Publisher
	Overtaken []protocol.ApplicationID
}

// peerRecord is a peer's record, as that peer's words.
type peerRecord struct {
	Publisher // its Origin is the peer
	word      Word
	keysOnly  bool // its status is null, which takes back nothing
	redated   bool // its time is that of the fetch, and so no news
	// final says that the record's second was over when it was sent. Some
	// masters date two changes in one second alike, and this is then the last.
	final bool
}

func newPeerRecord(peer protocol.KeyID, answered int64, shared protocol.SharedPublisher) peerRecord {
	in := peerRecord{
		Publisher: Publisher{ID: shared.ID, Name: shared.Name, Origin: peer, Since: cmp.Or(shared.Since, shared.Updated)},
		word:      Word{Source: peer, Quota: min(shared.Quota, MaxQuota), Updated: shared.Updated},
		keysOnly:  shared.Status == nil,
		redated:   shared.Redated,
		final:     answered > shared.Updated,
	}
	if shared.Status != nil && (!shared.QuotaOnly || *shared.Status != protocol.Approved) {
		in.word.Status = *shared.Status
	}
	for _, k := range shared.Keys {
		in.Keys = append(in.Keys, Key{k.PublicKey, []Word{{Source: peer, Status: k.Status, Updated: k.Updated}}})
	}
	in.Keys = distinctKeys(in.Keys)
	return in
}

// supersedes reports whether the record is later than its master's word of the given time.
func (in peerRecord) supersedes(held int64) bool {
	return in.word.Updated > held || in.word.Updated == held && in.final
}

// PeerActor is who decides what follows from a peer's records.
func PeerActor(peer protocol.KeyID) audit.Actor {
	return audit.Actor{Via: audit.Peer, Name: "master " + string(peer)}
}

// Merge takes checked records from an answer that a peer made at the given
// time. A record that changes nothing costs no write, so it is safe to repeat.
func (r *Registry) Merge(ctx context.Context, peer protocol.KeyID, answered int64,
	records []protocol.SharedPublisher,
) ([]Merged, error) {
	incoming := make([]peerRecord, len(records))
	var items []store.Key
	for i, record := range records {
		incoming[i] = newPeerRecord(peer, answered, record)
		items = append(items, incoming[i].Items()...)
	}
	cache := store.NewReadCache(r.store)
	if err := cache.ReadAhead(ctx, items...); err != nil {
		return nil, err
	}
	view, merged, listChanged := r.On(cache), make([]Merged, len(records)), false
	var err error
	for i := 0; i < len(incoming) && err == nil; i++ {
		err = view.merge(ctx, PeerActor(peer), incoming[i], &merged[i])
		if store.IsDamage(err) { // what it held may have been a revocation, so a peer's word can't stand in for it
			merged[i].Refused, err = []string{err.Error()}, store.SkipDamage(ctx, err)
		}
		listChanged = listChanged || merged[i].Changed
	}
	if listChanged {
		r.Announce(ctx)
	}
	return merged, err
}

// merge makes up to several commits. After a crash between them the peer's
// cursor has not moved, and the same record makes the rest.
func (r *Registry) merge(ctx context.Context, actor audit.Actor, in peerRecord, merged *Merged) error {
	commit := func(id protocol.PublisherID, change func(*adoption) error) (a *adoption, err error) {
		err = r.Decide(ctx, actor, func(d *audit.Decision) error {
			record, err := store.Load[Publisher](ctx, r.store, PublisherKey(id))
			if err != nil {
				return err
			}
			before := r.Standing(record.Value).Status
			a = &adoption{r: r, p: &record.Value}
			if err := change(a); err != nil {
				return err
			}
			r.notifyStanding(d, record.Value, before)
			if len(a.changes) == 0 && len(a.writes) == 0 {
				return nil
			}
			merged.Changed = true
			d.Record("sync", string(record.Value.ID), strings.Join(a.changes, "; "))
			d.Write(a.writes...)
			return r.savePublisher(ctx, d, record, record.Value.LastDecisionAt)
		})
		return a, err
	}
	a, err := adoptKeys(ctx, in.Publisher, nil, commit, func(a *adoption) {
		if a.p.ID == "" {
			*a.p = Publisher{ID: in.ID, Name: in.Name, Origin: in.Origin, Since: in.Since, Created: r.now().Unix()}
		}
		a.changes = in.applyTo(a.p)
	})
	if err != nil {
		return err
	}
	merged.Refused = a.refused
	merged.Publisher = *a.p
	return r.findOvertaken(ctx, merged)
}

func (r *Registry) findOvertaken(ctx context.Context, merged *Merged) error {
	p := merged.Publisher
	for _, k := range p.Keys {
		if !r.Vouches(p, k.PublicKey) {
			continue
		}
		owner, err := r.LoadOwner(ctx, k.PublicKey.ID())
		if err != nil {
			return err
		}
		if latest := owner.Value.Applications.Latest(); owner.Value.Publisher == p.ID && latest.Status == protocol.Pending {
			merged.Overtaken = append(merged.Overtaken, latest.ID)
		}
	}
	return nil
}

// applyTo gives p the record's name and word, if they are newer, and says what changed.
func (in peerRecord) applyTo(p *Publisher) (changes []string) {
	if p.Origin == in.Origin && p.Name != in.Name && in.supersedes(p.lastWordAt(in.Origin)) {
		changes, p.Name = append(changes, fmt.Sprintf("renamed %q to %q", p.Name, in.Name)), in.Name
	}
	held, word := WordOf(p.Words, in.Origin), in.word
	// A revocation is for good, though its master may have lost it in a restore.
	if in.keysOnly || held.Status == protocol.Revoked {
		word.Status = held.Status
	}
	if word.Status == held.Status {
		word.Reason = held.Reason // from an import
	}
	if in.redated && word.Status == held.Status && word.Quota == held.Quota {
		return changes
	}
	if in.keysOnly && word.Quota == 0 || word == held || !in.supersedes(held.Updated) {
		return changes
	}
	p.Words = withWord(p.Words, word)
	said := string(cmp.Or(word.Status, "no status"))
	if word.Quota != 0 {
		said += fmt.Sprintf(", quota %d", word.Quota)
	}
	return append(changes, said)
}

// notifyStanding tells a publisher of ours when a peer's word has changed its
// standing. The peer can't, since contacts are not shared.
func (r *Registry) notifyStanding(d *audit.Decision, p Publisher, before protocol.Status) {
	events := map[protocol.Status]outbox.Event{
		protocol.Approved: outbox.Resumed, protocol.Suspended: outbox.Suspended, protocol.Revoked: outbox.Revoked,
	}
	if now := r.Standing(p).Status; p.Origin == r.self && before != "" && now != before {
		r.Notify(d, outbox.Notice{Event: events[now], Publisher: p.ID})
	}
}
