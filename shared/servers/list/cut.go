package list

import (
	"context"

	"github.com/opence-serverless/master/shared/protocol"
)

// MarkPastCut notes which listed servers a full list leaves out, so that their operators are told.
func (c *Cache) MarkPastCut(ctx context.Context) error {
	return c.servers.MarkPastCut(ctx, func() (map[protocol.ServerID]bool, error) {
		snapshot, err := c.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		past := map[protocol.ServerID]bool{}
		for i := range snapshot.Entries {
			past[snapshot.Entries[i].ID] = true
		}
		for _, shown := range snapshot.Select(Filter{}) {
			delete(past, shown.ID)
		}
		return past, nil
	})
}
