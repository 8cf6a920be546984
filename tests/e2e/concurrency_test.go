package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/tests/blackbox"
)

// sendAtOnce sends the requests at once, and checks how many got each outcome.
func sendAtOnce(t *testing.T, requests []*http.Request, want map[protocol.Code]int) {
	t.Helper()
	var mu sync.Mutex
	var sending sync.WaitGroup
	got, start := map[protocol.Code]int{}, make(chan struct{})
	for _, r := range requests {
		sending.Go(func() {
			<-start
			answer, err := client.New(protocol.Master{}, protocol.SecretKey{}).Do(r)
			mu.Lock()
			defer mu.Unlock()
			got[cmp.Or(protocol.CodeOf(cmp.Or(err, answer.Err())), "ok")]++
		})
	}
	close(start)
	sending.Wait()
	if !maps.Equal(got, want) {
		t.Fatalf("outcomes: %v, want %v", got, want)
	}
}

func TestTwoMastersAndAProberShareOneStore(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend)
		var urls [2]string
		for i := range urls {
			m.Serve("--no-prober")
			urls[i] = m.URL
		}
		through := func(i int, key protocol.SecretKey) *client.Client {
			return client.New(protocol.Master{URL: urls[i%2], Key: m.Key.Public()}, key)
		}
		environ := append([]string{"MASTER_KEY=none", "MASTER_PUBLIC_KEY=" + m.Key.Public().String()}, m.Environ...)
		prober := blackbox.Start(t, m.Dir, environ, blackbox.Build(t, blackbox.ProberBinary))

		_, key := m.Publisher()
		var requests []*http.Request
		for i := range 20 {
			game := blackbox.Game(t, through(i, key), protocol.Instance(fmt.Sprint(i)))
			requests = append(requests, publishRequest(t, game, game.Next()))
		}
		sendAtOnce(t, requests, map[protocol.Code]int{"ok": 4, protocol.CodeQuotaExceeded: 16})
		for i := range urls {
			blackbox.Eventually(t, "four are listed", func() bool {
				return len(blackbox.Listed(t, through(i, key))) == 4
			})
		}

		_, key = m.Publisher("--quota", "10")
		game := blackbox.Game(t, through(0, key), "main")
		body := must(protocol.Marshal(game.Next()))
		original := must(game.Client.SignedRequest(t.Context(), http.MethodPut, "/v1/servers/"+string(game.ID()), body))
		for i := range requests {
			requests[i] = must(through(i, key).Request(t.Context(), http.MethodPut, original.URL.Path, body))
			requests[i].Header = original.Header.Clone()
		}
		sendAtOnce(t, requests, map[protocol.Code]int{"ok": 1, protocol.CodeReplay: 19})

		_, rivalKey := m.Publisher("--quota", "10")
		for i := range 5 {
			instance := protocol.Instance(fmt.Sprint(i))
			host, rival := blackbox.Game(t, through(0, key), instance), blackbox.Game(t, through(1, rivalKey), instance)
			p := host.Next()
			sendAtOnce(t, []*http.Request{publishRequest(t, host, p), publishRequest(t, rival, p)},
				map[protocol.Code]int{"ok": 1, protocol.CodeListingTaken: 1})
		}
		if code := prober.Stop(); code != 0 {
			t.Errorf("the prober exited %d", code)
		}
	})
}
