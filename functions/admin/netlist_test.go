package admin

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/netlist/netlisttest"
)

func startNetlist(t *testing.T) (*fixture, *netlisttest.Sources) {
	sources := netlisttest.New(t)
	f := start(t, sources.Settings()...)
	f.Check(f.Netlist().Run(t.Context(), false))
	return f, sources
}

func (f *fixture) wantNetlist(want string) {
	f.T.Helper()
	list, _, err := f.Netlist().Published(f.T.Context())
	if got := netlisttest.Format(list); err != nil || got != want {
		f.T.Fatalf("the netlist is %q (%v), want %q", got, err, want)
	}
}

func TestTheNetlistPageSaysThatItIsOffAndARuleThenPublishesNothing(t *testing.T) {
	f := start(t, append(netlisttest.New(t).Settings(), "NETLIST=")...)
	f.signIn(alex).Open(netlistPath).Want(http.StatusOK, "The netlist is off", "AS13335 block", "not tried").
		Submit("set", "target=9.9.9.9", "verdict=block").Want(http.StatusOK, "Blocked 9.9.9.9.").Lacks("Serial")
}

func TestTheNetlistPageShowsEachSourcesAgeAndFailure(t *testing.T) {
	f, sources := startNetlist(t)
	sources.Handle(netlisttest.List, nil)
	for range 4 {
		f.Clock.Advance(24 * time.Hour)
		f.Check(f.Netlist().Run(t.Context(), false))
	}
	admin := f.signIn(alex)
	admin.Open(netlistPath).Want(http.StatusOK, "1,114,369 addresses, in 4 ranges",
		"/ipv4.txt ranges 1 4 days ago failing It answered HTTP 404. It began to fail 3 days ago",
		"/exits ranges 1 just now good")
	admin.Open(home).Want(http.StatusOK, "The netlist needs an admin", "failing for days")
}

func TestAnAdminBlocksAllowsAndLooksUp(t *testing.T) {
	f, _ := startNetlist(t)
	admin := f.signIn(alex)
	admin.Open(netlistPath+"?address=5.0.0.9").
		Want(http.StatusOK, "5.0.0.9 listed", "AS64500", "Sources that name it http").
		Submit("set", "target=as64500", "verdict=allow", "note="+markup).Want(http.StatusOK, "Allowed AS64500.").
		Submit("set", "target=9.9.9.0/24", "verdict=block").Want(http.StatusOK, "9.9.9.0/24 block").
		Submit("remove").Want(http.StatusOK, "Removed the rule for AS13335.")
	f.wantNetlist("9.9.9.0/24 45.0.0.0/12 185.220.101.7")
	if entry := f.lastEntry(); entry.Action != "netlist-remove" || entry.Actor.Name != alex.Name {
		t.Errorf("got %+v", entry)
	}
	page := admin.Open(netlistPath+"?address=5.0.0.9").Want(http.StatusOK, "5.0.0.9 not listed", "allow AS64500 : "+markup)
	if strings.Contains(page.HTML, "<xss") {
		t.Error("a note became markup")
	}
}

func TestABadRuleOrAddressIsExplainedAndKept(t *testing.T) {
	f, _ := startNetlist(t)
	page := f.signIn(alex).Open(netlistPath+"?address=nowhere").Want(http.StatusBadRequest, "must be an IPv4 address").
		Submit("set", "target=2001:db8::/32", "verdict=block", "note=typed").Want(http.StatusBadRequest, "holds only IPv4")
	if form := page.Form("set").Fields; form.Get("target") != "2001:db8::/32" || form.Get("note") != "typed" {
		t.Errorf("the form came back as %v", form)
	}
	f.wantNetlist(netlisttest.Listed)
}

func TestAnAdminPublishesOnlyTheHeldBuildThatTheySaw(t *testing.T) {
	f, _ := startNetlist(t)
	admin := f.signIn(alex)
	stale := admin.Open(netlistPath).Submit("set", "target=45.0.0.0/12", "verdict=allow").
		Want(http.StatusOK, "A build is held", "65,793 addresses")
	admin.Open(home).Want(http.StatusOK, "held until an admin publishes it")
	stale.Submit("set", "target=5.0.0.0/16", "verdict=allow")
	fresh := stale.Submit("publish").Want(http.StatusConflict, "check that one before you publish it")
	f.wantNetlist(netlisttest.Listed)
	fresh.Submit("publish").Want(http.StatusOK, "Published the held build").Lacks("A build is held")
	f.wantNetlist("1.0.0.0/24 185.220.101.7")
}

func TestAStaleRowRemovesNoRuleThatHasChanged(t *testing.T) {
	f, _ := startNetlist(t)
	stale := f.signIn(alex).Open(netlistPath)
	stale.Submit("set", "target=AS13335", "verdict=allow").Want(http.StatusOK, "Allowed AS13335")
	stale.Submit("remove").Want(http.StatusConflict, "This rule has changed", "AS13335 allow").
		Submit("remove").Want(http.StatusOK, "Removed the rule")
	stale.Submit("remove").Want(http.StatusNotFound, "no rule for AS13335")
}

func TestTheNetlistTakesAnAddressWithItsPort(t *testing.T) {
	f, _ := startNetlist(t)
	f.signIn(alex).Open(netlistPath+"?address=45.10.3.4:2302").Want(http.StatusOK, "45.10.3.4 listed").
		Submit("set", "target=9.9.9.9:2302", "verdict=block").Want(http.StatusOK, "Blocked 9.9.9.9.")
}

func TestABlockThatAnAllowOutranksSaysSo(t *testing.T) {
	f, _ := startNetlist(t)
	page := f.signIn(alex).Open(netlistPath).
		Submit("set", "target=9.9.9.0/24", "verdict=allow").Submit("set", "target=AS64500", "verdict=allow")
	for target, allowed := range map[string]string{"9.9.9.9": "9.9.9.0/24", "5.0.0.9": "AS64500"} {
		page.Submit("set", "target="+target, "verdict=block").
			Want(http.StatusOK, target+" is not blocked", "allows "+allowed).Lacks("Blocked")
	}
	page.Submit("set", "target=9.9.0.0/16", "verdict=block").Want(http.StatusOK, "Blocked 9.9.0.0/16", "allows 9.9.9.0/24")
}
