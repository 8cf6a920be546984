package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/tests/blackbox"
)

func filesOf(m *blackbox.Master) []string { return must(filepath.Glob(filepath.Join(m.Dir, "*"))) }

// wantFailure checks a command's exit code, and that its error names the cause.
func wantFailure(t *testing.T, m *blackbox.Master, code int, cause string, args ...string) blackbox.Result {
	t.Helper()
	result := m.Run(args...)
	if result.Code != code || !strings.Contains(result.Stderr, cause) {
		t.Fatalf("%v: got %+v, want exit %d with %q", args, result, code, cause)
	}
	return result
}

// wantOnlyError is wantFailure for a command that must print nothing but its error.
func wantOnlyError(t *testing.T, m *blackbox.Master, code int, cause string, args ...string) {
	t.Helper()
	if output := wantFailure(t, m, code, cause, args...).Stdout; output != "" {
		t.Errorf("%v failed, and printed %q", args, output)
	}
}

func TestServeMakesAKeyOnlyForANewDatabase(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite, "KEY=new.key")
	wantOnlyError(t, m, 2, "MASTER_KEY", "list-publishers")
	if len(filesOf(m)) != 1 {
		t.Errorf("a refused command left %v", filesOf(m))
	}
	serve := m.Serve()
	key := must(config.ReadKeyFile(filepath.Join(m.Dir, "new.key")))
	if serve.Await(`masters.txt line: (.*)\n`) != m.URL+" "+key.Public().String() {
		t.Errorf("serve printed %s", serve.Output())
	}
	serve.Stop()
	for _, key := range []string{"master.key", "lost.key"} {
		m.Set("KEY=" + key)
		wantOnlyError(t, m, 2, "the database belongs to", "serve")
	}
	if _, err := os.Stat(filepath.Join(m.Dir, "lost.key")); err == nil {
		t.Error("a second key was made")
	}
}

func TestExitCodesTellFailureFromBadUsage(t *testing.T) {
	t.Parallel()
	m, key := blackbox.New(t, blackbox.SQLite), protocol.GenerateKey()
	apply := []string{
		"add-application", "--display-name", "Club", "--public-key", key.Public().String(),
		"--note", "", "--servers", "", "--discord-id", "1",
	}
	proof := applications.Prove(key, strings.TrimSpace(m.Must("challenge", "--discord-id", "2")))
	wantOnlyError(t, m, 1, "proof", apply...)
	wantOnlyError(t, m, 1, "nonce",
		slices.Concat(apply, []string{"--proof-nonce", proof.Nonce, "--proof-signature", proof.Signature})...)
	wantOnlyError(t, m, 1, "no application", "approve", "a_aaaaaaaaaaaaaaaa", "--quota", "")
	wantOnlyError(t, m, 2, "--quota", "approve", "a_aaaaaaaaaaaaaaaa", "--quota", "0")
	wantOnlyError(t, m, 1, "no publisher", "suspend", "p_aaaaaaaaaaaaaaaa")
	wantOnlyError(t, m, 1, "no server", "hide", "0000000000000000")
	wantOnlyError(t, m, 1, "never overwritten", "keygen", "--out", "master.key")
	wantOnlyError(t, m, 2, "nonsense", "nonsense")
	wantOnlyError(t, m, 2, "--reason", "deny", "a_aaaaaaaaaaaaaaaa")
	wantOnlyError(t, m, 2, "1 to 1000", "quota", "p_aaaaaaaaaaaaaaaa", "0")
	wantOnlyError(t, m, 2, "MASTER_LIST_RATE", "serve", "--list-rate", "0")

	m.Set("REQUIRE_PROOF=no")
	m.Find(`pending, proof of key false`, slices.Concat(apply, []string{"--discord-name", "a\x1b[2Jb\nc"})...)
	m.Find(`a\?\[2Jb c`, "list-applications")

	m.Set("PROBE=perhaps")
	wantOnlyError(t, m, 2, "MASTER_PROBE", "serve")
	public := m.Find(`ed25519:[0-9a-f]{64}`, "keygen", "--out", "other.key") // which needs no settings
	if made := must(config.ReadKeyFile(filepath.Join(m.Dir, "other.key"))); made.Public().String() != public {
		t.Errorf("keygen printed %s, and made %s", public, made.Public())
	}
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	commands := regexp.MustCompile(`(?m)^  ([a-z-]+(?: [a-z-]+)?)   +[A-Z]`).FindAllStringSubmatch(m.Must("--help"), -1)
	if len(commands) < 20 {
		t.Fatalf("the help lists %d commands", len(commands))
	}
	for _, command := range commands {
		if help := m.Must(append(strings.Fields(command[1]), "--help")...); !strings.Contains(help, "Examples:") {
			t.Errorf("the help of %s has no example", command[1])
		}
	}
}
