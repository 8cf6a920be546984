package servers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// RefusalRefresh is how often a refusal that keeps repeating is written again.
	RefusalRefresh   = 10 * time.Minute
	refusalRetention = 24 * time.Hour
	maxRefusals      = 32 // of one publisher
	// Refusals have a limit of their own, because some happen before the key's limit is checked.
	refusalWritesPerMinute = 24
)

// Refusal is a server's last refused publish, or the loss of its host key. It is
// kept so that the operator can be told. Each publisher has one item with all of its own.
type Refusal struct {
	Ref
	Key       protocol.KeyID    `json:"key,omitempty"`
	Instance  protocol.Instance `json:"instance,omitempty"`
	Code      protocol.Code     `json:"code"`
	Message   string            `json:"message,omitempty"`
	Rival     Ref               `json:"rival,omitzero"`     // who has the host key; for admins only
	Takeover  bool              `json:"takeover,omitempty"` // the rival took it from this server
	First     int64             `json:"first"`
	Last      int64             `json:"last"`                // to within RefusalRefresh
	Dismissed bool              `json:"dismissed,omitempty"` // an admin has seen this dispute, and wants no alert of it

	// What the refused publish showed, for a server that has no record.
	Name    string             `json:"name,omitempty"`
	HostKey protocol.PublicKey `json:"host_key,omitzero"`
	Source  netip.Addr         `json:"source,omitzero"`
}

// Stopped reports whether the refusal no longer repeats.
func (r Refusal) Stopped(now time.Time) bool { return now.Sub(time.Unix(r.Last, 0)) > 2*RefusalRefresh }

// recordRefusal remembers why an approved publisher's publish was refused.
func (s *Servers) recordRefusal(ctx context.Context, a *attempt, body protocol.Publish, cause error) {
	refused, ok := errors.AsType[*protocol.Error](cause)
	if !ok || refused.Code.Status() >= http.StatusTooManyRequests || !a.ID.Valid() {
		return
	}
	refusal := Refusal{
		Ref: a.record.Value.Ref, Key: a.account.Key.ID(), Instance: body.Instance, Source: a.Source,
		Code: refused.Code, Message: refused.Message,
	}
	if game, err := protocol.ParseListing(body.Listing); err == nil {
		refusal.Name, refusal.HostKey = game.Name, game.HostKey
	}
	if taken, ok := errors.AsType[*listingTakenError](cause); ok {
		refusal.Rival = taken.holder
	}
	s.putRefusal(ctx, refusal, a.record.Value.Updated)
}

func (s *Servers) recordTakeover(ctx context.Context, loser Server, winner Ref) {
	s.putRefusal(ctx, Refusal{
		Ref: loser.Ref, Key: loser.Key.ID(), Instance: loser.Instance,
		Code: protocol.CodeListingTaken, Message: (&listingTakenError{}).Error(), Rival: winner, Takeover: true,
	}, loser.Updated)
}

// putRefusal stores a refusal of a server whose last publish was accepted at lastAccepted.
// A repeat costs a read, and seldom a write.
func (s *Servers) putRefusal(ctx context.Context, refusal Refusal, lastAccepted int64) {
	now, key := s.now(), store.Refusal.Key(string(refusal.Publisher))
	recent := func(r Refusal) bool { return now.Sub(time.Unix(r.Last, 0)) < RefusalRefresh }
	err := store.Update(ctx, s.store, key, func(r store.Record[[]Refusal]) ([]store.Write, error) {
		next := refusal
		next.First, next.Last = now.Unix(), now.Unix()
		if i := slices.IndexFunc(r.Value, func(old Refusal) bool { return old.ID == next.ID }); i >= 0 {
			old := r.Value[i]
			same := old.Code == next.Code && old.Rival == next.Rival
			next.Dismissed = same && old.Dismissed
			if same && old.Last >= lastAccepted {
				if recent(old) {
					return nil, nil
				}
				next.First, next.Takeover = old.First, old.Takeover
			}
			r.Value = slices.Delete(r.Value, i, i+1)
		}
		if len(r.Value) >= maxRefusals {
			if recent(r.Value[0]) {
				return nil, nil // otherwise many refused servers would push each other out, with a write each time
			}
			r.Value = r.Value[1:]
		}
		if !refusal.Takeover && s.refusalsByPublisher.Spend(ctx, string(refusal.Publisher)) != nil {
			return nil, nil // it is recorded when it happens again
		}
		for i, old := range r.Value {
			if old.Stopped(now) { // or each write, which extends the item's life, would keep its address longer
				r.Value[i].Source = netip.Addr{}
			}
		}
		r.Value = append(r.Value, next)
		return []store.Write{r.PutUntil(now.Add(refusalRetention).Unix())}, nil
	})
	if err != nil {
		s.log.Warn("a refused publish was not recorded, so /status and check won't show it", "error", err)
	}
}

// Refusals returns a publisher's refusals of the last day, or with "", everyone's.
func (s *Servers) Refusals(ctx context.Context, publisher protocol.PublisherID) ([]Refusal, error) {
	records, err := store.LoadAll[[]Refusal](ctx, s.store, store.Query{Kind: store.Refusal, Prefix: string(publisher)})
	var all []Refusal
	for _, r := range records {
		if publisher == "" || r.Sort == string(publisher) {
			all = append(all, r.Value...)
		}
	}
	return s.recent(all), err
}

// RefusalsIn returns the recent refusals of a span of publishers.
func (s *Servers) RefusalsIn(ctx context.Context, span registry.Span) (all []Refusal, err error) {
	for r, err := range store.EachRecord[[]Refusal](ctx, s.store, store.Query{Kind: store.Refusal, After: string(span.After)}) {
		if err != nil {
			return nil, err
		}
		if !span.Has(protocol.PublisherID(r.Sort)) {
			break
		}
		all = append(all, r.Value...)
	}
	return s.recent(all), nil
}

func (s *Servers) recent(all []Refusal) []Refusal {
	return slices.DeleteFunc(all, func(r Refusal) bool { return s.now().Sub(time.Unix(r.Last, 0)) > refusalRetention })
}

// Disputes returns the last day's refusals and takeovers over host keys, newest first.
func (s *Servers) Disputes(ctx context.Context) ([]Refusal, error) {
	all, err := s.Refusals(ctx, "")
	all = slices.DeleteFunc(all, func(r Refusal) bool { return r.Code != protocol.CodeListingTaken })
	slices.SortStableFunc(all, func(a, b Refusal) int { return cmp.Compare(b.Last, a.Last) })
	return all, err
}

// DismissDispute stops the alerts of a dispute between a refused server and its rival, however long it goes on.
func (s *Servers) DismissDispute(
	ctx context.Context, actor audit.Actor, refused Ref, rival protocol.ServerID,
) (outcome audit.Outcome, err error) {
	gone := protocol.Refuse(protocol.CodeConflict, "that dispute has ended or changed, so nothing was done")
	if !refused.Publisher.Valid() {
		return outcome, gone
	}
	err = s.registry.Decide(ctx, actor, func(d *audit.Decision) error {
		all, err := store.Load[[]Refusal](ctx, s.store, store.Refusal.Key(string(refused.Publisher)))
		i := slices.IndexFunc(all.Value, func(r Refusal) bool {
			return r.Ref == refused && r.Code == protocol.CodeListingTaken && r.Rival.ID == rival
		})
		if i < 0 {
			return cmp.Or[error](err, gone)
		}
		if all.Value[i].Dismissed {
			outcome = audit.Outcome{Summary: "that dispute is dismissed already"}
			return nil
		}
		all.Value[i].Dismissed = true
		parties := fmt.Sprintf("server %s with server %s", refused.ID, rival)
		d.Write(all.PutUntil(all.Expires))
		d.Record("dismiss dispute", string(refused.Publisher), parties)
		outcome = audit.Outcome{Changed: true, Summary: "dismissed the dispute of " + parties}
		return nil
	})
	return outcome, err
}
