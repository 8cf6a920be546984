//go:build full

package rehearsal_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/config/ssm"
	"github.com/opence-serverless/master/shared/distribution/distributiontest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/tests/rehearsal"
	"github.com/opence-serverless/master/tests/rehearsal/account"
)

func TestTheCeilingTripsAndClearsAndNoDeploymentUndoesIt(t *testing.T) {
	t.Parallel()
	s := rehearsal.Deploy(t, rehearsal.Options{Stack: withoutTask})
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// want deploys the distribution again, and checks whether it answers both before and after.
	want := func(step string, on bool) {
		t.Helper()
		for _, when := range []string{"", ", and a deployment"} {
			answer, err := s.Client(protocol.SecretKey{}).Get(t.Context(), "/v1/master")
			if err != nil || (answer.Status == http.StatusOK) != on {
				t.Fatalf("after %s%s: %d, %v\n%s", step, when, answer.Status, err, s.Log())
			}
			s.DeployEdge()
		}
	}
	// flood records requests at the edge, runs the job, and checks its one mail.
	flood := func(requests float64, says string) {
		t.Helper()
		metric := distributiontest.EdgeMetric("opence-rehearsal-service-EdgeDistribution0060737B", "Requests")
		s.Edge().Record(metric, distributiontest.Point{Time: time.Now(), Sum: requests})
		check(s.RunJob("ceiling"))
		if mail := s.Edge().TakeMail(); len(mail) != 1 || !strings.Contains(mail[0].Message, says) {
			t.Fatalf("the mail is %+v, want %q", mail, says)
		}
	}
	// The job reads the real clock, so the test must not cross midnight.
	s.BuildFunctions("ceiling", "list")
	if left := time.Until(time.Now().Truncate(24 * time.Hour).Add(24 * time.Hour)); left < 2*time.Minute {
		time.Sleep(left)
	}

	flood(6e6, "turn-off")
	want("half of the cap", true)
	flood(5e6, "--stack rehearsal turn-on")
	want("the cap", false)
	s.Must("turn-on")
	want("turn-on", true)

	flood(11e6, "daily_cap")
	want("a second cap", false)
	vault := s.VaultAs(account.Operator)
	state, err := ssm.LoadSwitch(t.Context(), vault)
	check(err)
	state.Since = state.Since.Add(-24 * time.Hour)
	check(state.Save(t.Context(), vault))
	flood(0, "on again")
	want("the next day", true)

	s.Must("turn-off")
	check(s.RunJob("ceiling"))
	want("turn-off", false)
}
