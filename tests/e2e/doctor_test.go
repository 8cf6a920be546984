package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/tests/blackbox"
)

func TestDoctorOnServe(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	m.Serve()
	key := m.Key.Public().String()
	// The doctor needs neither the master's folder nor its settings.
	outside := &blackbox.Master{T: t, Dir: t.TempDir()}
	blackbox.Eventually(t, "the prober and upkeep have left a pulse", func() bool {
		health, err := m.Client(m.Key).Health(t.Context())
		return err == nil && !slices.ContainsFunc(health.Pulses, func(p protocol.HealthPulse) bool { return p.Stale })
	})

	for name, c := range map[string]struct {
		args []string
		code int
		want string
	}{
		"only what needs another machine or HTTPS is skipped": {
			[]string{m.URL, key}, 0, "16 ok, 0 with warnings, 0 failed, 4 skipped",
		},
		"the wrong key fails, with a fix": {
			[]string{m.URL, protocol.GenerateKey().Public().String()}, 1, "fix: use the key from",
		},
		"a bad key is bad usage": {[]string{m.URL, "ed25519:12"}, 2, "64 hex digits"},
		"a plain URL must be plain": {
			[]string{m.URL, key, "--plain-url", "https://127.0.0.1:1"}, 2, "--plain-url",
		},
	} {
		got := outside.Run(append([]string{"doctor"}, c.args...)...)
		t.Log(got.Stdout)
		if got.Code != c.code || !strings.Contains(got.Stdout+got.Stderr, c.want) {
			t.Errorf("%s: want %q, and it exited %d: %s", name, c.want, got.Code, got.Stderr)
		}
	}
}
