//go:build full

package rehearsal_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
)

func TestTwoStacksShareDecisionsThroughTheirEdges(t *testing.T) {
	t.Parallel()
	a, b := rehearsal.New(t), rehearsal.New(t)
	options := rehearsal.Options{
		Stack: withoutTask, Master: []string{fmt.Sprintf("PEERS=%s,%s", a.Line(), b.Line()), "DISCORD_GUILD=1"},
	}
	for _, s := range []*rehearsal.Stack{a, b} {
		s.Deploy(options)
		s.BuildFunctions("peersync", "publish")
	}
	key := protocol.GenerateKey()
	fetchThenPublish := func(s *rehearsal.Stack, want protocol.Code) {
		t.Helper()
		var statuses []peers.Status
		if err := s.RunJob("peersync"); err != nil {
			t.Fatal(err)
		}
		err := json.Unmarshal([]byte(s.Must("peers", "--json")), &statuses)
		if err != nil || len(statuses) != 1 || statuses[0].State() != "ok" {
			t.Fatalf("the peers are %+v: %v", statuses, err)
		}
		if _, err := blackbox.Game(t, s.Client(key), "main").Publish(t.Context()); protocol.CodeOf(err) != want {
			t.Fatalf("want %q, got %v", want, err)
		}
	}

	superseded := b.Apply(key)
	fetchThenPublish(b, protocol.CodePublisherPending)
	id := a.Approve(a.Apply(key))
	fetchThenPublish(b, "")
	if pending := b.Must("list-applications"); strings.Contains(pending, superseded) {
		t.Errorf("the application is still pending:\n%s", pending)
	}

	backup := filepath.Join(t.TempDir(), "backup.json")
	a.Must("export", "--out", backup)
	b.Must("revoke", id)
	fetchThenPublish(a, protocol.CodePublisherRevoked)
	a.Must("import", backup)
	if listed := a.Must("list-publishers"); !strings.Contains(listed, "revoked") {
		t.Errorf("after a restore:\n%s", listed)
	}

	answer, err := a.Client(key).Signed(t.Context(), http.MethodGet, "/v1/publishers", nil)
	if err != nil || protocol.CodeOf(answer.Err()) != protocol.CodeNotAPeer {
		t.Errorf("a publisher's key was answered %d %s: %v", answer.Status, answer.Body, err)
	}
}
