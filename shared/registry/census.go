package registry

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// maxCountedOnRequest is how many publishers a request may read in order to count them.
	maxCountedOnRequest = 100
	// censusMaxAge bounds how long a count misses what moves no change counter, such as a newly trusted peer.
	censusMaxAge = time.Hour
)

// census is the stored count of publishers.
type census struct {
	Revision store.Revision          `json:"revision"` // of StandingChanges, as read before counting
	At       time.Time               `json:"at"`
	Records  int                     `json:"records"`
	ByStatus map[protocol.Status]int `json:"by_status"`
}

var censusKey = store.ChangeCount.Key("publishers")

// CountPublishers returns how many publishers have each status. A large registry's counts are those of
// the last RecountPublishers, and nil before the first.
func (r *Registry) CountPublishers(ctx context.Context) (map[protocol.Status]int, error) {
	stored, err := store.Load[census](ctx, r.store, censusKey)
	if err != nil || stored.Value.Records > maxCountedOnRequest {
		return stored.Value.ByStatus, err
	}
	page, err := store.LoadPage[Publisher](ctx, r.store, store.Query{Kind: store.Publisher, Limit: maxCountedOnRequest})
	if err != nil || page.Next != "" {
		return nil, err
	}
	return r.countByStatus(page.Records), nil
}

// RecountPublishers counts every publisher and stores the result, unless nothing has changed since the last time.
func (r *Registry) RecountPublishers(ctx context.Context) error {
	return store.Update(ctx, r.store, censusKey, func(stored store.Record[census]) ([]store.Write, error) {
		revision, err := store.StandingChanges.Read(ctx, r.store)
		if err != nil || stored.Value.Revision == revision && r.now().Sub(stored.Value.At).Abs() < censusMaxAge {
			return nil, err
		}
		all, err := r.Publishers(ctx)
		if err != nil {
			return nil, err
		}
		stored.Value = census{Revision: revision, At: r.now(), Records: len(all), ByStatus: r.countByStatus(all)}
		return []store.Write{stored.Put()}, nil
	})
}

func (r *Registry) countByStatus(publishers []Publisher) map[protocol.Status]int {
	counts := map[protocol.Status]int{protocol.Approved: 0, protocol.Suspended: 0, protocol.Revoked: 0}
	for _, p := range publishers {
		if status := r.Standing(p).Status; status != "" {
			counts[status]++
		}
	}
	return counts
}
