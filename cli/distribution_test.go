package cli_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/distribution/distributiontest"
)

func TestTheEmergencyStopWorksOrSaysWhatToDoInstead(t *testing.T) {
	a, edge := newAccount(t), distributiontest.New()
	server := httptest.NewServer(edge)
	defer server.Close()
	t.Setenv("AWS_ENDPOINT_URL_CLOUDFRONT", server.URL)
	want := func(enabled bool) {
		t.Helper()
		stored := a.Get("/opence/eu/ENABLED").Value
		if edge.Enabled() != enabled || strings.HasPrefix(stored, "false,") == enabled {
			t.Errorf("enabled is %v, and the parameter %q", edge.Enabled(), stored)
		}
	}
	a.want(2, "--stack NAME", "", "turn-off")
	a.want(1, "CloudFront's console", "", "--stack eu turn-off")
	want(true)

	a.Set("/opence/eu/RESOURCES", `{"distribution":"E1","daily_cap":10}`)
	for range 2 {
		a.want(0, "--stack eu turn-on", "", "--stack eu turn-off")
		want(false)
	}
	a.Set("/opence/eu/ENABLED", "false,damaged")
	a.want(0, "$10.00", "", "--stack eu turn-on")
	want(true)

	a.want(0, "", "", "--stack eu turn-off")
	a.Set("/opence/eu/RESOURCES", `{"distribution":"E1","stopped":true}`)
	a.want(1, "stopped = true", "", "--stack eu turn-on")
	want(false)
}
