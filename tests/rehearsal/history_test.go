//go:build full

package rehearsal_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
	"github.com/opence-serverless/master/tests/rehearsal/account"
)

func TestHistoryIsSampledStoredServedAndErasedUnderTheStacksRoles(t *testing.T) {
	t.Parallel()
	s := rehearsal.New(t)
	s.Deploy(rehearsal.Options{Stack: withoutTask, Master: []string{"PROBE=off"}})
	s.BuildFunctions("publish", "history", "stats", "upkeep")
	ctx, key := t.Context(), protocol.GenerateKey()
	c, publisher := s.Client(key), protocol.PublisherID(s.Approve(s.Apply(key)))
	game := blackbox.Game(t, c, "main")
	game.Change(func(l *protocol.Listing) { l.Players = 15 })
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%v\n%s", err, s.Log())
		}
	}
	get := func(target string) client.Answer {
		t.Helper()
		s.Invalidate()
		answer, err := c.Get(ctx, target)
		check(err)
		return answer
	}
	// earlier is the master as it was some time ago, with the given role.
	earlier := func(role string, ago time.Duration) *master.Master {
		parts := mastertest.New(t, "PROBE=off").Parts
		parts.Key, parts.Store = s.Line().Key, s.StoreAs(role)
		parts.Now = func() time.Time { return time.Now().Add(-ago) }
		return master.New(parts)
	}

	// A past that ends 5 hours ago, and a sample then, leave the job a block to store.
	past := earlier(account.Operator, 5*time.Hour)
	check(history.Simulate(ctx, past.History,
		[]history.SimulatedServer{{Publisher: publisher, Key: key.Public(), Instance: "old", Name: "Old"}}, 48*time.Hour, 1))
	check(past.History.Sample(ctx, past.List))
	_, err := game.Publish(ctx)
	check(err)
	check(s.RunJob("history"))

	server, err := client.Decode[stats.Server](get("/v1/stats/servers/" + string(game.ID()) + "?period=day"))
	check(err)
	if server.Period != stats.Day || server.Summary.PeakPlayers != 15 || server.Summary.PlayerHours != 0.25 {
		t.Errorf("a sample of 15 players gives %+v in %+v", server.Summary, server.Window)
	}
	games, err := client.Decode[stats.Games](get("/v1/games?limit=1"))
	check(err)
	record := filepath.Join(t.TempDir(), "game.json")
	check(os.WriteFile(record, get("/v1/games/"+string(games.Games[0].ID)).Body, 0o600))
	if verified := s.Must("verify", record, s.Line().Key.String()); len(games.Games) != 1 || !strings.Contains(verified, "Old") {
		t.Errorf("of %d games, the first is:\n%s", len(games.Games), verified)
	}
	if description := get("/v1/openapi.json"); !strings.Contains(string(description.Body), "/v1/games/{id}") {
		t.Errorf("the description is %.200s", description.Body)
	}

	_, err = earlier(account.Operator, 10*time.Minute).History.Erase(ctx, mastertest.Admin, publisher)
	check(err)
	check(s.RunJob("upkeep"))
	if export := s.Must("export"); strings.Contains(export, "server/"+string(publisher)) || !strings.Contains(export, "totals/") {
		t.Errorf("after the erasure, the export is:\n%s", export)
	}
	if refused := s.TakeRefused(); len(refused) > 0 {
		t.Errorf("a role was refused: %+v", refused)
	}
}
