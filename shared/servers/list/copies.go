package list

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// copyInterval is the least time between two renewals of the copy, and so about the longest that a request waits.
	copyInterval = 4 * time.Second
	copyPoll     = 300 * time.Millisecond
	copyLife     = time.Minute
	// serversPerPart keeps a part within the size of an item.
	serversPerPart = 300
)

var copyHeadKey = store.ListCopy.Key("head")

// copies keeps a copy of the live servers for all processes, in a table that is billed on demand.
type copies struct {
	store          store.Store
	now            func() time.Time
	serveAddresses bool
}

// copyHead describes the copy. A process rewrites it to claim a renewal, and again once the parts are stored.
// If it stops in between, another claims the renewal after copyInterval.
type copyHead struct {
	ID       store.Version  `json:"id"`               // of this renewal
	At       time.Time      `json:"at"`               // just before the servers were read
	Revision store.Revision `json:"revision"`         // as read before that
	Parts    int            `json:"parts"`            // 0 until they are stored
	Outage   bool           `json:"outage,omitempty"` // the renewal met servers.ErrOutage, and so stores no parts
}

type copyPart struct {
	ID      store.Version
	Refs    []servers.Ref
	Servers []servers.Server
}

// get returns a copy that is as true as a read of the table would be. It waits for one, or makes one with read.
func (c *copies) get(
	ctx context.Context, revision store.Revision, read func(context.Context) ([]servers.Server, error),
) ([]servers.Server, time.Time, error) {
	var first store.Version
	for try := 0; ; try++ {
		head, err := store.Load[copyHead](ctx, c.store, copyHeadKey)
		if err != nil {
			return nil, time.Time{}, err
		}
		if try == 0 {
			first = head.Value.ID
		}
		// A renewal that was claimed after the first look has seen all that revision stands for, and perhaps more.
		current := head.Value.Revision == revision || head.Value.ID != first
		age := c.now().Sub(head.Value.At).Abs()
		switch {
		case head.Value.Outage && current && age < copyInterval:
			return nil, head.Value.At, servers.ErrOutage
		case head.Value.Parts > 0 && current && age < MaxAge:
			live, whole, err := c.load(ctx, head.Value)
			if err != nil || whole {
				return live, head.Value.At, err
			}
		case !head.Exists() || age >= copyInterval:
			head.Value = copyHead{ID: head.Replace(nil, 0).Version, At: c.now(), Revision: revision}
			live, err := c.renew(ctx, head, read)
			if !errors.Is(err, store.ErrConflict) {
				return live, head.Value.At, err
			}
		}
		if !sleep.For(ctx, copyPoll/2+rand.N(copyPoll)) {
			return nil, time.Time{}, fmt.Errorf("waiting for the shared copy of the list: %w", ctx.Err())
		}
	}
}

// renew stores the claim in head, reads the servers, and stores them. A conflict means that another process has the claim.
func (c *copies) renew(
	ctx context.Context, head store.Record[copyHead], read func(context.Context) ([]servers.Server, error),
) ([]servers.Server, error) {
	expires := c.now().Add(copyLife).Unix()
	claim := head.PutUntil(expires)
	if err := store.Apply(ctx, c.store, claim); err != nil {
		return nil, err
	}
	live, err := read(ctx)
	if errors.Is(err, servers.ErrOutage) {
		head.Item, head.Value.Outage = claim.Item, true
		_ = store.Apply(ctx, c.store, head.PutUntil(expires)) // if it fails, the others only wait longer for the same error
	}
	if err != nil {
		return nil, err
	}
	head.Item, head.Value.Parts = claim.Item, len(live)/serversPerPart+1
	old, err := c.store.Get(ctx, partKeys(head.Value.Parts)...)
	if err != nil {
		return nil, err
	}
	for i, item := range old {
		data, err := c.encode(head.Value.ID, live[i*serversPerPart:min((i+1)*serversPerPart, len(live))])
		if err != nil {
			return nil, err
		}
		if err := store.Apply(ctx, c.store, item.Replace(data, expires)); err != nil {
			return nil, err
		}
	}
	return live, store.Apply(ctx, c.store, head.PutUntil(expires))
}

// encode leaves out every address that the list doesn't show, since DynamoDB may keep an expired item for days.
func (c *copies) encode(id store.Version, live []servers.Server) ([]byte, error) {
	part := copyPart{ID: id, Servers: slices.Clone(live)}
	for i := range part.Servers {
		server := &part.Servers[i]
		part.Refs = append(part.Refs, server.Ref)
		server.Source = netip.Addr{}
		if !server.Declared || !c.serveAddresses {
			server.Target = netip.AddrPort{}
		}
	}
	return cbor.Marshal(part)
}

// load returns the servers of a copy. It is not whole if a later renewal has replaced a part.
func (c *copies) load(ctx context.Context, head copyHead) (live []servers.Server, whole bool, err error) {
	items, err := c.store.Get(ctx, partKeys(head.Parts)...)
	if err != nil {
		return nil, false, err
	}
	for _, item := range items {
		var part copyPart
		if !item.Exists() {
			return nil, false, nil
		}
		if err := cbor.Unmarshal(item.Data, &part); err != nil {
			return nil, false, fmt.Errorf("reading the shared copy of the list: %w", err)
		}
		if part.ID != head.ID || len(part.Refs) != len(part.Servers) {
			return nil, false, nil
		}
		for i, ref := range part.Refs {
			part.Servers[i].Ref = ref
		}
		live = append(live, part.Servers...)
	}
	return live, true, nil
}

func partKeys(parts int) []store.Key {
	keys := make([]store.Key, parts)
	for i := range keys {
		keys[i] = store.ListCopy.Key(strconv.Itoa(i))
	}
	return keys
}
