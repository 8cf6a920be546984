package audit_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestARepeatWaitsForTheFirstResultAndNeverDecidesAgain(t *testing.T) {
	for _, c := range []struct {
		name    string
		after   time.Duration // that the first request goes on after its commit
		want    string
		wantErr error
	}{
		{"slow", time.Second, "first", nil},
		{"stuck", time.Minute, "", audit.ErrNoResult},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := storetest.NewMemory(time.Now)
			send := func(name string) (string, error) {
				return audit.Once(t.Context(), s, store.Receipt.Key("id"), func(ctx context.Context) (string, error) {
					err := audit.Decide(ctx, s, time.Now, audit.Actor{}, func(d *audit.Decision) error {
						d.Record("note", name, "")
						return nil
					})
					time.Sleep(c.after)
					return name, err
				})
			}
			first := make(chan error)
			go func() {
				_, err := send("first")
				first <- err
			}()
			synctest.Wait()
			if got, err := send("second"); got != c.want || !errors.Is(err, c.wantErr) {
				t.Errorf("%s: the repeat got %q, %v", c.name, got, err)
			}
			entries, err := audit.Search(t.Context(), s, audit.Filter{})
			if err := errors.Join(err, <-first); err != nil || len(entries) != 1 {
				t.Errorf("%s: got %v, %v", c.name, entries, err)
			}
		})
	}
}
