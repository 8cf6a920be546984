package audit

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/store"
)

type (
	checkKey      struct{}
	submissionKey struct{}
)

// WithCheck returns a context in which Decide commits nothing if check returns an error.
//
// Decide calls check between a decision's reads and its commit. So check may read any item that the decision
// writes: if that item changes afterwards, the commit conflicts, and both run again.
func WithCheck(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, checkKey{}, check)
}

func runCheck(ctx context.Context) error {
	if check, ok := ctx.Value(checkKey{}).(func() error); ok {
		return check()
	}
	return nil
}

const (
	// receiptLife is how long a repeat of a request is recognised.
	receiptLife = 10 * time.Minute
	// A repeat waits for the first request's result for up to resultPolls times resultPause.
	resultPolls = 50
	resultPause = 100 * time.Millisecond
)

var (
	// errRepeated is what Decide returns under Once if another copy of the request has decided first.
	errRepeated = errors.New("audit: another copy of this request has decided")
	// ErrNoResult means that an earlier copy of a request made its decision, but has left no result.
	ErrNoResult = errors.New("audit: this request was carried out before, and its result is unknown")
)

// receipt shows that a request has made a decision. Its result is added once the operation has returned.
type receipt[T any] struct {
	Result *T `json:"result,omitempty"`
}

// submission is a request that Once is running. A nil one stands for any other request.
type submission struct {
	key     store.Key
	decided bool // its receipt is committed
}

// Once runs an operation for a request, and returns its result. The operation's first decision commits a receipt
// at key, which names the request. So of all the copies of a request, in any process, one decides, and the others
// get its result. A request that decides nothing leaves no receipt, and runs again if it is repeated.
func Once[T any](ctx context.Context, s store.Store, key store.Key, operation func(context.Context) (T, error)) (T, error) {
	earlier, found, err := ResultOf[T](ctx, s, key)
	if found || err != nil {
		return earlier, err
	}
	sub := &submission{key: key}
	result, err := operation(context.WithValue(ctx, submissionKey{}, sub))
	if !sub.decided {
		// A refusal, or "no change", may be the work of a copy that has just overtaken this one.
		if earlier, found, err := ResultOf[T](ctx, s, key); found {
			return earlier, err
		}
	} else if err == nil {
		// The decision stands even if this fails. A repeat then gets ErrNoResult.
		_ = store.Update(ctx, s, key, func(r store.Record[receipt[T]]) ([]store.Write, error) {
			if !r.Exists() {
				return nil, nil
			}
			r.Value.Result = &result
			return []store.Write{r.PutUntil(r.Expires)}, nil
		})
	}
	return result, err
}

// ResultOf returns the result of the request that key names, if Once has let it decide.
func ResultOf[T any](ctx context.Context, s store.Store, key store.Key) (result T, found bool, err error) {
	for range resultPolls {
		r, err := store.Load[receipt[T]](ctx, s, key)
		if err != nil || !r.Exists() {
			return result, false, err
		}
		if r.Value.Result != nil {
			return *r.Value.Result, true, nil
		}
		if !sleep.For(ctx, resultPause) {
			return result, true, ErrNoResult
		}
	}
	return result, true, ErrNoResult
}

// addReceipt adds the receipt to the request's first decision, or returns errRepeated.
func (sub *submission) addReceipt(ctx context.Context, s store.Store, d *Decision) error {
	if sub == nil || sub.decided {
		return nil
	}
	r, err := store.Load[receipt[json.RawMessage]](ctx, s, sub.key)
	if r.Exists() {
		return errRepeated
	}
	d.Write(r.PutUntil(d.Now.Add(receiptLife).Unix()))
	return err
}

func (sub *submission) markDecided() {
	if sub != nil {
		sub.decided = true
	}
}
