//go:build full

package rehearsal_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/opence-serverless/master/cli/doctor"
	"github.com/opence-serverless/master/tests/blackbox"
	"github.com/opence-serverless/master/tests/rehearsal"
)

// runDoctor runs doctor, and returns its exit code and the checks that were not ok.
func runDoctor(t *testing.T, s *rehearsal.Stack) (code int, notOK []string) {
	s.BuildFunctions("list", "me", "publish")
	blackbox.Eventually(t, "the task is healthy", s.Prober.Healthy)
	for _, job := range []string{"upkeep", "history"} {
		if err := s.RunJob(job); err != nil {
			t.Fatal(err)
		}
	}
	run := s.Run("doctor", s.URL, s.Key.Public().String(), "--plain-url", s.PlainURL, "--json")
	var results []doctor.Result
	if err := json.Unmarshal([]byte(run.Stdout), &results); err != nil || len(results) == 0 {
		t.Fatalf("doctor printed %q and %q", run.Stdout, run.Stderr)
	}
	for _, result := range results {
		t.Logf("%+v", result)
		onLoopback := result.Check == "caller-address" && result.Status == doctor.Skipped // it needs another machine
		if result.Status != doctor.OK && !onLoopback {
			notOK = append(notOK, result.Check)
		}
	}
	return run.Code, notOK
}

func TestEveryCheckOfDoctorPassesOnTheStack(t *testing.T) {
	t.Parallel()
	if code, notOK := runDoctor(t, rehearsal.Deploy(t, rehearsal.Options{})); code != 0 || notOK != nil {
		t.Errorf("doctor exited %d, and these checks were not ok: %v", code, notOK)
	}
}

func TestDoctorFindsAnEdgeThatDoesNotForwardGzip(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{
		Edit: dropping(t, "AWS::CloudFront::CachePolicy", "Edge", "EnableAcceptEncodingGzip"),
	})
	if code, notOK := runDoctor(t, s); code != 1 || !slices.Equal(notOK, []string{"gzip"}) {
		t.Errorf("doctor exited %d, and these checks were not ok: %v", code, notOK)
	}
}
