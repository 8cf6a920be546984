package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/servers"
)

// PastServers returns every server that has a history, hidden ones too, those seen last first. It is for admins.
func (h *History) PastServers(ctx context.Context) ([]servers.PastServer, error) {
	if !h.Enabled() {
		return nil, nil
	}
	v, err := h.view(ctx)
	if err != nil {
		return nil, err
	}
	choices, err := h.choices(ctx)
	if err != nil {
		return nil, err
	}
	entries := slices.DeleteFunc(slices.Clone(v.entries), func(e entry) bool { return !choices.keeps(&e) })
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(b.LastSeen, a.LastSeen) })
	past := make([]servers.PastServer, len(entries))
	for i, e := range entries {
		past[i] = servers.PastServer{Ref: e.Server.ref(), Name: e.Server.Name}
	}
	return past, nil
}
