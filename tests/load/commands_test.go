package load

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/tests/blackbox"
)

var listingCommands = []string{
	"list-applications", "list-applications --all", "list-publishers", "list-publishers --json",
	"list-servers", "list-servers --json", "list-servers PUBLISHER", "recent-names SERVER",
	"list-links", "list-links --json", "list-sessions", "audit", "note list PUBLISHER", "name-rule list",
	"discord list-blocked", "peers", "netlist", "settings", "secret list",
	"stats players --period year", "stats servers", "stats publishers", "stats games",
}

// otherCommands run once each, in this order. A search is here, since it may have to read all to fill a page.
var otherCommands = []string{
	"version", "challenge", "login", "list-links PLAYER", "list-links --revoked",
	"add-application --display-name Newcomer --public-key KEY", "approve APPLICATION", "deny OTHER_APPLICATION --reason No",
	"suspend PUBLISHER", "resume PUBLISHER_ID", "quota PUBLISHER_ID 12", "add-key PUBLISHER_ID OTHER_KEY",
	"note add PUBLISHER_ID Watch", "note remove PUBLISHER_ID NOTE",
	"rename PUBLISHER_ID Renamed", "forget-contact PUBLISHER_ID",
	"hide SERVER", "unhide SERVER_ID", "trust SERVER_ID", "untrust SERVER_ID", "unrank SERVER_ID", "rank SERVER_ID",
	"name-rule block griefer", "name-rule remove griefer", "name-rule reserve Official PUBLISHER_ID",
	"add-link KEY DISCORD_ID nelly", "remove-link DISCORD_ID KEY_ID",
	"revoke-link DISCORD_ID Cheating", "lift-link DISCORD_ID",
	"discord block DISCORD_ID", "discord unblock DISCORD_ID", "history off PUBLISHER_ID", "history on PUBLISHER_ID",
	"history erase PUBLISHER_ID", "revoke PUBLISHER_ID", "export --public", "end-session --all", "keygen --out new.key",
	"secret set DISCORD_TOKEN", "secret remove DISCORD_TOKEN", "set-page terms -", "show-page terms", "reset-page terms",
}

func BenchmarkCommands(b *testing.B) {
	for on := range sizes {
		m := newSampleMaster(b, on).start()
		server := random().IntN(min(len(m.games), protocol.MaxListEntries)) // one that has a history
		p, game := m.publishers[server/serversEach], m.games[server]
		game.Change(func(l *protocol.Listing) { l.Name = "Chosen server" })
		must(game.Publish(b.Context()))
		m.serve.Stop()
		newKey := protocol.GenerateKey().Public()
		values := map[string]string{
			"PUBLISHER": p.name, "PUBLISHER_ID": string(p.id), "SERVER": "Chosen server", "SERVER_ID": string(game.ID()),
			"APPLICATION": string(m.pending[0].ID), "OTHER_APPLICATION": string(m.pending[1].ID),
			"PLAYER": m.players[0].Name, "DISCORD_ID": m.players[0].ID.String(),
			"NOTE": m.Find(`note (\w+)`, "note", "add", string(p.id), "An old note"),
			"KEY":  newKey.String(), "KEY_ID": string(newKey.ID()), "OTHER_KEY": protocol.GenerateKey().Public().String(),
		}

		var worst slowest
		for _, command := range listingCommands {
			var firstPages []time.Duration
			timing(b, "`"+command+"`", on, median(3, func() {
				firstPages = append(firstPages, m.measure(expand(command, values)...).firstPage)
			}))
			worst.add(command, middle(firstPages))
		}
		if on == large {
			atMost(b, "The slowest listing command on the large master, searches aside, to its first page (`"+worst.work+"`)",
				worst.took.Seconds(), 0.3, "s")
		}
		for _, command := range otherCommands {
			timing(b, "`"+command+"`", on, m.measure(expand(command, values)...).whole)
		}
	}
}

func BenchmarkExportAndImport(b *testing.B) {
	for on := range sizes {
		m := newSampleMaster(b, on)
		exported := m.measure("export", "--out", "export.json")
		timing(b, "`pack`", on, m.measure("pack", "pack.zip").whole)
		m.Must("keygen", "--out", "new.key")
		timing(b, "`rekey`", on, m.measure("rekey", "export.json", "--key", "new.key", "--out", "rekeyed.json").whole)
		elsewhere := &sampleMaster{Master: &blackbox.Master{T: b, Dir: b.TempDir(), Binary: m.Binary}}
		timing(b, "`restore`", on, elsewhere.measure("restore", filepath.Join(m.Dir, "pack.zip")).whole)
		m.Set("DB=empty.db")
		tried, imported := m.measure("import", "--dry-run", "export.json"), m.measure("import", "export.json")
		timing(b, "`export`", on, exported.whole)
		timing(b, "`import --dry-run`", on, tried.whole)
		timing(b, "`import`", on, imported.whole)
		if on == large {
			file := fmt.Sprintf("a registry of %d MB", must(os.Stat(filepath.Join(m.Dir, "export.json"))).Size()/1e6)
			atMost(b, "Import of "+file, imported.whole.Seconds(), 10, "s")
			atMost(b, "Its memory", imported.peakMB, 150, "MB")
			atMost(b, "The memory of its dry run", tried.peakMB, 150, "MB")
			atMost(b, "The memory of its export", exported.peakMB, 150, "MB")
		}
	}
}

// BenchmarkRunningAMaster times the commands that start a master, and those that ask a running one.
func BenchmarkRunningAMaster(b *testing.B) {
	empty := &sampleMaster{Master: &blackbox.Master{T: b, Dir: b.TempDir(), Binary: *masterBinary}}
	timing(b, "`init`", small, empty.measure("init").whole)
	timing(b, "`demo`, until it listens", small, timeUntil(empty.Master, "listening on", "demo", "--listen", "127.0.0.1:0"))
	for on := range sizes {
		m := newSampleMaster(b, on)
		start := time.Now()
		first := m.Serve()
		timing(b, "`serve`, until it listens", on, time.Since(start))
		first.Stop()

		m.start()
		played := must(openDirectly(b, m.Master).History.Games(b.Context(), history.GameQuery{Limit: 1})).Games[0]
		reader := m.Client(protocol.SecretKey{})
		record := must(reader.Do(must(reader.Request(b.Context(), http.MethodGet, "/v1/games/"+string(played.ID), nil))))
		check(os.WriteFile(filepath.Join(m.Dir, "game.json"), record.Body, 0o600))
		check(os.WriteFile(filepath.Join(m.Dir, "publisher.key"), []byte(m.publishers[0].key.KeyFile()), 0o600))
		values := map[string]string{"URL": m.URL, "KEY": m.key.Public().String()}
		for _, command := range []string{"health --url URL", "doctor URL KEY", "browse URL KEY", "verify game.json KEY"} {
			timing(b, "`"+command+"`", on, m.measure(expand(command, values)...).whole)
		}
		// On the large master it exits 1, since the list is full and leaves some of these servers out.
		timing(b, "`check URL KEY`", on, median(1, func() {
			if said := m.Run(expand("check URL KEY --key publisher.key", values)...); !strings.Contains(said.Stdout, "game-0") {
				b.Fatalf("check named no server: %+v", said)
			}
		}))
		timing(b, "`simulate --enrol`, until a server is listed", on,
			timeUntil(m.Master, "sim-1: listed", expand("simulate URL KEY --enrol --key simulated.key", values)...))
		m.serve.Stop()
	}
}
