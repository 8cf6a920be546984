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

// examine runs doctor, and returns its exit code and the checks that were not ok.
func examine(t *testing.T, s *rehearsal.Stack) (code int, troubled []string) {
	s.Warm("list", "me", "publish")
	blackbox.Eventually(t, "the task is healthy", s.Prober.Healthy)
	if err := s.RunJob("upkeep"); err != nil {
		t.Fatal(err)
	}
	run := s.Run("doctor", s.URL, s.Key.Public().String(), "--plain-url", s.PlainURL, "--json")
	var results []doctor.Result
	if err := json.Unmarshal([]byte(run.Stdout), &results); err != nil || len(results) == 0 {
		t.Fatalf("doctor printed %q and %q", run.Stdout, run.Stderr)
	}
	for _, result := range results {
		t.Logf("%+v", result)
		if result.Status != doctor.OK {
			troubled = append(troubled, result.Check)
		}
	}
	return run.Code, troubled
}

func TestEveryCheckOfDoctorPassesOnTheStack(t *testing.T) {
	t.Parallel()
	if code, troubled := examine(t, rehearsal.Deploy(t, rehearsal.Options{})); code != 0 || troubled != nil {
		t.Errorf("doctor exited %d, and these checks were not ok: %v", code, troubled)
	}
}

func TestDoctorFindsAnEdgeThatDoesNotForwardGzip(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{
		Edit: dropping(t, "AWS::CloudFront::CachePolicy", "Edge", "EnableAcceptEncodingGzip"),
	})
	if code, troubled := examine(t, s); code != 1 || !slices.Equal(troubled, []string{"gzip"}) {
		t.Errorf("doctor exited %d, and these checks were not ok: %v", code, troubled)
	}
}
