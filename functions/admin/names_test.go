package admin

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
)

func TestTheTrailShowsAndFindsNamesButNoneOfAnErasedApplicant(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	game, _ := f.listed(o, "one")
	f.did(f.Registry.Rename(t.Context(), robin, o.ID, "Gulch Club"))
	f.did(f.Servers.SetUnranked(t.Context(), robin, f.Ref(game.ID()), true))
	denied := f.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: "77", DiscordName: "wanda"})
	b := f.signIn(alex)
	b.Open(applicationsPath+"/"+string(denied.ID)).Submit("deny", "reason=No").Submit("deny")
	b.Open(auditPath+"?q=gulch").Want(http.StatusOK, "unrank Gulch Club").Lacks("deny")
	b.Open(auditPath+"?q=simulated+one").Want(http.StatusOK, "unrank", "Simulated one").Lacks("rename")
	b.Open(home).Want(http.StatusOK, "deny "+denied.Name)

	f.Clock.Advance(applications.ClosedRetention + store.ExpiryMargin)
	f.signIn(alex).Open(auditPath).Want(http.StatusOK, "deny "+string(denied.ID)).Lacks(denied.Name, "wanda")
	stored, err := f.Store.Range(t.Context(), store.Query{Kind: store.Audit})
	f.Check(err)
	for _, entry := range stored {
		if strings.Contains(string(entry.Data), denied.Name) {
			t.Errorf("the trail holds %s", entry.Data)
		}
	}
}

func TestTheTrailFindsAServerByARecentNameAfterARenameAndAfterItsRecordHasGone(t *testing.T) {
	f := start(t)
	game, _ := f.listed(f.Approved(0), "one")
	f.did(f.Servers.Hide(t.Context(), robin, f.Ref(game.ID()), "Rude", time.Hour))
	f.Clock.Advance(time.Minute)
	game.Change(func(l *protocol.Listing) { l.Name = "Quiet Pond" })
	_, err := game.Publish(t.Context())
	f.Check(err)
	after := func(d time.Duration) htmltest.Page {
		f.Clock.Advance(d)
		f.Check(f.Registry.EndTimers(t.Context()))
		f.Check(f.Servers.Purge(t.Context()))
		return f.signIn(alex).Open(auditPath + "?q=simulated+one")
	}
	after(0).Want(http.StatusOK, "Rude", "Quiet Pond")
	after(servers.SilentRetention+time.Hour).Want(http.StatusOK, "Rude", "Quiet Pond")
	after(servers.NameRetention).Lacks("Rude")
}

func TestTheTrailFiltersByTime(t *testing.T) {
	f := start(t) // on 19 October 2025
	o := f.Approved(0)
	for _, reason := range []string{"First", "Second", "Third"} {
		f.Clock.Advance(24 * time.Hour)
		f.did(f.Registry.Suspend(t.Context(), robin, o.ID, reason, 0))
	}
	b := f.signIn(alex)
	b.Open(auditPath+"?since=2025-10-21&until=2025-10-21").Want(http.StatusOK, "Second").Lacks("First", "Third")
	b.Open(auditPath+"?since=12h").Want(http.StatusOK, "Third").Lacks("Second")
	b.Open(auditPath+"?since=soon").Want(http.StatusBadRequest, "2026-10-19")
}

func TestTheTrailsOlderPagesKeepItsPeriod(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	f.did(f.Registry.Suspend(t.Context(), robin, o.ID, "Long ago", 0))
	f.Clock.Advance(48 * time.Hour)
	for i := range pageSize + 1 {
		f.did(f.Registry.Suspend(t.Context(), robin, o.ID, fmt.Sprint("Lately ", i), 0))
	}
	older := f.signIn(alex).Open(auditPath + "?q=suspend&since=1d").Follow("Older")
	older.Want(http.StatusOK, "Lately 0").Lacks("Long ago")
	if since, _ := older.Follow("Newest").Find("input[name=since]").Attr("value"); since != "1d" {
		t.Errorf("back on the newest page, the period begins at %q", since)
	}
}

func TestPublishersAreFoundByTheirOwnerAndServersByKeyID(t *testing.T) {
	f := start(t)
	o, other, b := f.Approved(0), f.Approved(0), f.signIn(alex)
	put(f, registry.ContactKey(o.ID), registry.Contact{DiscordID: "412345678901234567", DiscordName: "Wanda"})
	f.listed(o, "one")
	f.listed(other, "two")
	for _, owner := range []string{"wanda", "412345678901234567"} {
		b.Open(publishersPath+"?q="+owner).Want(http.StatusOK, string(o.ID), "Wanda").Lacks(string(other.ID))
	}
	f.did(f.Registry.Rename(t.Context(), robin, o.ID, "Gulch Club")) // its first name holds the key id
	b.Open(serversPath+"?q="+string(o.Key.Public().ID())).Want(http.StatusOK, "Simulated one").Lacks("Simulated two")
}

func TestABannerNamesWhatItActedOn(t *testing.T) {
	f := start(t)
	o, b := f.Approved(0), f.signIn(alex)
	_, server := f.listed(o, "one")
	a := f.Apply(protocol.GenerateKey(), registry.Contact{})
	f.did(f.Registry.Rename(t.Context(), robin, o.ID, "Gulch Club"))
	for _, c := range []struct{ path, action, name string }{
		{server, "hide", "Simulated one"},
		{publishersPath + "/" + string(o.ID), "suspend", "Gulch Club"},
		{applicationsPath + "/" + string(a.ID), "approve", a.Name},
	} {
		if got := banner(b.Open(c.path).Submit(c.action)); !strings.Contains(got, c.name) {
			t.Errorf("after %s the banner is %q", c.action, got)
		}
	}
}

func TestSeveralApplicationsAreDecidedAtOnce(t *testing.T) {
	f := start(t)
	var all []applications.Application
	for range 4 {
		all = append(all, f.Apply(protocol.GenerateKey(), registry.Contact{}))
	}
	b := f.signIn(alex)
	form := b.Open(applicationsPath).Form("decide")
	form.Fields["application"] = []string{string(all[0].ID), string(all[1].ID), string(all[2].ID)}
	form.Fields.Set("verdict", "deny")
	b.Send(http.MethodPost, form.URL.String(), form.Fields).Want(http.StatusBadRequest, "Reason is needed")
	form.Fields.Set("verdict", "approve")
	asked := b.Send(http.MethodPost, form.URL.String(), form.Fields).
		Want(http.StatusOK, "Approve 3 applications?", all[1].Name).Lacks(all[3].Name)
	_, err := f.Applications.Deny(t.Context(), robin, all[0].ID, "Theirs")
	f.Check(err)
	confirmed := asked.Form("decide")
	confirmed.Fields["application"] = asked.Find("[name=application]").Map(func(_ int, box *goquery.Selection) string {
		return box.AttrOr("value", "")
	})
	for range 2 {
		b.Send(http.MethodPost, confirmed.URL.String(), confirmed.Fields).
			Want(http.StatusOK, "Approved 2 applications", "was denied already, by robin")
	}
	if publishers, err := f.Registry.Publishers(t.Context()); err != nil || len(publishers) != 2 {
		t.Errorf("there are %d publishers (%v)", len(publishers), err)
	}
}

func TestServersAreSortedWhateverTheCaseOfTheirPublishersName(t *testing.T) {
	f := start(t)
	for _, name := range []string{"Zebra", "apple"} {
		o := f.Approved(0)
		f.listed(o, "one")
		f.did(f.Registry.Rename(t.Context(), robin, o.ID, name))
	}
	if text := f.signIn(alex).Open(serversPath).Text(); strings.Index(text, "apple") > strings.Index(text, "Zebra") {
		t.Errorf("got %s", text)
	}
}

func TestAServerThatWasAlwaysRefusedHasANameAndAnAddress(t *testing.T) {
	f := start(t)
	holder, _, _ := copied(f)
	found, err := f.Servers.Get(t.Context(), f.Ref(holder.ID()))
	f.Check(err)
	address := found[0].Source.String() // both games publish from there
	f.signIn(alex).Open(serversPath+"?q=simulated+refused").Want(http.StatusOK, address).
		Follow("Simulated refused").Want(http.StatusOK, "Publishes from "+address)
}

func TestTheOverviewSaysThatTheListIsFull(t *testing.T) {
	f := start(t, "PROBE=false", "PUBLISH_RATE=100000")
	for i, o := 0, f.Approved(9); i < 531; i++ {
		if i%9 == 0 {
			o = f.Approved(9)
		}
		_, err := o.Game(protocol.Instance(fmt.Sprint("game", i))).Publish(t.Context())
		f.Check(err)
	}
	f.signIn(alex).Open(home).Want(http.StatusOK, "Servers listed 512", "Live but unlisted 19", "The list is full")
}
