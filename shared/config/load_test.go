package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

func mustLoad(t *testing.T, environ ...string) *Settings {
	t.Helper()
	s, _, err := Load(environ)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEmptyMeansTheDefault(t *testing.T) {
	s := mustLoad(t, "MASTER_DB=", "MASTER_PROBE= ", "MASTER_DEFAULT_QUOTA=")
	got := fmt.Sprintln(s.DB, s.Key, s.Listen, s.Probe, s.RequireProof, s.ListUnreachable, s.ServeAddresses, s.LogAddresses,
		s.DefaultQuota, s.PublishMinInterval, s.ListRate, s.PublishRate, s.LogLevel)
	if want := "master.db master.key 127.0.0.1:8090 true true false false false 4 5s 60 120 INFO\n"; got != want {
		t.Errorf("the defaults are %s, want %s", got, want)
	}
}

func TestValuesReadInEverySpelling(t *testing.T) {
	s := mustLoad(t, "MASTER_PROBE=OFF\r", "MASTER_LOG_ADDRESSES=Yes", "MASTER_PUBLISH_MIN_INTERVAL=1.5",
		"MASTER_PEERS_INTERVAL=2m", "MASTER_TRUSTED_PROXIES=10.1.2.3/8, ::1",
		"MASTER_PUBLIC_URL=https://Example.org/halo/", "MASTER_DEFAULT_QUOTA=1", "MASTER_DEFAULT_QUOTA=9")
	if s.Probe || !s.LogAddresses || s.PublishMinInterval != 1500*time.Millisecond || s.Peering.Interval != 2*time.Minute ||
		fmt.Sprint(s.TrustedProxies) != "[10.0.0.0/8 ::1/128]" || s.BasePath() != "/halo" || s.DefaultQuota != 9 {
		t.Errorf("read as %+v", s)
	}
}

func TestABadSettingIsRefusedByName(t *testing.T) {
	for _, pair := range []string{
		"PROBE=maybe", "DEFAULT_QUOTA=0", "DEFAULT_QUOTA=1001", "LIST_RATE=many", "PUBLISH_MIN_INTERVAL=-1",
		"PEERS_INTERVAL=500ms", "NAME=Café", "LISTEN=8090", "PUBLIC_URL=example.org", "TRUSTED_PROXIES=proxy",
		"TLS_CERT=cert.pem", "PASS_TTL=48h", "DB=dynamodb:",
		"PEERS=https://a.example", "PEERS=missing.txt", "PEERS_TRUST=some", "LOG_LEVEL=loud", "PUBLIC_KEY=ed25519:00",
	} {
		_, _, err := Load([]string{Prefix + pair})
		name, _, _ := strings.Cut(pair, "=")
		if bad, ok := errors.AsType[*Error](err); !ok || bad.Setting != Name(name) {
			t.Errorf("%s: %v", pair, err)
		}
	}
}

func TestAnUnknownVariableIsOnlyReported(t *testing.T) {
	_, unknown, err := Load([]string{"MASTER_ADMIN_TOKEN=x", "PATH=/bin"})
	if err != nil || !slices.Equal(unknown, []string{"MASTER_ADMIN_TOKEN"}) {
		t.Errorf("unknown: %v, error: %v", unknown, err)
	}
}

func TestPeersComeInlineOrFromAFile(t *testing.T) {
	a, b := protocol.GenerateKey().Public(), protocol.GenerateKey().Public()
	file := filepath.Join(t.TempDir(), "masters.txt")
	for _, end := range []string{"\n", "\r\n", "\r"} {
		lines := fmt.Sprintf("# one, two\nhttps://a.example %s\n\nhttps://b.example %s\n", a, b)
		lines = strings.ReplaceAll(lines, "\n", end)
		if err := os.WriteFile(file, []byte(lines), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, value := range []string{file, lines, fmt.Sprintf("https://a.example %s, https://b.example %s", a, b)} {
			if peers := mustLoad(t, "MASTER_PEERS="+value).Peering.Peers; len(peers) != 2 || peers[1].Key != b {
				t.Errorf("with lines that end in %q, %q gives %v", end, value, peers)
			}
		}
	}
}

func TestTheKeyIsAFileOrItsDigits(t *testing.T) {
	key, file := protocol.GenerateKey(), filepath.Join(t.TempDir(), "master.key")
	if err := WriteKeyFile(file, key); err != nil {
		t.Fatal(err)
	}
	if WriteKeyFile(file, protocol.GenerateKey()) == nil {
		t.Error("a key file was overwritten")
	}
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
		t.Errorf("the key file's mode is %s", info.Mode())
	}
	lines := strings.Fields(key.KeyFile())
	seed := lines[len(lines)-1]
	for _, value := range []string{file, seed} {
		if got, err := mustLoad(t, "MASTER_KEY="+value).ReadKey(); err != nil || got.Public() != key.Public() {
			t.Errorf("MASTER_KEY=%s: %v", value, err)
		}
	}
	// Otherwise serve would show a mistyped seed, and make a key file of that name.
	for _, mistyped := range []string{seed[1:], `"` + seed + `"`, "0x" + seed, seed[:63] + "g"} {
		_, err := mustLoad(t, "MASTER_KEY="+mistyped).ReadKey()
		if err == nil || errors.Is(err, os.ErrNotExist) || strings.Contains(err.Error(), seed[8:24]) {
			t.Errorf("a mistyped seed: %v", err)
		}
	}
}
