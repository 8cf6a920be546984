package notify

import (
	"context"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// tidyTime bounds a write that is made even though the run is cancelled.
	tidyTime = 2 * time.Second
	// turnLife outlasts a run whose last direct message takes both its calls'
	// time, and ends while Discord still knows a crashed run's nonce.
	turnLife = runTime + 2*discord.CallTimeout + 5*time.Second
)

// turn keeps runs that overlap from sending the same notice, or out of order.
// Its item exists while a run has the turn, or while Discord wants no call at all.
type turn struct {
	item   store.Item // if this run has it
	resume int64      // when the next run may call, if not at once
}

// take takes the turn, or returns errStop. first is the notice to be sent,
// which the last run may have dealt with since it was read.
func (t *turn) take(ctx context.Context, m *master.Master, first store.Item) error {
	claim := store.Item{Key: store.Delivery.Key("turn")}.Replace(nil, m.Now().Add(turnLife).Unix())
	err := store.Apply(ctx, m.Store, claim, first.Check())
	if errors.Is(err, store.ErrConflict) {
		return errStop
	}
	if err == nil {
		t.item = claim.Item
	}
	return err
}

func (t *turn) release(ctx context.Context, m *master.Master) error {
	if !t.item.Exists() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	write := t.item.Delete()
	if t.resume != 0 {
		write = t.item.Replace(nil, t.resume)
	}
	if err := store.Apply(ctx, m.Store, write); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil // the turn had run out
}
