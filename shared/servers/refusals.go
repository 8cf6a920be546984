package servers

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// RefusalRefresh is how often a refusal that keeps repeating is written again.
	RefusalRefresh   = 10 * time.Minute
	refusalRetention = 24 * time.Hour
	maxRefusals      = 32 // of one publisher
	// noteRate is the writes a minute of one publisher's refusals. Some come before its key's limit is checked.
	noteRate = 24
)

// Refusal is a server's last refused publish, or the loss of its host key.
type Refusal struct {
	Ref
	Key      protocol.KeyID    `json:"key,omitempty"`
	Instance protocol.Instance `json:"instance,omitempty"`
	Code     protocol.Code     `json:"code"`
	Message  string            `json:"message,omitempty"`
	Rival    Ref               `json:"rival,omitzero"`     // who has the host key; for admins only
	Takeover bool              `json:"takeover,omitempty"` // the rival took it from this server
	First    int64             `json:"first"`
	Last     int64             `json:"last"` // to within RefusalRefresh
}

// RecordRefusal remembers why an approved publisher's publish was refused, so
// that its operator can be told. Repeats cost a read, and seldom a write.
func (s *Servers) RecordRefusal(ctx context.Context, req Request, instance protocol.Instance, cause error) {
	refusal, refused := errors.AsType[*protocol.Error](cause)
	if !refused || refusal.Code.Status() >= http.StatusTooManyRequests || !req.ID.Valid() {
		return
	}
	note := Refusal{Ref: req.Ref(), Key: req.Account.Key.ID(), Instance: instance, Code: refusal.Code, Message: refusal.Message}
	if taken, ok := errors.AsType[*takenError](cause); ok {
		note.Rival = taken.holder
	}
	s.note(ctx, note, s.decode(req.Account.Beside).Value.Updated)
}

func (s *Servers) noteTakeover(ctx context.Context, loser Server, winner Ref) {
	s.note(ctx, Refusal{Ref: loser.Ref, Key: loser.Key.ID(), Instance: loser.Instance,
		Code: protocol.CodeListingTaken, Message: (&takenError{}).Error(), Rival: winner, Takeover: true}, loser.Updated)
}

// note stores a refusal of a server whose last publish was taken at the given time.
func (s *Servers) note(ctx context.Context, note Refusal, lastTaken int64) {
	now := s.now()
	err := store.Update(ctx, s.store, store.Refusal.Key(string(note.Publisher)), func(r store.Record[[]Refusal]) ([]store.Write, error) {
		next := note
		next.First, next.Last = now.Unix(), now.Unix()
		if i := slices.IndexFunc(r.Value, func(old Refusal) bool { return old.ID == note.ID }); i >= 0 {
			if old := r.Value[i]; old.Code == note.Code && old.Rival == note.Rival && old.Last >= lastTaken {
				if now.Sub(time.Unix(old.Last, 0)) < RefusalRefresh {
					return nil, nil
				}
				next.First, next.Takeover = old.First, old.Takeover
			}
			r.Value = slices.Delete(r.Value, i, i+1)
		}
		if len(r.Value) >= maxRefusals {
			if now.Sub(time.Unix(r.Value[0].Last, 0)) < RefusalRefresh {
				return nil, nil // or a crowd of refused servers would write at every publish
			}
			r.Value = r.Value[1:]
		}
		if mayWrite := note.Takeover || s.notesByPublisher.Spend(ctx, string(note.Publisher)) == nil; !mayWrite {
			return nil, nil // it is noted when it comes again
		}
		r.Value = append(r.Value, next)
		return []store.Write{r.PutUntil(now.Add(refusalRetention).Unix())}, nil
	})
	if err != nil {
		s.log.Warn("a refusal was not recorded, so explanations will lack it", "error", err)
	}
}

// refusals returns a publisher's refusals of the last day, or with "", everyone's.
func (s *Servers) Refusals(ctx context.Context, publisher protocol.PublisherID) ([]Refusal, error) {
	records, err := store.LoadAll[[]Refusal](ctx, s.store, store.Query{Kind: store.Refusal, Prefix: string(publisher)})
	var all []Refusal
	for _, r := range records {
		if publisher == "" || r.Sort == string(publisher) {
			all = append(all, r.Value...)
		}
	}
	return slices.DeleteFunc(all, func(r Refusal) bool { return s.now().Sub(time.Unix(r.Last, 0)) > refusalRetention }), err
}

// Disputes returns the last day's refusals and takeovers over host keys, newest first.
func (s *Servers) Disputes(ctx context.Context) ([]Refusal, error) {
	all, err := s.Refusals(ctx, "")
	all = slices.DeleteFunc(all, func(r Refusal) bool { return r.Code != protocol.CodeListingTaken })
	slices.SortStableFunc(all, func(a, b Refusal) int { return cmp.Compare(b.Last, a.Last) })
	return all, err
}
