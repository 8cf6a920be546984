package notify

import (
	"context"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/store"
)

// leaseTime covers a run that starts a direct message (two calls) at its deadline. It is also short enough that, after
// a crash, the next run starts while Discord still remembers the last message's nonce.
const leaseTime = runTime + 2*discord.CallTimeout + 5*time.Second

// lease is the right to call Discord. It keeps runs that overlap from sending notices twice or out of order.
// It is one item in the store, which expires by itself if its run crashes.
type lease struct {
	store     store.Store
	item      store.Item // exists if this run holds the lease
	keepUntil int64      // if set, release keeps every run from calling Discord until this Unix time
}

// acquire takes the lease, before the run sends its first message. It returns errStop if another run holds
// the lease, or has changed a checked item since this run read it.
func (l *lease) acquire(ctx context.Context, now time.Time, checks []store.Write) error {
	create := store.Item{Key: store.Delivery.Key("turn")}.Replace(nil, now.Add(leaseTime).Unix())
	err := store.Apply(ctx, l.store, append(checks, create)...)
	if errors.Is(err, store.ErrConflict) {
		return errStop
	}
	if err == nil {
		l.item = create.Item
	}
	return err
}

func (l *lease) release(ctx context.Context) error {
	if !l.item.Exists() {
		return nil
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	write := l.item.Delete()
	if l.keepUntil != 0 {
		write = l.item.Replace(nil, l.keepUntil)
	}
	err := store.Apply(ctx, l.store, write)
	if errors.Is(err, store.ErrConflict) {
		return nil // the lease had expired
	}
	return err
}
