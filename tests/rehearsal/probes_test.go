//go:build full

package rehearsal_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
	"github.com/opence-serverless/master/tests/rehearsal/account"
)

func TestAStackWithOnlyARemoteProberPassesTheFlow(t *testing.T) {
	t.Parallel()
	const proberKey = "a-secret-for-remote-probers"
	s := rehearsal.Deploy(t, rehearsal.Options{
		Stack:   []string{"prober_task = false"},
		Secrets: map[config.Name]string{config.ProberKey: proberKey},
	})
	s.BuildFunctions("probes")
	_, key := s.Publisher()
	c := s.Client(key)

	for _, try := range []struct {
		url, bearer string
		want        protocol.Code
	}{{s.URL, "a-wrong-one", protocol.CodeUnauthorized}, {s.PlainURL, proberKey, protocol.CodeTLSRequired}} {
		body := strings.NewReader(`{"worker":"other"}`)
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, try.url+"/v1/probes/acquire", body)
		if err != nil {
			t.Fatal(err)
		}
		req.Header.Set("Authorization", "Bearer "+try.bearer)
		if answer, err := c.Do(req); err != nil || protocol.CodeOf(answer.Err()) != try.want {
			t.Errorf("%s answered %s (%v), want %s", try.url, answer.Body, err, try.want)
		}
	}

	// It has no AWS credentials, and no access to the tables.
	worker := blackbox.Start(t, t.TempDir(),
		[]string{"MASTER_PROBER_KEY=" + proberKey, "MASTER_PROBE_LISTEN=127.0.0.1:0", s.TrustEnv},
		blackbox.Build(t, blackbox.ProberBinary), "--master", s.URL, "--worker", "home")
	blackbox.Eventually(t, "the prober has left a pulse, so that the standby does nothing", func() bool {
		running, err := health.FreshProbers(t.Context(), s.StoreAs(account.Operator), time.Now())
		return err == nil && len(running) > 0
	})
	if err := coreFlow(s); err != nil {
		t.Fatal(err)
	}

	// A port where another publisher's game answers.
	misplaced := gamesim.NewGame(c, "misplaced")
	misplaced.Port = blackbox.Game(t, s.Client(protocol.GenerateKey()), "other").Port
	if _, err := misplaced.Publish(t.Context()); err != nil {
		t.Fatal(err)
	}
	blackbox.Eventually(t, "its probe has failed, and is explained", func() bool {
		me, err := c.Me(t.Context())
		return err == nil && slices.ContainsFunc(me.Publisher.Servers, func(s protocol.MeServer) bool {
			return s.Explanation.Cause == servers.CauseOtherKey
		})
	})
	blackbox.Eventually(t, "the status shows both results, and the one prober", func() bool {
		s.Invalidate()
		answer, _ := c.Get(t.Context(), "/v1/probes/status")
		status, _ := client.Decode[protocol.ProbingStatus](answer)
		return status.Served >= 2 && status.Rejected == 0 &&
			len(status.Probers) == 1 && status.Probers[0].Name == "prober/home"
	})
	code := worker.Stop()
	if code != 0 || strings.Contains(s.Log(), `"level":"ERROR"`) || strings.Contains(s.Log(), proberKey) {
		t.Errorf("the prober exited %d, and the functions logged:\n%s", code, s.Log())
	}
}

func TestWithNoTaskAndNoRemoteProberTheStandbyListsAServer(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{Stack: withoutTask})
	if err := coreFlow(s); err != nil { // which runs no schedule but upkeep's
		t.Fatal(err)
	}
	for _, job := range []string{"standby", "history", "upkeep"} {
		if err := s.RunJob(job); err != nil {
			t.Fatal(err)
		}
	}
	// /healthz answers from memory for a moment, so it may not show the jobs' runs at once.
	blackbox.Eventually(t, "the prober and every job are healthy", func() bool {
		report, err := s.Client(protocol.SecretKey{}).Health(t.Context())
		unwell := func(p protocol.HealthPulse) bool { return p.Stale || p.Trouble != "" }
		return err == nil && report.OK && !slices.ContainsFunc(report.Pulses, unwell)
	})
	if s.Prober != nil || strings.Contains(s.Log(), `"level":"ERROR"`) || strings.Contains(s.Log(), `"level":"WARN"`) {
		t.Errorf("the task is %v, and the functions logged:\n%s", s.Prober, s.Log())
	}
}
