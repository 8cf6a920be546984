package probing

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAProberWaitsOnlyOnceItHasUsedItsBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pace
		for _, step := range []struct {
			bytes int
			want  time.Duration
		}{{0, 0}, {4096, 0}, {10 << 20, maxPaceWait}} {
			start := time.Now()
			if step.bytes > 0 {
				p.spend(start, step.bytes)
			}
			if err := p.wait(t.Context(), start); err != nil || time.Since(start) != step.want {
				t.Errorf("after reading %d bytes it waited %s (%v)", step.bytes, time.Since(start), err)
			}
		}
	})
}
