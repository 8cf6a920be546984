package sleep_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/shared/ops/sleep"
)

func TestASleepEndsOnTimeOrWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		if !sleep.For(ctx, time.Minute) || time.Since(start) != time.Minute {
			t.Errorf("a whole sleep ended after %v, or said that it was cut short", time.Since(start))
		}
		if sleep.For(ctx, time.Minute) || time.Since(start) != 90*time.Second {
			t.Errorf("a sleep past the deadline ended after %v, or said that it was whole", time.Since(start))
		}
	})
}
