package list

import (
	"context"

	"github.com/opence-serverless/master/shared/protocol"
)

// MarkPastCut notes which listed servers come after the last entry of a full list, so that their operators are told.
func (c *Cache) MarkPastCut(ctx context.Context) error {
	return c.servers.MarkPastCut(ctx, func() (map[protocol.ServerID]bool, error) {
		snapshot, err := c.Snapshot(ctx)
		if err != nil {
			return nil, err
		}
		past := map[protocol.ServerID]bool{}
		for i := protocol.MaxListEntries; i < len(snapshot.Entries); i++ {
			past[snapshot.Entries[i].ID] = true
		}
		return past, nil
	})
}
