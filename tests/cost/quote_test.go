//go:build full

package cost

import (
	"math"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/ops/prices"
)

func TestTheBillsThatMakeDeployShowsAreTheModels(t *testing.T) {
	const tolerance = 0.75 // they are whole dollars, and the model varies by a few cents
	defer func(was bool) { *onDemand = was }(*onDemand)
	for kind, hasTask := range map[proberKind]bool{task: true, noTask: false} {
		for _, provisioned := range []bool{true, false} {
			*onDemand = !provisioned
			plan := prices.Plan{ProberTask: hasTask, Provisioned: provisioned}
			bill := prices.Expected[plan]
			for servers, shown := range map[int]float64{20: bill.At20Servers, 100: bill.At100Servers} {
				got := simulate(t, setup{servers: servers, prober: kind}, 10*time.Minute, time.Hour).bill("all").total()
				if math.Abs(got-shown) > tolerance {
					t.Errorf("%+v, %d servers: prices.Expected has $%.0f, and the model gives $%.2f", plan, servers, shown, got)
				}
			}
		}
	}
}
