package cli_test

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
)

// withHistory returns a master on SQLite that has three days of one server's history.
func withHistory(t *testing.T, serverName string) (localMaster, protocol.PublisherID) {
	local := newLocalMaster(t)
	settings, _, err := config.Load(local)
	if err != nil {
		t.Fatal(err)
	}
	opener := &open.Opener{Settings: settings, Log: io.Discard}
	defer opener.Close()
	opened, _, err := opener.Master(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	m := &mastertest.Master{Master: opened, T: t}
	operator := m.Approved(0)
	m.Check(history.Simulate(t.Context(), m.History, []history.SimulatedServer{
		{Publisher: operator.ID, Key: operator.Key.Public(), Instance: "main", Name: serverName},
	}, 72*time.Hour, 1))
	return local, operator.ID
}

func TestStatsPrintsTablesJSONAndCSVInWhichNamesStayText(t *testing.T) {
	m, publisher := withHistory(t, `=1+1, "a";@b`)
	m.run(t, 0, `(?s)simulated.*TIME +MINUTES +PLAYERS`, "stats")
	m.run(t, 0, `time,minutes,players,peak,player_hours,servers\n[-\d]+ 00:00:00Z,0,,,,\n`, "stats", "--period", "month", "--csv")
	m.run(t, 0, `"seen": null`, "stats", "--json")
	id := m.run(t, 0, `\n1,(\w{16}),"'=1\+1, ""a"";'@b",[\d.]+,[\d.]+,no\n`, "stats", "servers", "--period", "day", "--csv")
	m.run(t, 0, `UPTIME`, "stats", "--server", id)
	m.run(t, 0, `\n1 +`+string(publisher), "stats", "publishers")
	m.run(t, 0, id+`-\d+,"'=1`, "stats", "games", "--csv")
	m.run(t, 2, `can't be used together`, "stats", "--csv", "--json")
	m.run(t, 1, `period must be day, week or month`, "stats", "servers", "--period", "year")

	m.run(t, 0, `erased the history of .*, and turned it off`, "history", "off", string(publisher))
	m.run(t, 0, `nothing yet`, "stats", "servers")
	m.run(t, 0, `is on`, "history", "on", string(publisher))
	m.run(t, 1, `there is no publisher`, "history", "erase", "p_aaaaaaaaaaaaaaaa")
}

func TestVerifyChecksARecordWithNoMaster(t *testing.T) {
	key, file := protocol.GenerateKey(), filepath.Join(t.TempDir(), "game.json")
	signed, err := stats.SignGame(key, "Test", stats.Game{ServerName: "<Gulch> & co", Map: "wizard", PeakPlayers: 9})
	if err != nil {
		t.Fatal(err)
	}
	verify := func(code int, pattern string, with protocol.PublicKey) {
		t.Helper()
		data, _ := protocol.Marshal(signed)
		if err := os.WriteFile(file, append([]byte("\ufeff"), data...), 0o600); err != nil {
			t.Fatal(err)
		}
		localMaster{}.run(t, code, pattern, "verify", file, with.String())
	}
	verify(0, `(?s)verified.*<Gulch> & co.*9 at most.*host's own`, key.Public())
	verify(1, `names the master with key id`, protocol.GenerateKey().Public())
	signed.Record.Game.PeakPlayers = 16
	verify(1, `does not verify`, key.Public())
	localMaster{}.run(t, 2, `KEY is refused`, "verify", file, "nonsense")
}
