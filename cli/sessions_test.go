package cli_test

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/cli"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// localMaster is the environment of a master that only commands touch.
type localMaster []string

func newLocalMaster(t *testing.T, environ ...string) localMaster {
	dir := t.TempDir()
	if err := config.WriteKeyFile(filepath.Join(dir, "key"), protocol.GenerateKey()); err != nil {
		t.Fatal(err)
	}
	m := localMaster(append(environ, "MASTER_KEY="+filepath.Join(dir, "key"), "MASTER_DB="+filepath.Join(dir, "db")))
	settings, _, err := config.Load(m)
	if err != nil {
		t.Fatal(err)
	}
	opener := &open.Opener{Settings: settings, Log: io.Discard, Create: true}
	_, _, err = opener.Master(t.Context())
	if err := errors.Join(err, opener.Close()); err != nil {
		t.Fatal(err)
	}
	return m
}

// run runs a command that must exit with code and print a match of pattern, and returns its last group.
func (m localMaster) run(t *testing.T, code int, pattern string, args ...string) string {
	t.Helper()
	var output strings.Builder
	got := cli.Main(t.Context(), args, m, nil, &output, &output)
	match := regexp.MustCompile(pattern).FindStringSubmatch(output.String())
	if got != code || match == nil {
		t.Fatalf("%v exited %d with %q, want %d and %s", args, got, output.String(), code, pattern)
	}
	return match[len(match)-1]
}

func (m localMaster) signIn(t *testing.T, name string) {
	t.Helper()
	token := m.run(t, 0, `token=(\w+)`, "login", "--name", name)
	db, closeDB := m.openStore(t)
	defer closeDB()
	if _, err := sessions.New(db, time.Now).SignIn(t.Context(), sessions.Token(token), sessions.Browser{}); err != nil {
		t.Fatal(err)
	}
}

func TestLoginPrintsALinkThatTheNetworkCannotRead(t *testing.T) {
	const link = `/admin/login\?token=[0-9a-f]{64}\n$`
	newLocalMaster(t).run(t, 0, `^http://127.0.0.1:8090`+link, "login")
	newLocalMaster(t, "MASTER_PUBLIC_URL=https://master.test/halo").run(t, 0, `^https://master.test/halo`+link, "login")
	plain := newLocalMaster(t, "MASTER_PUBLIC_URL=http://master.test/halo")
	plain.run(t, 0, `^warning: .* is not HTTPS.*\nhttp://127.0.0.1:8090/halo`+link, "login")
	plain.run(t, 0, `^http://localhost:9000/halo`+link, "login", "--url", "http://localhost:9000/halo/")
	plain.run(t, 2, `--url must be`, "login", "--url", "http://master.test")
	plain.run(t, 2, `--name must be`, "login", "--name", "a\x1b[2Jb")
	plain.run(t, 2, `--name must be`, "login", "--name", strings.Repeat("x", 65))
}

func TestSessionsAreListedAndEndedFromTheCommandLine(t *testing.T) {
	m := newLocalMaster(t)
	m.run(t, 0, `^no sessions\n$`, "list-sessions")
	m.signIn(t, "Sam")
	m.signIn(t, "Zoë")
	id := m.run(t, 0, `(?m)^(\w+) +Sam +command line`, "list-sessions")
	m.run(t, 2, `either`, "end-session")
	m.run(t, 2, `either`, "end-session", id, "--all")
	m.run(t, 0, `^ended session `+id+` of Sam\n$`, "end-session", id)
	m.run(t, 1, `there is no session`, "end-session", id)

	var left []sessions.Session
	err := json.Unmarshal([]byte(m.run(t, 0, `(?s).*`, "list-sessions", "--json")), &left)
	if err != nil || len(left) != 1 || left[0].Person.Name != "Zoë" {
		t.Fatalf("the sessions left are %+v (%v)", left, err)
	}
	m.run(t, 0, `every session \(1\)`, "end-session", "--all")
	m.run(t, 0, `^no sessions\n$`, "list-sessions")
}
