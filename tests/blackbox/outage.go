package blackbox

import (
	"net/http"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// Outage is a way to stop a master's store from taking writes.
type Outage struct {
	Store      store.Store // the master's, opened by the test
	Begin, End func()
	// Cause is its label in /metrics, and Words are what health and doctor must say.
	Cause, Words string
}

// CheckOutage checks what a running master says during an outage, and after it.
func (m *Master) CheckOutage(o Outage) {
	t, ctx := m.T, m.T.Context()
	_, key := m.Publisher()
	game := Game(t, m.Client(key), "main")
	answers := func(path string, status int, text string) bool {
		answer, err := game.Client.Get(ctx, path)
		return err == nil && answer.Status == status && strings.Contains(string(answer.Body), text)
	}
	if _, err := game.Publish(ctx); err != nil {
		t.Fatal(err)
	}
	AwaitListed(t, game)
	m.ageServers(o.Store, (protocol.TTL-15)*time.Second)

	o.Begin()
	Eventually(t, "/healthz is 503", func() bool { return answers("/healthz", http.StatusServiceUnavailable, o.Words) })
	for _, args := range [][]string{{"health", "--url", m.URL}, {"doctor", m.URL, m.Key.Public().String()}} {
		if got := m.Run(args...); got.Code != 1 || !strings.Contains(got.Stdout+got.Stderr, o.Words) {
			t.Errorf("%s must fail, and say %q: %+v", args[0], o.Words, got)
		}
	}
	if !answers("/metrics", http.StatusOK, `master_problem{cause="`+o.Cause+`"} 1`) {
		t.Errorf("/metrics doesn't name %s", o.Cause)
	}
	refused := func(path string) bool { return answers(path, http.StatusInternalServerError, "list is incomplete") }
	Eventually(t, "the list is an error", func() bool { return refused("/v1/servers") })

	o.End()
	Eventually(t, "/healthz is 200", func() bool { return answers("/healthz", http.StatusOK, "") })
	if !refused("/v1/servers") || !refused("/") {
		t.Error("the list and its page must be errors until the server has come back")
	}
	if _, err := game.Publish(ctx); err != nil {
		t.Fatal(err)
	}
	AwaitListed(t, game)
}

// ageServers moves each server's last publish into the past, to save waiting for it to expire.
func (m *Master) ageServers(db store.Store, by time.Duration) {
	ctx := m.T.Context()
	err := store.Retry(ctx, func() error {
		records, err := store.LoadAll[servers.Server](ctx, db, store.Query{Kind: store.Server})
		if err != nil {
			return err
		}
		var writes []store.Write
		for _, r := range records {
			r.Value.Updated = time.Now().Add(-by).Unix()
			writes = append(writes, r.PutUntil(r.Expires))
		}
		return store.Apply(ctx, db, writes...)
	})
	if err != nil {
		m.T.Fatal(err)
	}
}
