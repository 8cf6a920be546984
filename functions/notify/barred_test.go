package notify_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestAGlobalRateLimitStopsEveryCallEvenIfItCannotBeRecorded(t *testing.T) {
	for name, c := range map[string]struct {
		settings []string
		notices  bool
	}{
		"a notice":         {notices: true},
		"the live message": {settings: []string{liveChannel}},
		"a player's alert": {},
	} {
		t.Run(name, func(t *testing.T) {
			a := newArena(t, c.settings...)
			a.add("Gulch", 3)
			a.ask(pia, 1)
			a.ask(paul, 1)
			if c.notices {
				a.approve(a.apply(olga))
				a.approve(a.apply(omar))
			}
			a.publishAfter(0)
			a.discord.Fail(discordtest.Fault{Status: http.StatusTooManyRequests, Global: true, RetryAfter: 10 * time.Minute})
			calls, failed := 0, false
			a.Spy.Intercept(func(_ context.Context, call storetest.Call, proceed func() error) error {
				calls += len(a.discord.Calls())
				if call.Method == storetest.Commit && calls > 0 && !failed {
					failed = true
					return storetest.ErrInjected
				}
				return proceed()
			})
			if err := a.try(); !errors.Is(err, storetest.ErrInjected) {
				t.Errorf("the run ended with %v", err)
			}
			a.Spy.Intercept(nil)
			a.pass(5 * time.Minute)
			if calls += len(a.discord.Calls()); calls != 1 {
				t.Errorf("Discord was called %d times", calls)
			}
		})
	}
}
