package admin

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
)

func pathOf(a applications.Application) string { return applicationsPath + "/" + string(a.ID) }

func TestApprovingGrantsTheTypedQuotaAndShowsTheOutcomeOnce(t *testing.T) {
	f, _ := startWithDiscord(t)
	a := f.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: "5", DiscordName: "kim"})
	b := f.signIn(alex)
	b.Open(home).Follow("1 application to decide").Follow(a.Name).Want(http.StatusOK, "kim").
		Submit("approve", "quota=40").
		Want(http.StatusOK, "Approved "+string(a.ID), "quota 40", "MASTER_PUBLISH_RATE", "by alex (admin pages)")
	b.Open(pathOf(a)).Lacks("Approved "+string(a.ID), "Deny")

	a, err := f.Applications.Get(t.Context(), a.ID)
	f.Check(err)
	p, err := f.Registry.Publisher(t.Context(), a.Publisher)
	f.Check(err)
	if quota, entry := f.Registry.Standing(p).Quota, f.lastEntry(); quota != 40 || entry.Action != "approve" ||
		entry.Actor != (audit.Actor{Via: audit.AdminPages, Name: "alex"}) {
		t.Errorf("the quota is %d, and the trail has %+v", quota, entry)
	}
}

func TestDenyingAsksFirst(t *testing.T) {
	f, _ := startWithDiscord(t)
	a := f.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: "5"})
	page := f.signIn(alex).Open(pathOf(a))
	f.Spy.Drain()
	asked := page.Submit("deny", `reason=Not "yours" & taken`).Want(http.StatusOK, "can't be undone", `Not "yours" & taken`)
	asked.Follow("Cancel").Want(http.StatusOK, "pending")
	if f.wrote() {
		t.Fatal("it was denied before the answer")
	}
	asked.Submit("deny").Want(http.StatusOK, "Denied "+string(a.ID))
	if a, _ := f.Applications.Get(t.Context(), a.ID); a.Status != protocol.Denied || a.Reason != `Not "yours" & taken` {
		t.Errorf("the application is %+v", a.ApplicationSummary)
	}
}

func TestDecidingAnApplicationThatWasDecidedMeanwhileSaysByWhom(t *testing.T) {
	f := start(t)
	a := f.Apply(protocol.GenerateKey(), registry.Contact{})
	page := f.signIn(alex).Open(pathOf(a))
	asked := page.Submit("deny", "reason=Too late")
	_, err := f.Applications.Approve(t.Context(), sam, a.ID, 0)
	f.Check(err)
	already := string(a.ID) + " was approved already, by sam (Discord)"
	page.Submit("approve").Want(http.StatusConflict, already)
	page.Submit("deny", "reason=Too late").Want(http.StatusConflict, already, "Too late")
	asked.Submit("deny").Want(http.StatusConflict, already, "Too late")
}

func TestARefusedFormNamesTheCauseAndKeepsWhatWasTyped(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	_, server := f.listed(o, "one")
	application, publisher := pathOf(f.Apply(protocol.GenerateKey(), registry.Contact{})), publishersPath+"/"+string(o.ID)
	b := f.signIn(alex)
	f.Spy.Drain()
	for _, c := range []struct{ path, action, field, typed, cause string }{
		{application, "approve", "quota", "0", "Quota must be a whole number from 1 to 1000"},
		{application, "approve", "quota", "many", "Quota must be"},
		{application, "deny", "reason", " ", "Reason is needed"},
		{application, "deny", "reason", "Größe", "printable ASCII"},
		{publisher, "quota", "quota", "1001", "Quota must be"},
		{publisher, "rename", "name", "ab", "Name must be 3 to 32"},
		{publisher, "suspend", "reason", strings.Repeat("x", 160), "has 160 characters"},
		{publisher, "revoke", "reason", "né", "printable ASCII"},
		{publisher, "revoke-key", "reason", "Leaked", "Key must be one of this publisher's"},
		{server, "hide", "reason", "né", "printable ASCII"},
	} {
		refused := b.Open(c.path).Submit(c.action, c.field+"="+c.typed).Want(http.StatusBadRequest, c.cause)
		if form := refused.Form(c.action).Fields; form.Get(c.field) != c.typed {
			t.Errorf("after a refusal, %s holds %q, want %q", c.action, form.Get(c.field), c.typed)
		}
	}
	if f.wrote() {
		t.Error("a refused form wrote to the store")
	}
}

// imported stores an application as an import of one that came by e-mail would.
func imported(f *fixture, id protocol.ApplicationID, name, email string) applications.Application {
	a := applications.Application{
		ApplicationSummary: registry.ApplicationSummary{ID: id, Status: protocol.Pending, Created: f.Now().Unix()},
		Name:               name, PublicKey: protocol.GenerateKey().Public(), Servers: 2, Contact: registry.Contact{Email: email},
	}
	put(f, store.Application.Key(string(id)), a)
	return a
}

func TestAnApplicationThatCameByEmailCanBeReadAndApproved(t *testing.T) {
	f := start(t)
	imported(f, "a_first", "First try", "Kim@example.test")
	a := imported(f, "a_second", "Second try", "kim@example.test")
	b := f.signIn(alex)
	b.Open(applicationsPath+"?q=kim@").Want(http.StatusOK, "by e-mail").Follow(a.Name).
		Want(http.StatusOK, "kim@example.test", "sends no mail", "no proof of key", "First try e-mail address").
		Submit("approve").Want(http.StatusOK, "Approved a_second", "quota 4")
	b.Open(publishersPath).Follow(a.Name).Want(http.StatusOK, "kim@example.test")
}

// denied files and denies an application of the key and the Discord user.
func denied(f *fixture, key protocol.SecretKey, discordID, reason string) {
	_, err := f.Applications.Deny(f.T.Context(), mastertest.Admin, f.Apply(key, registry.Contact{DiscordID: discordID}).ID,
		reason)
	f.Check(err)
	f.Clock.Advance(time.Minute)
}

func TestAnApplicationShowsTheEarlierOnesOfItsKeyAndApplicantHoweverManyOthersThereAre(t *testing.T) {
	for _, others := range []int{0, registry.PageSize} {
		f := start(t)
		for i := range others {
			id := protocol.ApplicationID("a_0" + strconv.Itoa(i)) // before any id that a master makes
			put(f, store.Application.Key(string(id)), applications.Application{
				ApplicationSummary: registry.ApplicationSummary{ID: id}, PublicKey: f.Key,
			})
		}
		key := protocol.GenerateKey()
		denied(f, key, "6", "Of the key")
		denied(f, protocol.GenerateKey(), "5", "Of the user")
		denied(f, protocol.GenerateKey(), "7", "Of a stranger")
		page := f.signIn(alex).Open(pathOf(f.Apply(key, registry.Contact{DiscordID: "5"})))
		page.Want(http.StatusOK, "key, name denied Of the key", "Discord user denied Of the user")
		if page.Rows() != 2 {
			t.Errorf("among %d others it shows %d related, want 2", others, page.Rows())
		}
	}
}

func TestPendingApplicationsComeFirstTheOldestAtTheTop(t *testing.T) {
	f := start(t)
	denied(f, protocol.GenerateKey(), "", "No")
	imported(f, "a_z", "Oldest", "")
	f.Clock.Advance(time.Minute)
	imported(f, "a_a", "Newest", "")
	b := f.signIn(alex)
	text := b.Open(applicationsPath).Text()
	if oldest, newest, decided := strings.Index(text, "Oldest"), strings.Index(text, "Newest"), strings.Index(text,
		"Servers of"); oldest < 0 || oldest > newest || newest > decided {
		t.Errorf("the order is wrong: %s", text)
	}
	b.Open(applicationsPath+"?show=denied").Want(http.StatusOK, "Servers of").Lacks("Oldest")
}

func TestAPendingApplicationWarnsOfNamesakesAndOfItsApplicantsPast(t *testing.T) {
	f := start(t)
	verdict, err := f.Applications.Approve(t.Context(), sam,
		f.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: "5"}).ID, 0)
	f.Check(err)
	_, err = f.Registry.Revoke(t.Context(), sam, verdict.Application.Publisher, "")
	f.Check(err)
	a := f.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: "5"})
	_, err = f.Registry.Rename(t.Context(), sam, f.Approved(0).ID, strings.ToUpper(a.Name))
	f.Check(err)
	f.signIn(alex).Open(pathOf(a)).Want(http.StatusOK,
		"already has: "+verdict.Application.Name+" revoked", "another publisher's: "+strings.ToUpper(a.Name)+" approved")
}
