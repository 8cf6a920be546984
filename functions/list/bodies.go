package list

import (
	"sync"

	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
)

// maxBodies bounds the cache, at some 450 kB for a full list.
const maxBodies = 8

// bodies keeps the signed body of each filter for as long as a snapshot lasts.
// A body that is made again has the same bytes, so eviction costs only time.
type bodies struct {
	mu       sync.Mutex
	snapshot *list.Snapshot
	byFilter map[list.Filter]*body
	signing  sync.Mutex // so that a flood of searches builds one body at a time, which bounds memory
}

type body struct {
	sign func() (*api.Signed, error)
	uses int
}

// get returns the filter's body, and calls sign only if it has none for this snapshot.
func (b *bodies) get(snapshot *list.Snapshot, filter list.Filter, sign func() (*api.Signed, error)) (*api.Signed, error) {
	b.mu.Lock()
	if b.snapshot != snapshot {
		b.snapshot, b.byFilter = snapshot, map[list.Filter]*body{}
	}
	entry := b.byFilter[filter]
	if entry == nil {
		b.makeRoom()
		entry = &body{sign: sync.OnceValues(func() (*api.Signed, error) {
			b.signing.Lock()
			defer b.signing.Unlock()
			return sign()
		})}
		b.byFilter[filter] = entry
	}
	entry.uses++
	b.mu.Unlock()

	signed, err := entry.sign()
	if err != nil {
		b.mu.Lock()
		delete(b.byFilter, filter)
		b.mu.Unlock()
	}
	return signed, err
}

// makeRoom drops the least used body, so that a flood of searches can't push out the game's own filter.
func (b *bodies) makeRoom() {
	if len(b.byFilter) < maxBodies {
		return
	}
	var least *list.Filter
	for filter, entry := range b.byFilter {
		if least == nil || entry.uses < b.byFilter[*least].uses {
			least = &filter
		}
	}
	delete(b.byFilter, *least)
}
