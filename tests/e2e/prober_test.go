package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/store/dynamo/dynamotest"
	"github.com/opence-serverless/master/tests/blackbox"
)

const proberKey = "PROBER_KEY=a-secret-for-remote-probers"

// remoteEnviron is all that a remote prober is given: no database, no key file and no AWS credentials.
var remoteEnviron = []string{"MASTER_" + proberKey, "MASTER_PROBE_LISTEN=127.0.0.1:0"}

// runProber runs a command of the prober to its end.
func runProber(t *testing.T, dir string, environ []string, args ...string) (code int, output string) {
	t.Helper()
	result := blackbox.Run(t, dir, environ, blackbox.Build(t, blackbox.ProberBinary), args...)
	return result.Code, result.Stdout + result.Stderr
}

func TestAMasterWithOnlyARemoteProberListsWhatAnswersAndFailsWhatDoesNot(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend, proberKey)
		m.Serve("--no-prober")
		_, key := m.Publisher()
		c, dir := m.Client(key), t.TempDir()
		code, output := runProber(t, dir, nil, "healthcheck", "--master", m.URL)
		if code != 1 || !strings.Contains(output, "has not reported") {
			t.Errorf("with no prober, healthcheck exited %d: %s", code, output)
		}
		open, translated := blackbox.Game(t, c, "listed"), gamesim.NewGame(c, "other_port")
		behindNAT(t, translated, "127.0.0.1:0")
		wantPublish(t, open, "")
		wantPublish(t, translated, "")

		worker := blackbox.Start(t, dir, remoteEnviron, blackbox.Build(t, blackbox.ProberBinary), "--master", m.URL)
		name := "prober/" + worker.Await(`as (remote-[0-9a-f]{4})\n`)
		blackbox.AwaitListed(t, open)
		blackbox.Eventually(t, "the other is explained", func() bool {
			me, err := c.Me(t.Context())
			return err == nil && causesOf(me.Publisher.Servers)["other_port"] == "other_port"
		})
		blackbox.Eventually(t, "the status shows the work", func() bool {
			answer, _ := c.Get(t.Context(), "/v1/probes/status")
			status, _ := client.Decode[protocol.ProbingStatus](answer)
			return status.Served >= 2 && status.Due == 0 && len(status.Probers) == 1 && status.Probers[0].Name == name
		})
		if code, output := runProber(t, dir, nil, "healthcheck", "--master", m.URL); code != 0 {
			t.Errorf("healthcheck exited %d: %s", code, output)
		}
		files, _ := os.ReadDir(dir)
		if code := worker.Stop(); code != 0 || len(files) > 0 {
			t.Errorf("the prober exited %d, and left %v", code, files)
		}
	})
}

func TestAProberOnTheStoreNeedsOnlyTheDatabaseAndThePublicKey(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.DynamoDB)
	m.Serve("--no-prober")
	dir, environ := t.TempDir(), append(slices.Clone(m.Environ), "MASTER_PUBLIC_KEY="+m.Key.Public().String())
	if code, output := runProber(t, dir, environ, "healthcheck"); code != 1 {
		t.Errorf("with no prober, healthcheck exited %d: %s", code, output)
	}
	blackbox.Start(t, dir, environ, blackbox.Build(t, blackbox.ProberBinary))
	_, key := m.Publisher()
	game := blackbox.Game(t, m.Client(key), "main")
	wantPublish(t, game, "")
	blackbox.AwaitListed(t, game)
	if code, output := runProber(t, dir, environ, "healthcheck"); code != 0 {
		t.Errorf("healthcheck exited %d: %s", code, output)
	}
}

func TestTheProberRefusesBadUsageByName(t *testing.T) {
	t.Parallel()
	const nowhere = "http://127.0.0.1:1"
	for _, c := range []struct {
		environ, args []string
		says          string
	}{
		{nil, nil, "give --master URL, or set MASTER_DB"},
		{nil, []string{"--master", nowhere}, "MASTER_PROBER_KEY must be set"},
		{[]string{"MASTER_PROBER_KEY=short"}, []string{"--master", nowhere}, "MASTER_PROBER_KEY must have 16"},
		{[]string{"MASTER_PROBER_NAME=A.B"}, []string{"--master", nowhere}, "MASTER_PROBER_NAME must be"},
		// With no key, so that a missing check would still send nothing.
		{nil, []string{"--master", "http://master.invalid"}, "--master must be an https:// URL"},
		{nil, []string{"--master", "master.invalid"}, "--master: "},
		{nil, []string{"--master", nowhere, "--worker", "8.8.4.4"}, "--worker must be"},
	} {
		code, output := runProber(t, t.TempDir(), c.environ, c.args...)
		if code != 2 || !strings.Contains(output, c.says) {
			t.Errorf("%v %v exited %d with %q, want 2 with %q", c.environ, c.args, code, output, c.says)
		}
	}
}

func TestTheProberRefusesToStartOnAnotherDatabaseOrWithAnotherMastersKey(t *testing.T) {
	blackbox.OnEachBackend(t, func(t *testing.T, backend blackbox.Backend) {
		m := blackbox.New(t, backend, proberKey)
		m.Serve("--no-prober")
		if err := os.WriteFile(filepath.Join(m.Dir, "empty.db"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		type mistake struct {
			setting, says string
			args          []string
		}
		otherKey, remote := "PUBLIC_KEY="+protocol.GenerateKey().Public().String(), []string{"--master", m.URL}
		mistakes := []mistake{
			{otherKey, "the database belongs to " + string(m.Key.Public().ID()), nil},
			{otherKey, "has " + string(m.Key.Public().ID()), remote},
			{"PROBER_KEY=another-masters-secret", "MASTER_PROBER_KEY is not the one", remote},
			{"DB=mastre.db", "where there is no master", nil},
			{"DB=empty.db", "where there is no master", nil},
		}
		if backend == blackbox.DynamoDB {
			mistakes = append(mistakes, mistake{"DB=dynamodb:mastre", "tables are not in this AWS account", nil},
				mistake{"DB=" + dynamotest.DB + "-registry,mastre", "tables are not in this AWS account", nil})
		}
		for _, c := range mistakes {
			environ := append(slices.Clone(m.Environ), "MASTER_"+c.setting)
			p := blackbox.Start(t, m.Dir, environ, blackbox.Build(t, blackbox.ProberBinary), c.args...)
			if said := p.Await(`(?m)^(prob.*)\n`); !strings.Contains(said, c.says) {
				t.Errorf("with %s %v it said %q, want %q", c.setting, c.args, said, c.says)
			}
			p.Stop()
		}
		if _, err := os.Stat(filepath.Join(m.Dir, "mastre.db")); err == nil {
			t.Error("it made a database")
		}
	})
}

func TestAProberOnTheStoreReadsTheMastersSettingsFile(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite, "DB=other.db")
	m.Must("init")
	environ := []string{"MASTER_CONFIG=" + filepath.Join(m.Dir, "master.toml")}
	prober := blackbox.Start(t, t.TempDir(), environ, blackbox.Build(t, blackbox.ProberBinary))
	if id := prober.Await(`probing for master (\w+)`); id != string(m.Key.Public().ID()) {
		t.Errorf("it probes for %s", id)
	}
}
