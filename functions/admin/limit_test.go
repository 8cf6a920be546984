package admin

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/web/sessions"
)

func TestAnAdminSignsInDuringAFloodOfWrongLinksFromTheirAddress(t *testing.T) {
	f := start(t, "LIST_RATE=3")
	guess := func(n, want int) {
		f.newBrowser().Open(fmt.Sprintf("%s?token=%064x", sessions.LoginPath, n)).Want(want)
	}
	for n := range 3 {
		guess(n, http.StatusOK)
	}
	guess(3, http.StatusTooManyRequests)
	guess(4, http.StatusTooManyRequests)
	f.Spy.Drain()
	guess(5, http.StatusTooManyRequests)
	if calls := f.Spy.Drain(); len(calls) != 0 {
		t.Errorf("a wrong link past the limit made the calls %+v", calls)
	}
	f.Clock.Advance(time.Second)
	f.signIn(alex).Open(home).Want(http.StatusOK)
	guess(6, http.StatusTooManyRequests)
}
