package deploy_test

import "testing"

func TestTheBillToExpectIsHigherOnDemand(t *testing.T) {
	a := newAccount(t, "provisioned = false")
	check(t, a.Deploy(t.Context()))
	a.wantSaid("$11 a month with 20 game servers, and $24 with 100")
}
