package cli_test

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/cli"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
)

// folder is a master's folder, which commands find by MASTER_CONFIG.
type folder struct {
	localMaster
	t   *testing.T
	dir string
}

func newFolder(t *testing.T) folder {
	dir := t.TempDir()
	return folder{localMaster{"MASTER_CONFIG=" + filepath.Join(dir, "master.toml")}, t, dir}
}

// initFolder returns the folder of a new master that sends nothing beyond loopback.
func initFolder(t *testing.T, flags ...string) folder {
	f := newFolder(t)
	f.run(t, 0, `wrote .*master.toml`, append([]string{"init", "--listen=127.0.0.1:0", "--probe=false", "--require-proof=false"},
		flags...)...)
	return f
}

func (f folder) with(environ ...string) folder {
	f.localMaster = slices.Concat(f.localMaster, environ)
	return f
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) read(name string) string {
	f.t.Helper()
	text, err := os.ReadFile(f.path(name))
	if err != nil {
		f.t.Fatal(err)
	}
	return string(text)
}

func (f folder) write(name, text string) {
	f.t.Helper()
	if err := os.WriteFile(f.path(name), []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

// files returns the content of every file in the folder.
func (f folder) files() map[string]string {
	files := map[string]string{}
	err := fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = f.read(name)
		}
		return err
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return files
}

// serve runs serve until stop is called, and returns its URL once today's backup is made.
func (f folder) serve(flags ...string) (url string, stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	output, ended := new(mastertest.Log), make(chan struct{})
	go func() {
		defer close(ended)
		cli.Main(ctx, append([]string{"serve"}, flags...), f.localMaster, nil, output, output)
	}()
	stop = sync.OnceFunc(func() { cancel(); <-ended })
	f.t.Cleanup(stop)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		match := regexp.MustCompile(`listening on (\S+)\n`).FindStringSubmatch(output.String())
		if match != nil && f.backup() != "" {
			return match[1], stop
		}
	}
	f.t.Fatalf("serve said:\n%s", output)
	return "", nil
}

// backup returns the path of a daily backup, or "".
func (f folder) backup() string {
	if found, _ := filepath.Glob(f.path("master.db.backups/*.zip")); len(found) > 0 {
		return found[0]
	}
	return ""
}

// approves checks the quota that a new publisher gets, and returns what approve said.
func (f folder) approves(quota string) string {
	f.t.Helper()
	id := f.run(f.t, 0, `application (a_\w+)`, "add-application", "--display-name", "Anna", "--public-key",
		protocol.GenerateKey().Public().String())
	return f.run(f.t, 0, `(?s)^.*\b`+quota+` (?:live )?servers.*|^.*quota (?:of )?`+quota+`\b.*`, "approve", id)
}

func (f folder) setSecret(name, value string) (said string) {
	f.t.Helper()
	var out strings.Builder
	if cli.Main(f.t.Context(), []string{"secret", "set", name}, f.localMaster, strings.NewReader(value), &out, &out) != 0 {
		f.t.Fatal(&out)
	}
	return out.String()
}

func TestCommandsFindTheSettingsFileInTheirFolderOrByFlagOrVariable(t *testing.T) {
	f, other := initFolder(t, "--public-url=https://one.test"), initFolder(t, "--public-url=https://two.test")
	t.Chdir(f.dir)
	localMaster{}.run(t, 0, `^https://one.test/`, "login")
	other.run(t, 0, `^https://two.test/`, "login")
	other.run(t, 0, `^https://one.test/`, "--config", "master.toml", "login")
	f.with("MASTER_PUBLIC_URL=https://three.test").run(t, 0, `^https://three.test/`, "login")
	f.run(t, 2, `absent.toml`, "--config", "absent.toml", "login")
	f.run(t, 2, `can't be used together`, "--config", "master.toml", "--stack", "eu", "login")
	f.write("master.toml", "[master]\nlist_rate = 0")
	f.run(t, 2, `master.toml: master.list_rate must be at least 1`, "login")
}

func TestInitKeepsAMasterThatIsThereAndWritesNoSecret(t *testing.T) {
	f := initFolder(t)
	before := f.files()
	f.run(t, 1, `master.toml exists`, "init")
	if !maps.Equal(f.files(), before) {
		t.Error("a second init changed the folder")
	}
	f.approves("4")
	if err := os.Remove(f.path("master.toml")); err != nil {
		t.Fatal(err)
	}
	key := regexp.MustCompile(`(?m)^[0-9a-f]{64}`).FindString(f.read("master.key"))
	f.with("MASTER_NAME=Old", "MASTER_DISCORD_TOKEN=hunter2", "MASTER_KEY="+key).
		run(t, 0, `(?s)secret set DISCORD_TOKEN.*MASTER_KEY holds the key itself`, "init")
	f.run(t, 0, `Anna`, "list-publishers")
	if text := f.read("master.toml"); !strings.Contains(text, "\nname = \"Old\"") || strings.Contains(text, "hunter2") ||
		strings.Contains(text, key) {
		t.Errorf("the file is:\n%s", text)
	}

	empty := newFolder(t)
	empty.run(t, 2, `MASTER_DOMAIN must be`, "init", "--domain", "https://a.test")
	if left := empty.files(); len(left) > 0 {
		t.Errorf("a bad flag left %v", left)
	}
}

func TestCommandsAgreeWithTheRunningMaster(t *testing.T) {
	f := initFolder(t, "--default-quota=6")
	url, stop := f.with("MASTER_DEFAULT_QUOTA=8").serve()
	f.approves("8")
	f.with("MASTER_DEFAULT_QUOTA=9").approves("9")
	f.with("MASTER_DEFAULT_QUOTA=").approves("6")
	f.run(t, 0, `^`+url+`/admin/`, "login")
	f.run(t, 0, `^ok: `+url, "health")
	stop()

	_, stop = f.serve("--default-quota", "10")
	f.with("MASTER_DEFAULT_QUOTA=9").approves("10")
	stop()

	_, stop = f.serve()
	f.write("master.toml", strings.Replace(f.read("master.toml"), `quota = "6"`, `quota = "7"`, 1))
	if said := f.approves("6"); !strings.Contains(said, "restart it") {
		t.Errorf("after a change to the file, approve said %q", said)
	}
	stop()
	f.approves("7")
}

func TestOnlyAPublicMasterIsWarnedOfMissingSetup(t *testing.T) {
	const ready = "--domain=a.test --contact=me@a.test "
	for flags, want := range map[string]string{
		"":                "",
		ready:             "",
		"--domain=a.test": "nobody can ask",
		"--domain=a.test --discord-invite=https://discord.test/a":             "",
		"--contact=me --public-url=https://a.test":                            "no way to serve HTTPS",
		"--contact=me --public-url=https://a.test --trusted-proxies=10.0.0.1": "",
		"--contact=me --public-url=http://a.test --trusted-proxies=10.0.0.1":  "public_url is not HTTPS",
		"--contact=me --listen=:8090 --trusted-proxies=10.0.0.1":              "only this machine can use",
		ready + "--listen=127.0.0.1:443":                                      "listen is on loopback",
		ready + "--discord-guild=1234567890123456789":                         "has no token.*discord_channel.*approver_roles",
	} {
		f := newFolder(t).with("MASTER_ALARM_WEBHOOK=http://127.0.0.1:1")
		warnings := f.run(t, 0, `(?s)secret set ALARM_WEBHOOK"\n(.*)`, append([]string{"init"}, strings.Fields(flags)...)...)
		if (warnings == "") != (want == "") || !regexp.MustCompile("(?s)"+want).MatchString(warnings) {
			t.Errorf("with %s: got %q, want %q", flags, warnings, want)
		}
	}
	f := newFolder(t)
	f.run(t, 0, `warning: alarms reach nobody`, append([]string{"init"}, strings.Fields(ready)...)...)
	f.run(t, 1, `alarms reach nobody`, "test-alarm")
}

func TestAPackNeedsNothingOutsideItself(t *testing.T) {
	f, elsewhere := initFolder(t), newFolder(t)
	f.write("master.toml", f.read("master.toml")+"# my own note\n")
	f.run(t, 0, `with 0 publishers`, "pack", elsewhere.path("plain.zip"))
	f.run(t, 1, `exists`, "pack", f.path("master.key"))
	plain := newFolder(t)
	plain.run(t, 0, `masters.txt line`, "restore", elsewhere.path("plain.zip"))
	if plain.read("master.toml") != f.read("master.toml") {
		t.Error("a file that needed no change was changed")
	}

	peer := "http://127.0.0.1:1 " + protocol.GenerateKey().Public().String()
	elsewhere.write("masters.txt", peer)
	elsewhere.write("cert", "the chain")
	elsewhere.write("key", "its key")
	const secret = "MASTER_PROBER_KEY=a prober's long secret"
	_, stop := f.with(secret, "MASTER_PEERS="+elsewhere.path("masters.txt")).serve()
	f.with(secret).run(t, 0, `\nserve is running, which is fine for a backup`, "pack", elsewhere.path("early.zip"))
	stop()
	f.run(t, 1, `serve last ran with the variable MASTER_PROBER_KEY`, "pack", elsewhere.path("full.zip"))
	f.with(secret, "MASTER_TLS_CERT="+elsewhere.path("cert"), "MASTER_TLS_KEY="+elsewhere.path("key")).
		run(t, 0, `1 secret`, "pack", elsewhere.path("full.zip"))

	moved := newFolder(t)
	moved.run(t, 0, `nothing renews`, "restore", elsewhere.path("full.zip"))
	for name, want := range map[string]string{
		"master.toml": `peers = "` + peer, "master.toml.old": "# my own note", "tls.crt": "the chain", "tls.key": "its key",
		"master.db.secrets/PROBER_KEY": "a prober's long secret", "master.key": f.read("master.key"),
	} {
		if got := moved.read(name); !strings.Contains(got, want) || strings.Contains(got, elsewhere.dir) {
			t.Errorf("%s is:\n%s", name, got)
		}
	}
	moved.run(t, 0, `^(?:[^w].*\n)*imported: 0 entries changed\n`, "restore", elsewhere.path("full.zip"))
}

func TestADailyBackupBringsBackALostDatabaseAndUndoesNothingLater(t *testing.T) {
	f := initFolder(t)
	f.approves("4")
	f.setSecret("PROBER_KEY", "a secret that was stolen")
	f.setSecret("DISCORD_TOKEN", "first")
	_, stop := f.serve()
	stop()
	publisher := f.run(t, 0, `(p_\w+)`, "list-publishers")
	f.run(t, 0, ``, "suspend", publisher, "--reason", "Fake counts")
	f.run(t, 0, ``, "secret", "remove", "PROBER_KEY")
	f.setSecret("DISCORD_TOKEN", "second")

	f.run(t, 0, `(?s)DISCORD_TOKEN was not restored.*PROBER_KEY was not restored`, "restore", f.backup())
	f.run(t, 0, `suspended`, "list-publishers")
	f.run(t, 0, `PROBER_KEY +no`, "secret", "list")
	if err := os.Remove(f.path("master.db")); err != nil {
		t.Fatal(err)
	}
	f.run(t, 0, `publishers: 1 of 1`, "restore", f.backup())
	f.run(t, 0, publisher, "list-publishers")
}

func TestRestoreWritesNothingFromABadFileOrOverAnotherMaster(t *testing.T) {
	f, files := initFolder(t), newFolder(t)
	f.approves("4")
	f.run(t, 0, ``, "pack", files.path("good"))
	f.run(t, 0, ``, "export", "--out", files.path("export"))
	good := files.read("good")
	files.write("cut", good[:len(good)/2])
	files.write("flipped", good[:100]+string([]byte{^good[100]})+good[101:])
	for name, want := range map[string]string{
		"cut": "cut off", "flipped": "damaged", "export": "opence-master import", "absent": "no such file",
	} {
		empty := newFolder(t)
		empty.run(t, 1, `nothing was restored.*`+want, "restore", files.path(name))
		if left := empty.files(); len(left) > 0 {
			t.Errorf("%s left %v", name, left)
		}
	}

	other := initFolder(t)
	for _, remove := range []string{"master.toml", "master.key"} { // the database alone still says whose it is
		if err := os.Remove(other.path(remove)); err != nil {
			t.Fatal(err)
		}
		before := other.files()
		other.run(t, 1, `is here: restore it in an empty folder`, "restore", files.path("good"))
		if !maps.Equal(other.files(), before) {
			t.Errorf("without %s, the other master was changed", remove)
		}
	}
}

func TestAMasterMovesToAStackAndBackWithItsSecrets(t *testing.T) {
	a, f := newAccount(t), initFolder(t)
	f.approves("4")
	f.setSecret("DISCORD_TOKEN", "hunter2")
	key := f.run(t, 0, `packed master (\w+)`, "pack", "there.zip")
	a.want(1, "is here", "", "--stack eu restore there.zip")

	secret, err := protocol.ParseKeyFile(f.read("master.key"))
	if err != nil {
		t.Fatal(err)
	}
	a.Set("/opence/eu/KEY", secret.KeyFile())
	// The stack adds all of these but the name.
	a.Set("/opence/eu/SETTINGS", `["MASTER_DB=dynamodb:test-registry,test-live", "MASTER_SCRATCH_TABLE=test-live",
		"MASTER_PROVISIONED=true", "MASTER_NAME=EU", "MASTER_PUBLIC_KEY=`+secret.Public().String()+`"]`)
	a.want(0, "restored the secret DISCORD_TOKEN", "", "--stack eu restore there.zip")
	a.want(0, "packed master "+key, "", "--stack eu pack back.zip")

	back := newFolder(t)
	back.run(t, 0, `masters.txt line: https://master.example.org `+secret.Public().String(), "restore", "back.zip")
	back.run(t, 0, `Anna`, "list-publishers")
	settings := back.read("master.toml")
	if back.read("master.db.secrets/DISCORD_TOKEN") != "hunter2\n" || !strings.Contains(settings, "\nname = \"EU\"") ||
		strings.Contains(settings, "test-registry") {
		t.Errorf("the token is lost, or the settings are:\n%s", settings)
	}
}
