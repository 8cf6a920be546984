package registry

import (
	"context"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// nonceRetention is longer than the 600 s during which one signed time passes the check of the clock.
const nonceRetention = 660 * time.Second

// ErrReplay refuses a request whose nonce has been used.
var ErrReplay = protocol.Refuse(protocol.CodeReplay, "this nonce has been used: send each request with a new one")

// SpendNonce records that a key has used a nonce, or returns replay if it had already.
func SpendNonce(ctx context.Context, s store.Store, now time.Time, key protocol.KeyID, nonce protocol.Nonce) error {
	unused := store.Item{Key: store.Key{Kind: store.Nonce, Shard: nonce.String(), Sort: string(key)}}
	put := unused.Replace(nil, now.Add(nonceRetention).Unix())
	return store.Retry(ctx, func() error {
		err := store.Apply(ctx, s, put)
		if errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrBusy) {
			return ErrReplay
		}
		return err
	})
}
