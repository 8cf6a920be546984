package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/tests/blackbox"
)

// The names in these tests were made up by a language model.

// moderated is a master that lists a server at its first publish, so that what is missing was kept off by an admin.
type moderated struct{ *blackbox.Master }

func (m moderated) game(key protocol.SecretKey, instance protocol.Instance, name string) *gamesim.Game {
	return rename(gamesim.NewGame(m.Client(key), instance), name)
}

func rename(game *gamesim.Game, name string) *gamesim.Game {
	game.Change(func(l *protocol.Listing) { l.Name, l.Players = name, 3 })
	return game
}

// shownAt returns the public paths that show the game's id or the given name.
func (m moderated) shownAt(game *gamesim.Game, publisher, name string) (paths []string) {
	id := string(game.ID())
	for _, path := range []string{
		"/v1/servers", "/v1/servers/" + id, "/", "/publishers/" + publisher, "/embed", // the present
		"/servers/" + id, "/servers/" + id + "/badge.svg", // both
		"/v1/stats/servers/" + id, "/v1/stats/rankings", "/stats", "/stats/rankings", // history
	} {
		answer := must(m.Client(protocol.SecretKey{}).Get(m.T.Context(), path))
		body := string(answer.Body)
		if answer.Status == http.StatusOK && (strings.Contains(body, id) || strings.Contains(body, name)) {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestAPersistentOffenderStaysOffUntilAnAdminLiftsIt(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := moderated{blackbox.New(t, backend, "PROBE=false", "PUBLISH_MIN_INTERVAL=0s")}
		serve := m.Serve()
		offender, key := m.Publisher("--quota", "10")
		neighbour, neighbourKey := m.Publisher()
		secondKey := protocol.GenerateKey()
		m.Must("add-key", offender, secondKey.Public().String())

		names := map[*gamesim.Game]string{}
		tries := func(game *gamesim.Game, name, told string) {
			t.Helper()
			names[game] = name
			answer := must(rename(game, name).Publish(t.Context()))
			if shown := m.shownAt(game, offender, name); answer.Listed || !strings.Contains(answer.Reason, told) || shown != nil {
				t.Fatalf("%q was answered %+v, and is shown at %v", name, answer, shown)
			}
		}
		wantShown := func(game *gamesim.Game, publisher, name string) {
			t.Helper()
			if shown := m.shownAt(game, publisher, name); len(shown) < 7 || !must(game.Publish(t.Context())).Listed {
				t.Fatalf("%q is shown only at %v, or is told that it isn't", name, shown)
			}
		}
		first, innocent := m.game(key, "first", "Toad Hall"), m.game(neighbourKey, "main", "Toadstool Valley")
		must(first.Publish(t.Context()))
		must(innocent.Publish(t.Context()))
		// History is sampled when serve starts, which saves waiting for the next minute.
		serve.Stop()
		m.Serve()
		first.Client, innocent.Client = m.Client(key), m.Client(neighbourKey)
		everywhere := func(game *gamesim.Game, publisher, name string) bool {
			return len(m.shownAt(game, publisher, name)) == 11
		}
		// Asked before the sample, serve would give the same answer for 30 s, of the 90 s that the games last.
		blackbox.Eventually(t, "the game is in history", func() bool {
			return strings.Contains(m.Must("stats", "servers"), string(first.ID()))
		})
		if !everywhere(first, offender, "Toad Hall") {
			t.Fatalf("the game is shown only at %v", m.shownAt(first, offender, "Toad Hall"))
		}

		m.Must("hide", string(first.ID()), "--reason", "Rude name")
		tries(first, "Toad Hall", "Rude name")
		tries(first, "Toad Manor", "Rude name")
		tries(m.game(key, "second", ""), "Toad Manor", "same game as hidden server")
		tries(m.game(secondKey, "third", ""), "T04D H.A.L.L", "same game as hidden server")
		sameHost := m.game(secondKey, "fourth", "")
		sameHost.Host = first.Host
		tries(sameHost, "Quiet Pond", "same game as hidden server")

		// A new game with a new name is beyond a hide, and takes a rule.
		fresh := m.game(secondKey, "fifth", "King Toad")
		must(fresh.Publish(t.Context()))
		m.Find(`(?s)would hide:.*King Toad.*nothing was saved`, "name-rule", "block", "toad", "--dry-run")
		wantShown(fresh, offender, "King Toad")
		m.Find(`(?s)King Toad.*blocked "toad"`, "name-rule", "block", "toad", "--reason", "No toads")
		for _, name := range []string{"King Toad", "King t.o.a.d", "King T04D", "King T 0 A D 2"} {
			tries(fresh, name, "No toads")
		}
		m.Find(`(?s)King T 0 A D 2.*King T04D.*King Toad`, "recent-names", string(fresh.ID()))
		m.Find(`No toads \("toad" in its name is blocked\): take those words out`, "list-servers", offender)
		wantShown(innocent, neighbour, "Toadstool Valley")

		m.Must("unhide", string(first.ID()))
		tries(first, "Toad Manor", "No toads")
		m.Must("suspend", offender, "--for", "7d")
		m.Must("name-rule", "remove", "TOAD")
		if shown := m.shownAt(first, offender, "Toad Manor"); shown != nil ||
			!everywhere(innocent, neighbour, "Toadstool Valley") {
			t.Fatalf("a suspended publisher's game is shown at %v, or its neighbour's is missing", shown)
		}
		m.Must("resume", offender)
		if !everywhere(first, offender, "Toad Manor") {
			t.Error("the game has not come back to the list, the pages and history")
		}
		for game, name := range names {
			wantShown(game, offender, name)
		}
	})
}

func TestAWordListIsLoadedAsWindowsSavesItAndRemovedTheSameWay(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	const text = "\ufeff# Mine\r\nTOAD\r\n\r\nBull Frog\r\ntoad\r\n"
	var wide []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, content := range [][]byte{[]byte(text), wide} {
		if err := os.WriteFile(filepath.Join(m.Dir, "words.txt"), content, 0o600); err != nil {
			t.Fatal(err)
		}
		m.Must("name-rule", "block", "--file", "words.txt", "--reason", "Rude")
		m.Find(`^WORDS +RULE +REASON\nBull Frog +blocked +Rude\nTOAD +blocked +Rude\n$`, "name-rule", "list")
		m.Must("name-rule", "remove", "--file", "words.txt")
		m.Find(`^no name rules\n$`, "name-rule", "list")
	}
	publisher, _ := m.Publisher()
	for _, args := range [][]string{
		{"name-rule", "block"}, {"name-rule", "block", "bull", "frog"}, {"name-rule", "reserve", "toad", ""},
		{"suspend", publisher, "--for", "7"},
	} {
		if result := m.Run(args...); result.Code != 2 {
			t.Errorf("%v exited %d: %s", args, result.Code, result.Stderr)
		}
	}
}

func TestATimedSuspensionEndsByItselfHereAndAtAPeer(t *testing.T) {
	t.Parallel()
	masters := startPeers(t, blackbox.SQLite, blackbox.SQLite)
	home := masters[0]
	publisher, key := home.Publisher()
	note := home.Find(`^added note (\w+) `, "note", "add", publisher, "Warned twice")
	home.Find(`^suspended `+publisher+` until \d{4}-.* UTC\n$`, "suspend", publisher, "--for", "7d")
	awaitOnAll(t, masters, key, "it is suspended", hasStatus(protocol.Suspended))
	home.Must("suspend", publisher, "--for", "1s")
	awaitOnAll(t, masters, key, "the suspension is over", hasStatus(protocol.Approved))

	home.Find(note+` .* Warned twice`, "note", "list", publisher)
	masters[1].Find(`^no notes\n$`, "note", "list", publisher)
}

func TestCommandsTakeAServersNameAndListTheCandidatesIfSeveralHaveIt(t *testing.T) {
	t.Parallel()
	m := moderated{blackbox.New(t, blackbox.SQLite, "PROBE=false")}
	m.Serve()
	_, key := m.Publisher()
	pond, twin, otherTwin := m.game(key, "pond", "Quiet Pond"), m.game(key, "one", "Twin"), m.game(key, "two", "Twin")
	for _, game := range []*gamesim.Game{pond, twin, otherTwin} {
		must(game.Publish(t.Context()))
	}
	refused := m.Run("hide", "Twin")
	if refused.Code != 1 || !strings.Contains(refused.Stderr, string(twin.ID())) ||
		!strings.Contains(refused.Stderr, string(otherTwin.ID())) {
		t.Errorf("an ambiguous name gave %+v", refused)
	}
	m.Find(`no decisions`, "audit", "hide")
	id := string(pond.ID())
	m.Find(id+`.* left out of the rankings`, "unrank", "Quiet Pond")
	m.Find(id+`.* is in the rankings`, "rank", "Quiet Pond")
	m.Find(id+`.* is hidden until \d{4}-.* UTC`, "hide", "Quiet Pond", "--for", "12h")
}
