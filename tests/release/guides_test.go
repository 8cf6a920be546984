//go:build full

package release

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/opence-serverless/master/tests/blackbox"
)

// exception is a command of a page that the test can't run.
type exception struct {
	why string
	// instead, if it is set, does what the later commands depend on.
	instead func(step)
}

// reader follows a page from top to bottom, as someone at a terminal would.
type reader struct {
	t       *testing.T
	dir     string
	environ []string
	// line is the last masters.txt line that a command printed. It is typed in place of "URL KEY".
	line string
	// cantRun has the only commands that are not run.
	cantRun map[string]exception
	// special has the commands that need more than running to their end, such as a wait or some input.
	special map[string]func(step)
}

var mastersLine = regexp.MustCompile(`masters\.txt line: (.*)\n`)

// follow runs every command of a page. It also fails if cantRun or special names one that the page no longer has.
func (r *reader) follow(page string) {
	steps := stepsOf(r.t, read(r.t, "../..", page))
	onPage := func(command string) {
		if !slices.ContainsFunc(steps, func(s step) bool { return s.Command == command }) {
			r.t.Fatalf("%s no longer has the command %q", page, command)
		}
	}
	for command := range r.cantRun {
		onPage(command)
	}
	for command := range r.special {
		onPage(command)
	}
	for _, s := range steps {
		exception, excepted := r.cantRun[s.Command]
		switch {
		case excepted:
			r.t.Logf("NOT RUN: %s: %s", s.Command, exception.why)
			if exception.instead != nil {
				exception.instead(s)
			}
		case r.special[s.Command] != nil:
			r.special[s.Command](s)
		default:
			r.run(s, "")
		}
	}
}

// script is a command as the reader types it. In the namespace the test is root already, and there is no other user,
// so sudo only keeps its change of folder.
func (r *reader) script(s step) string {
	const sudo = `sudo() { if [ "$1 $2" = "-iu opence" ]; then shift 2; (cd "$OPENCE_HOME" && "$@"); else "$@"; fi; }; `
	return sudo + strings.NewReplacer("URL KEY", r.line, "amd64", runtime.GOARCH).Replace(s.Command)
}

// run runs a command to its end, and returns its output. It must succeed, and print what the page says.
func (r *reader) run(s step, input string) string {
	r.t.Helper()
	in, dir := write(r.t, "input", input), write(r.t, "dir", "")
	got := blackbox.Run(r.t, r.dir, r.environ, "/bin/sh", "-c", `exec <"$1" 2>&1; `+r.script(s)+` && printf %s "$PWD" >"$2"`,
		"sh", in, dir)
	if got.Code != 0 {
		r.t.Fatalf("%s exited %d:\n%s", s.Command, got.Code, got.Stdout)
	}
	for _, line := range s.Prints {
		if !regexp.MustCompile(pattern(line)).MatchString(got.Stdout) {
			r.t.Errorf("%s doesn't print %q, but:\n%s", s.Command, line, got.Stdout)
		}
	}
	r.dir = read(r.t, dir)
	r.noteLine(got.Stdout)
	return got.Stdout
}

// start starts a command in a terminal of its own, and waits for what the page says it prints.
func (r *reader) start(s step) *blackbox.Process {
	r.t.Helper()
	p := blackbox.Start(r.t, r.dir, r.environ, "setsid", "/bin/sh", "-c", r.script(s))
	r.t.Cleanup(func() { _ = syscall.Kill(-p.PID(), syscall.SIGKILL) }) // it may have ended already
	r.await(p, s)
	return p
}

func (r *reader) await(p *blackbox.Process, s step) {
	r.t.Helper()
	for _, line := range s.Prints {
		p.Await(pattern(line))
	}
	r.noteLine(p.Output())
}

func (r *reader) noteLine(output string) {
	if match := mastersLine.FindStringSubmatch(output); match != nil {
		r.line = match[1]
	}
}

// interrupt presses Ctrl-C, and waits for the command to end.
func (r *reader) interrupt(p *blackbox.Process) {
	check(r.t, syscall.Kill(-p.PID(), syscall.SIGINT))
	p.Signal(syscall.SIGINT)
}

func TestTheREADMEsCommandsWorkAsWritten(t *testing.T) {
	inNetwork(t, func(*network) {
		// A copy of the sources, so that make run can't meet a master that someone keeps in the clone.
		r := &reader{t: t, dir: t.TempDir()}
		run(t, "sh", "-c", `cd ../.. && cp -r --parents Makefile go.* */go.mod */go.sum cli functions prober shared "$0"`, r.dir)
		r.environ = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "MASTER_") })
		listed := func(name string, want int) {
			blackbox.Eventually(t, name+" lists its simulated servers", func() bool {
				return strings.Count(r.run(step{Command: "bin/opence-master browse URL KEY"}, ""), "\n") == want+2
			})
		}
		r.cantRun = map[string]exception{
			"make test-short": {why: "make test runs the same packages"},
			"make test":       {why: "make test-full runs it, just before this test"},
		}
		r.special = map[string]func(step){
			"make demo": func(s step) {
				demo := r.start(s)
				demo.Await(`see the list at http://127\.0\.0\.1:8090/`)
				r.noteLine(demo.Output())
				listed("the demo", 12)
				r.interrupt(demo)
			},
			"make run": func(s step) { r.start(s) },
			"bin/opence-master simulate URL KEY --enrol": func(s step) {
				r.start(s)
				listed("the master", 4)
			},
		}
		r.follow("README.md")
	})
}

func TestTheOneMachineGuideWorksAsWritten(t *testing.T) {
	inNetwork(t, func(n *network) {
		n.startPebble(90 * 24 * time.Hour)
		var alarms atomic.Int32
		webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { alarms.Add(1) }))
		defer webhook.Close()
		// The guide installs into these. Only this namespace sees the empty folders that cover them.
		for _, folder := range []string{"/usr/local/bin", "/etc/systemd/system"} {
			check(t, syscall.Mount(t.TempDir(), folder, "", syscall.MS_BIND, ""))
		}
		downloads, home := t.TempDir(), t.TempDir()
		r := &reader{t: t, dir: downloads, environ: []string{
			"PATH=/usr/local/bin:/usr/bin:/bin", "OPENCE_HOME=" + home, "SSL_CERT_FILE=" + n.roots, "MASTER_ACME_URL=" + acmeURL,
		}}

		var service *blackbox.Process
		startService := func(step) {
			unit := read(t, "/etc/systemd/system/opence-master.service")
			command := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=(.*)$`).FindStringSubmatch(unit)[1])
			service = blackbox.Start(t, home, r.environ, command[0], command[1:]...)
			n.served()
			blackbox.Eventually(t, "the first backup is written", func() bool {
				backups, _ := filepath.Glob(filepath.Join(home, "master.db.backups", "*.zip"))
				return len(backups) > 0
			})
		}
		const oneUser, noSystemd = "the namespace has no user but root", "no systemd runs in the namespace"
		r.cantRun = map[string]exception{
			"make dist PLATFORMS=linux/amd64": {"this suite has run it once for all its tests", func(step) {
				run(t, "cp", filepath.Join(dist, name+".tar.gz"), filepath.Join(dist, "SHA256SUMS"), downloads)
			}},
			"sudo useradd --system --user-group --home-dir /var/lib/opence-master --shell /bin/bash opence": {why: oneUser},
			"sudo install -d -o opence -g opence -m 700 /var/lib/opence-master":                             {why: oneUser},

			"sudo -iu opence": {oneUser, func(step) { r.dir = home }},
			"exit":            {oneUser, func(step) { r.dir = downloads }},

			"sudo systemctl enable --now opence-master":  {noSystemd, startService},
			"sudo journalctl -u opence-master -o cat -f": {noSystemd, func(s step) { r.await(service, s) }},
			"sudo systemctl restart opence-master": {noSystemd, func(s step) {
				if code := service.Stop(); code != 0 {
					t.Errorf("serve exited %d", code)
				}
				startService(s)
			}},
		}
		r.special = map[string]func(step){
			"opence-master secret set ALARM_WEBHOOK": func(s step) { r.run(s, webhook.URL+"\n") },
		}
		r.follow("docs/one-machine.md")
		if alarms.Load() != 1 {
			t.Errorf("the webhook got %d alarms, not the test alarm alone", alarms.Load())
		}
	})
}
