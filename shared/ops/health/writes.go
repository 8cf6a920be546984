package health

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// LocalCheckEvery is the time between write checks under serve. On AWS the publish function's schedule sets it.
const LocalCheckEvery = 10 * time.Second

// WriteCheck is the record of a scheduled check that makes the calls which a publish makes. A store that
// takes no writes can't be told so. Instead this record stops being renewed, which every process can see.
// Times are Unix seconds.
type WriteCheck struct {
	Passed int64 `json:"passed"` // when a check last passed
	Due    int64 `json:"due"`    // by when the next must pass
	Failed Cause `json:"failed,omitempty"`
	Last   Gap   `json:"last,omitzero"` // the last gap that has ended
}

// Gap is a time in which no write check passed. To is 0 while it lasts.
type Gap struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// writeCheckKey is beside the change counters, which every reader of the list may read.
var writeCheckKey = store.ChangeCount.Key("writecheck")

// ReadWriteCheck returns the record, which is zero if no check has ever run.
func ReadWriteCheck(ctx context.Context, s store.Store) (WriteCheck, error) {
	check, err := store.Load[WriteCheck](ctx, s, writeCheckKey)
	return check.Value, err
}

// Failing reports whether the last check failed, or the next is overdue.
func (c WriteCheck) Failing(now time.Time) bool {
	return c.Failed != "" || c.Due != 0 && now.Unix() > c.Due
}

// CheckWrites runs the write check. every is the time until the next.
func (m *Monitor) CheckWrites(ctx context.Context, every time.Duration) error {
	err := m.tryPublishing(ctx)
	var failed Cause
	if err != nil {
		failed = causeOf(err, StoreUnwritable)
		m.failure.Store(&failed) // at once, since the next write may be as slow to fail
	}
	recordErr := store.Update(ctx, m.Store, writeCheckKey, func(r store.Record[WriteCheck]) ([]store.Write, error) {
		now, check := m.Now(), &r.Value
		if failed == "" {
			if check.Failing(now) {
				check.Last = Gap{From: check.Passed, To: now.Unix()}
			}
			check.Passed, check.Due = now.Unix(), now.Add(every+max(every/2, 15*time.Second)).Unix()
		}
		check.Failed = failed
		return []store.Write{r.Put()}, nil
	})
	err = errors.Join(err, recordErr)
	if err != nil {
		m.failure.Store(new(causeOf(err, StoreUnwritable)))
		return fmt.Errorf("the master can't store game servers' updates: %w", err)
	}
	m.failure.Store(nil)
	return nil
}

// tryPublishing reads a publisher and a server, and spends a nonce. Those kinds may be in other tables than the record.
func (m *Monitor) tryPublishing(ctx context.Context) error {
	const name = "writecheck"
	if _, err := m.Store.Get(ctx, store.Publisher.Key(name), store.Server.Key(name)); err != nil {
		return err
	}
	nonce := store.Item{Key: store.Key{Kind: store.Nonce, Shard: rand.Text(), Sort: name}}
	return store.Apply(ctx, m.Store, nonce.Replace(nil, m.Now().Add(time.Minute).Unix()))
}

// WriteFailure returns why the master can't take publishes, or "" if it can.
func (m *Monitor) WriteFailure(ctx context.Context) (Cause, error) {
	if failure := m.failure.Load(); failure != nil {
		return *failure, nil
	}
	check, err := ReadWriteCheck(ctx, m.Store)
	switch {
	case err != nil || !check.Failing(m.Now()):
		return "", err
	case check.Failed != "":
		return check.Failed, nil
	}
	return WriteCheckOverdue, nil
}
