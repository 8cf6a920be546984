package deploy_test

import (
	"fmt"
	"testing"
)

// redeploy deploys as a new process would, and returns how many instances a share got.
func (a *account) redeploy() int {
	a.t.Helper()
	a.File.InstancesPerShare = 0
	a.output.Reset()
	check(a.t, a.Deploy(a.t.Context()))
	return a.instancesPerShare
}

func TestASmallQuotaIsRaisedOnlyIfAskedAndInstancesAreReservedOnceItIs(t *testing.T) {
	a := newAccount(t, "")
	a.Concurrency = 10
	reserved := a.redeploy()
	a.wantSaid("runs 10 Lambda instances", "make -C infra request-quota")
	a.answer("n\n")
	if reserved+a.redeploy() > 0 || len(a.QuotaRequests) > 0 {
		t.Errorf("it reserved instances, or asked for %v", a.QuotaRequests)
	}
	a.answer("y\n")
	a.redeploy()
	a.redeploy() // the terminal has no second answer
	a.wantSaid("AWS has your request")
	check(t, a.RequestQuota(t.Context()))
	if got := fmt.Sprint(a.QuotaRequests); got != "[{lambda L-B99A9384 PENDING 1001}]" {
		t.Errorf("it asked for %s", got)
	}
	a.Concurrency = 1001
	a.redeploy()
	a.wantSaid("100 Lambda instances are reserved")
}

func TestAMasterReservesWhatFitsAndKeepsItFromOneDeploymentToTheNext(t *testing.T) {
	for room, want := range map[int]int{0: 0, 1: 0, 2: 2, 7: 7, 10: 10, 30: 10} {
		a := newAccount(t, "")
		a.ReservedByOthers = a.Concurrency - 100 - room*a.File.Shares()
		first, second := a.redeploy(), a.redeploy()
		a.Denied = []string{"lambda"}
		if blind := a.redeploy(); first != want || second != want || blind != want {
			t.Errorf("with room for %d a share it took %d, then %d, and %d when it couldn't see", room, first, second, blind)
		}
	}
}

func TestReservingCanBeTurnedOff(t *testing.T) {
	a := newAccount(t, "reserved_concurrency = -1")
	if got := a.redeploy(); got != 0 {
		t.Errorf("a share has %d", got)
	}
	a.wantNotSaid("Lambda")
}
