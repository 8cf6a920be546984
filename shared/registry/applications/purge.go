package applications

import (
	"context"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Purge deletes the applications that were denied or withdrawn 30 days ago,
// and their summaries. It works from the summaries, so that it also finds
// those of one that expired while upkeep was not running.
func (s *Applications) Purge(ctx context.Context) error {
	return errors.Join(
		purgeSummaries(ctx, s, store.KeyOwner,
			func(o *registry.Owner) *registry.ApplicationSummaries { return &o.Applications },
			func(o registry.Owner) bool { return o.Publisher == "" && len(o.Applications) == 0 }),
		purgeSummaries(ctx, s, store.Applicant,
			func(a *Applicant) *registry.ApplicationSummaries { return &a.Applications },
			Applicant.unused),
	)
}

// purgeSummaries removes the overdue summaries from every record of a kind, and
// deletes a record that this leaves unused.
func purgeSummaries[T any](ctx context.Context, s *Applications, kind store.Kind,
	summaries func(*T) *registry.ApplicationSummaries, unused func(T) bool,
) error {
	var errs []error
	for it, err := range store.Each(ctx, s.store, store.Query{Kind: kind}) {
		if err != nil {
			return err
		}
		seen, err := store.Decode[T](it)
		errs = append(errs, err)
		for _, summary := range *summaries(&seen.Value) {
			if !summary.Discarded() || !s.overdue(summary.Created) {
				continue
			}
			gone, err := s.deleteApplication(ctx, summary.ID)
			if gone {
				err = store.Update(ctx, s.store, it.Key, func(record store.Record[T]) ([]store.Write, error) {
					*summaries(&record.Value) = summaries(&record.Value).Without(summary.ID)
					if unused(record.Value) {
						return []store.Write{record.Delete()}, nil
					}
					return []store.Write{record.Put()}, nil
				})
			}
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (s *Applications) overdue(since int64) bool {
	return s.now().Sub(time.Unix(since, 0)) >= ClosedRetention
}

// deleteApplication deletes a discarded application if it is overdue, and
// reports whether it is gone. A crash after it leaves summaries, for the next run.
func (s *Applications) deleteApplication(ctx context.Context, id protocol.ApplicationID) (gone bool, err error) {
	err = s.registry.Decide(ctx, audit.Actor{Via: audit.Job, Name: "upkeep"}, func(d *audit.Decision) error {
		items, err := s.store.Get(ctx, store.Application.Key(string(id)), store.Post.Key(string(id)))
		if err != nil {
			return err
		}
		a, err := store.Decode[Application](items[0])
		if err != nil {
			return err
		}
		gone = !a.Exists()
		if gone {
			// If it expired, it may still be there, unseen.
			return store.Apply(ctx, s.store, a.Delete(), items[1].Delete())
		}
		gone = a.Value.Discarded() && s.overdue(a.Value.Updated)
		if gone {
			d.Write(a.Delete(), items[1].Delete())
			d.Record("delete", string(id), "kept for 30 days after it was closed")
		}
		return nil
	})
	return gone && err == nil, err
}
