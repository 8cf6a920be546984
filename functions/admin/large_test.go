package admin

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/namerules"
	"github.com/opence-serverless/master/shared/store"
)

func addAccounts(f *fixture, count int) {
	for i := range count {
		player := players.Player{ID: protocol.DiscordID(100_000 + i)}
		put(f, store.LinkAccount.Key(player.ID.String()), players.Account{Player: player, Revoked: &players.Revocation{}})
	}
}

// readsOfEachPage returns how many items each page reads on a master with so many publishers, applications and servers.
func readsOfEachPage(t *testing.T, size int) map[string]int {
	f, reads := startCounting(t)
	f.AddCrowd(size)
	addAccounts(f, 3*size)
	f.BuildIndexes()
	f.AddCrowdServers(size)
	f.Check(f.Status.Survey(t.Context()))
	pending := pathOf(f.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: "5"}))
	b, counts := f.signIn(alex), map[string]int{}
	b.Open(home) // what a process reads only once
	measure := func(name string, open func()) {
		clear(reads.counts)
		open()
		for count := range maps.Values(reads.counts) {
			counts[name] += count
		}
	}
	for path, want := range map[string]string{
		home: "1 application to decide", nameRulesPath: "No rules", linksPath: "100049",
		applicationsPath: "Crowd 00047", applicationsPath + "?show=pending": "Servers of",
		applicationsPath + "?q=crowd+01500": "Crowd 01500", applicationsPath + "?q=nothing": "next batch",
		publishersPath: "Crowd 00049", publishersPath + "?show=suspended": "Nothing matches",
		publishersPath + "?q=crowd+01500": "Crowd 01500", publishersPath + "?q=nothing": "next batch",
		serversPath: "Crowd 00049", serversPath + "?q=crowd+01500": "Crowd 01500", serversPath + "?q=nothing": "next batch",
		linksPath + "?q=nothing": "next batch",
	} {
		measure(path, func() { b.Open(path).Want(http.StatusOK, want) })
	}
	measure("an application", func() { b.Open(pending).Want(http.StatusOK) })
	form := b.Open(pending)
	measure("an approval", func() { form.Submit("approve").Want(http.StatusOK, "Approved") })
	return counts
}

func TestNoPageReadsMoreOnAMasterOfTwiceTheSize(t *testing.T) {
	t.Parallel()
	const size = registry.PageSize + 100
	large, larger := readsOfEachPage(t, size), readsOfEachPage(t, 2*size)
	for page, count := range large {
		most := 3 * pageSize
		switch {
		case strings.HasSuffix(page, "nothing"): // one batch of a search
			most = players.PageSize + pageSize
		case page == serversPath: // one batch, and its publishers
			most = 2*servers.BatchSize + pageSize
		case strings.HasPrefix(page, publishersPath): // see CountLive
			most = 9 * pageSize
		}
		if larger[page] != count || count > most {
			t.Errorf("%s reads %d items, and %d at twice the size: want the same, and at most %d",
				page, count, larger[page], most)
		}
	}
}

func TestALargeMastersListsGoOnFromPageToPage(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.AddCrowd(220)
	addAccounts(f, 2*pageSize)
	f.BuildIndexes()
	_, err := f.Registry.Rename(t.Context(), alex, mastertest.CrowdID(219), "a lower-case name")
	f.Check(err)
	f.Apply(protocol.GenerateKey(), registry.Contact{})
	b := f.signIn(alex)
	for path, first := range map[string]string{publishersPath: "a lower-case name", applicationsPath: "Servers of"} {
		page := b.Open(path).Want(http.StatusOK, first, "Crowd 00048").Lacks("Crowd 00049", "First page").
			Follow("Next").Want(http.StatusOK, "Crowd 00049", "Crowd 00098").Lacks("Crowd 00048", "Crowd 00099")
		page.Follow("Crowd 00049").Follow("Back to the search").Want(http.StatusOK, "Crowd 00098")
		page.Follow("Next").Follow("Next").Follow("Next").Want(http.StatusOK, "Crowd 00218").Lacks("Next").
			Follow("First page").Want(http.StatusOK, first)
		b.Open(path+"?after=%00").Want(http.StatusBadRequest, `"after"`)
		b.Open(path+"?after=zzz").Want(http.StatusOK, "Nothing matches")
	}
	b.Open(linksPath).Lacks("100050").Follow("Next").Want(http.StatusOK, "100050", "100099").Lacks("100049", "Next").
		Follow("First page").Want(http.StatusOK, "100000")
}

func TestASearchOfALargeMasterShowsTheClosestMatchesAndOffersTheRest(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.AddCrowd(220)
	f.BuildIndexes()
	key := protocol.GenerateKey()
	a := f.Apply(key, registry.Contact{DiscordID: "80351110224678912", DiscordName: "nelly"})
	approved, err := f.Applications.Approve(t.Context(), alex, a.ID, 0)
	f.Check(err)
	_, err = f.Registry.Rename(t.Context(), alex, mastertest.CrowdID(0), "Not Crowd 00007")
	f.Check(err)
	b := f.signIn(alex)
	b.Open(publishersPath+"?q=crowd+00007").Want(http.StatusOK, "Crowd 00007").Lacks("Not Crowd").
		Follow("Search every field").Want(http.StatusOK, "Not Crowd").Lacks("every field")
	for _, text := range []string{"80351110224678912", string(key.Public().ID()), key.Public().String()} {
		b.Open(publishersPath+"?q="+text).Want(http.StatusOK, string(approved.Application.Publisher), "closest")
		b.Open(applicationsPath+"?q="+text).Want(http.StatusOK, a.Name, "closest")
	}
	b.Open(publishersPath+"?q=ELL").Want(http.StatusOK, "nelly").Lacks("closest")
}

func TestTheBatchesOfServersHoldEachServerOnceWithItsPublishersOthers(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.AddCrowd(6)
	f.AddCrowdServers(4)
	extra := servers.Ref{Publisher: mastertest.CrowdID(1), ID: "ffffffffffffffff"}
	put(f, extra.Key(), servers.Server{Listing: f.Approved(0).Game("game").Next().Listing})
	_, err := f.Registry.SetTrusted(t.Context(), alex, mastertest.CrowdID(5), "0123456789abcdef", true)
	f.Check(err)
	put(f, store.Refusal.Key(string(mastertest.CrowdID(2))), []servers.Refusal{{
		Ref: servers.Ref{Publisher: mastertest.CrowdID(2), ID: "eeeeeeeeeeeeeeee"}, Last: f.Now().Unix(),
	}})
	var got []string
	for after := ""; len(got) == 0 || after != ""; {
		batch, err := f.Status.Batch(t.Context(), protocol.PublisherID(after), 2)
		f.Check(err)
		var names string
		for _, r := range batch.Records {
			names += r.PublisherName[len(r.PublisherName)-1:]
		}
		got, after = append(got, names), batch.Next
	}
	if want := "011 223 5"; strings.Join(got, " ") != want {
		t.Errorf("the batches have the servers of publishers %v, want %s", got, want)
	}
}

func TestALargeMastersTotalsSayTheirAgeAndFollowARuleAtOnce(t *testing.T) {
	t.Parallel()
	f := start(t)
	f.AddCrowd(servers.BatchSize + 1)
	f.AddCrowdServers(servers.BatchSize)
	b := f.signIn(alex)
	b.Open(home).Want(http.StatusOK, "unlisted 1,000").Lacks("Counted")
	f.AddCrowdServers(servers.BatchSize + 1)
	f.Check(f.Status.Survey(t.Context()))
	b.Open(home).Want(http.StatusOK, "unlisted 1,001", "Counted")
	_, err := f.Servers.AddRules(t.Context(), alex, []namerules.Rule{{Words: "crowd 00007"}})
	f.Check(err)
	b.Open(nameRulesPath).Want(http.StatusOK, "1 server")
	f.Clock.Advance(12 * time.Minute) // with no upkeep
	b.Open(home).Want(http.StatusOK, "unlisted 0").Lacks("Counted")
}
