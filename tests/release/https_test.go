//go:build full

package release

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/cli/doctor"
	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config/tomlfile"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/tools"
)

// folder is a master's folder, where the archive's binary runs with no MASTER_ variable.
type folder struct {
	*blackbox.Master
	network *network
	line    protocol.Master
}

func (n *network) newFolder() *folder {
	return &folder{network: n, Master: &blackbox.Master{
		T: n.t, Dir: n.t.TempDir(), Environ: []string{"SSL_CERT_FILE=" + n.roots}, Binary: unpacked(n.t, "opence-master"),
	}}
}

// create runs init or restore, and keeps the masters.txt line that it prints.
func (f *folder) create(args ...string) {
	url, key, _ := strings.Cut(f.Find(`masters.txt line: (.*)\n`, args...), " ")
	var err error
	f.line, err = protocol.ParseMaster(url, key)
	if err != nil || url != "https://"+domain {
		f.T.Fatalf("the line has %s: %v", url, err)
	}
}

// forging claims that each request comes from another address.
type forging struct{ http.RoundTripper }

func (f forging) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Forwarded-For", "10.9.9.9")
	return f.RoundTripper.RoundTrip(r)
}

// listsAServer publishes over HTTPS. The game answers probes only at its true address, so the master must find that.
func (f *folder) listsAServer(key protocol.SecretKey, forge bool) {
	t := f.network.t
	c := client.New(f.line, key)
	c.HTTP = f.network.client()
	if forge {
		c.HTTP.Transport = forging{c.HTTP.Transport}
	}
	game := gamesim.NewGame(c, "main")
	socket, err := game.Listen(address)
	check(t, err)
	defer socket.Close()
	_, err = game.Publish(t.Context())
	check(t, err)
	blackbox.AwaitListed(t, game)
}

func (f *folder) passesDoctor() {
	var results []doctor.Result
	got := f.Run("doctor", f.line.URL, f.line.Key.String(), "--json")
	check(f.network.t, json.Unmarshal([]byte(got.Stdout), &results))
	certified := false
	for _, result := range results {
		certified = certified || result.Check == "certificate" && result.Status == doctor.OK
		// A job that has just started may not have left its pulse yet.
		if result.Status == doctor.Failed || result.Status == doctor.Warning && result.Check != "jobs" {
			f.T.Errorf("doctor found %+v", result)
		}
	}
	if !certified {
		f.T.Errorf("doctor passed no certificate: %+v", got)
	}
}

func TestTheArchiveGoesFromInitToAServerListedOverHTTPS(t *testing.T) {
	inNetwork(t, func(n *network) {
		n.startPebble(90 * 24 * time.Hour)
		f := n.newFolder()
		f.create("init", "--domain", domain, "--acme-url", acmeURL, "--contact", "admin@example.org")
		serve := f.Serve()
		if issuer := n.served().Issuer.CommonName; !strings.HasPrefix(issuer, "Pebble") {
			t.Errorf("the certificate is from %q", issuer)
		}
		_, key := f.Publisher()
		f.listsAServer(key, false)
		f.passesDoctor()
		f.Find(`^ok: https://`+regexp.QuoteMeta(domain), "health")
		f.Find(`^https://`+regexp.QuoteMeta(domain)+`/admin/`, "login")
		if code := serve.Stop(); code != 0 || strings.Contains(serve.Output(), "level=ERROR") {
			t.Errorf("serve exited %d", code)
		}
	})
}

func TestServeRenewsItsCertificateAndOutlivesSIGHUP(t *testing.T) {
	inNetwork(t, func(n *network) {
		n.startPebble(15 * time.Second)
		f := n.newFolder()
		f.create("init", "--domain", domain, "--acme-url", acmeURL)
		serve := f.Serve()
		serve.Await(`serving a certificate`)
		// Each SIGHUP makes it take up a renewed certificate at once.
		blackbox.Eventually(t, "the certificate is renewed", func() bool {
			check(t, syscall.Kill(serve.PID(), syscall.SIGHUP))
			return strings.Count(serve.Output(), "serving a certificate") >= 2
		})
		n.served()
		if code := serve.Stop(); code != 0 {
			t.Errorf("serve exited %d", code)
		}
	})
}

func TestServeStaysUpAndRaisesAnAlarmWhenItGetsNoCertificate(t *testing.T) {
	inNetwork(t, func(n *network) {
		n.startPebble(time.Hour)
		f, bot := n.newFolder(), discordtest.New(t)
		f.Set(bot.Settings()...)
		f.create("init", "--domain", domain, "--acme-url", acmeURL, "--listen", ":8443") // nothing forwards 443
		serve := f.Serve()
		serve.Await(`with port 443 open`)
		blackbox.Eventually(t, "the alarm is in the bot's channel", func() bool {
			return strings.Contains(fmt.Sprint(bot.Posts()), "Alarm bad-certificate")
		})
		if code := serve.Stop(); code != 0 {
			t.Errorf("serve exited %d", code)
		}
	})
}

// registry returns a master's export, less its time and the entry that a restore leaves.
func (f *folder) registry() (file backup.File) {
	check(f.network.t, json.Unmarshal([]byte(f.Must("export")), &file))
	file.Time = 0
	file.Registry[store.Audit.Name] = slices.DeleteFunc(file.Registry[store.Audit.Name], func(it backup.Item) bool {
		return strings.Contains(string(it.Value), `"import"`)
	})
	return file
}

// makeUpHistory gives a master that has never run two days of play on one server.
func (f *folder) makeUpHistory(server history.SimulatedServer) {
	t := f.network.t
	file, err := tomlfile.Read(filepath.Join(f.Dir, tomlfile.DefaultPath))
	check(t, err)
	settings, _, err := file.Load(nil)
	check(t, err)
	opener := &open.Opener{Settings: settings, Log: t.Output()}
	defer opener.Close()
	m, _, err := opener.Master(t.Context())
	check(t, err)
	check(t, history.Simulate(t.Context(), m.History, []history.SimulatedServer{server}, 48*time.Hour, 1))
}

func TestAMasterMovesToANewFolderWithNothingLost(t *testing.T) {
	inNetwork(t, func(n *network) {
		pebble, bot, old := n.startPebble(90*24*time.Hour), discordtest.New(t), n.newFolder()
		old.Set(bot.GuildSettings()...)
		old.create("init", "--domain", domain, "--acme-url", acmeURL, "--name", "Gulch Master")
		old.Environ = old.Environ[:1] // the file has them now
		for name, secret := range map[string]string{"DISCORD_TOKEN": bot.Token, "PROBER_KEY": "a prober's long secret"} {
			if got := old.RunWithInput(secret, "secret", "set", name); got.Code != 0 {
				t.Fatalf("%+v", got)
			}
		}
		publisher, key := old.Publisher()
		old.makeUpHistory(history.SimulatedServer{
			Publisher: protocol.PublisherID(publisher), Key: key.Public(), Instance: "main", Name: "Gulch nights",
		})
		serve := old.Serve("--default-quota", "10")
		certificate := n.served()
		suspended, _ := old.Publisher("--quota", "2")
		old.Must("suspend", suspended, "--reason", "Fake counts")
		old.Must("add-link", protocol.GenerateKey().Public().String(), "80351110224678912", "zoë")
		old.Must("set-page", "terms", write(t, "terms.md", "Be kind to the Grunts."))
		old.listsAServer(key, false)
		blackbox.Eventually(t, "no notice waits", func() bool { return len(old.registry().Registry[store.Outbox.Name]) == 0 })
		serve.Stop()
		want, file := old.registry(), filepath.Join(t.TempDir(), "master.zip")
		old.Must("pack", file)
		check(t, os.RemoveAll(old.Dir))
		pebble.Stop()

		moved := n.newFolder()
		moved.create("restore", file)
		if len(want.Publishers) != 2 || len(want.Registry[store.History.Name]) == 0 {
			t.Fatalf("there was too little to move: %+v", want)
		}
		if diff := cmp.Diff(want, moved.registry()); diff != "" || moved.line != old.line {
			t.Errorf("the master is %s, and its registry differs:\n%s", moved.line, diff)
		}
		moved.Serve()
		if !n.served().Equal(certificate) {
			t.Error("it has another certificate")
		}
		moved.listsAServer(key, false)
		terms, _ := n.await(moved.line.URL + "/terms")
		for _, text := range []string{"Gulch Master", "Be kind to the Grunts.", "10 live servers"} {
			if !strings.Contains(string(terms), text) {
				t.Errorf("the terms lack %q", text)
			}
		}
		moved.Find(`PROBER_KEY +yes`, "secret", "list")
		application := moved.Apply(protocol.GenerateKey())
		blackbox.Eventually(t, "the bot posts with its old token", func() bool {
			posts, err := json.Marshal(bot.Posts())
			return err == nil && strings.Contains(string(posts), application)
		})
	})
}

// behindProxy starts a master as the examples say, and checks it through the proxy that startProxy starts.
func behindProxy(t *testing.T, startProxy func(*network)) {
	inNetwork(t, func(n *network) {
		f := n.newFolder()
		f.create("init", "--public-url", "https://"+domain, "--trusted-proxies", "127.0.0.1")
		f.Serve()
		startProxy(n)
		n.served()
		_, key := f.Publisher()
		f.listsAServer(key, true)
		f.passesDoctor()
	})
}

func TestTheNginxExampleListsAServer(t *testing.T) {
	behindProxy(t, func(n *network) {
		const live = "/etc/letsencrypt/live/" + domain
		site := read(t, unpacked(t, "docs/examples/nginx.conf"))
		site = replace(t, replace(t, site, live+"/fullchain.pem", n.certificate), live+"/privkey.pem", n.key)
		// Debian's own settings turn gzip on. The rest keeps nginx in one process and one folder.
		settings := write(t, "nginx.conf", `user root; daemon off; master_process off; pid nginx.pid; events {}
			http { gzip on; gzip_types *; access_log off; client_body_temp_path temp; proxy_temp_path temp;
			fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;`+"\n"+site+"}")
		dir := filepath.Dir(settings)
		blackbox.Start(t, dir, nil, tools.Find(t, "nginx"), "-p", dir, "-e", "stderr", "-c", settings)
	})
}

func TestTheCaddyExampleListsAServer(t *testing.T) {
	behindProxy(t, func(n *network) {
		site := replace(t, read(t, unpacked(t, "docs/examples/Caddyfile")), domain+" {",
			fmt.Sprintf("%s {\n\ttls %s %s", domain, n.certificate, n.key))
		settings := write(t, "Caddyfile", "{\n\tauto_https off\n\tadmin off\n}\n"+site)
		blackbox.Start(t, filepath.Dir(settings), nil, tools.Find(t, "caddy"), "run", "--config", settings)
	})
}
