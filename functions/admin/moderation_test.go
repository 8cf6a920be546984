package admin

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/namerules"
)

func TestARuleShowsWhatItWouldHideBeforeItIsSaved(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	_, path := f.listed(o, "toad")
	f.listed(o, "toadstool")
	b := f.signIn(alex)
	form := b.Open(path).Follow("add a name rule").Want(http.StatusOK, "Simulated toad", "No rules")
	refused := form.Submit("add", "words=toad", "reason=é").Want(http.StatusBadRequest, "ASCII")
	if typed := refused.Find("textarea").Text(); typed != "toad" {
		t.Errorf("after a refusal the form has %q", typed)
	}
	question := form.Submit("add", "words=TOAD\r\n\r\nnewt\r\n🐸", "reason=No toads").
		Want(http.StatusOK, "1 live server:", "Simulated toad, of", `Skipped "🐸"`).Lacks("toadstool", "can't be undone")
	f.wantListed(2)
	rules := question.Submit("add").Want(http.StatusOK, `Blocked "TOAD", "newt"`, "1 server")
	f.wantListed(1)
	b.Open(path).Want(http.StatusOK, "Hidden by a name rule", "No toads")

	stale := b.Open(nameRulesPath)
	rules.Submit("remove").Want(http.StatusOK, `Removed the rule for "TOAD"`)
	f.wantListed(2)
	_, err := f.Servers.AddRules(t.Context(), alex, []namerules.Rule{{Words: "toad", ReservedFor: o.ID}})
	f.Check(err)
	stale.Submit("remove").Want(http.StatusConflict, "has changed since", "reserved for")
}

func TestAListOf5000WordsCanBePasted(t *testing.T) {
	f := start(t)
	var words strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&words, "some word %d\r\n", i)
	}
	f.signIn(alex).Open(nameRulesPath).Submit("add", "words="+words.String()).Want(http.StatusOK, "and 4997 more?").
		Submit("add").Want(http.StatusOK, "1 to 50 of 5,000")
}

func TestTheHideFormSaysWhatItCoversAndTakesALength(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	game, path := f.listed(o, "one")
	twin, twinPath := f.listed(o, "twin")
	twin.Change(func(l *protocol.Listing) { l.Name = "Simulated one" })
	_, err := twin.Publish(t.Context())
	f.Check(err)
	b := f.signIn(alex)
	page := b.Open(path).Want(http.StatusOK, "It would also hide instance twin.", "add a name rule", "suspend the publisher")
	page.Submit("hide", "length=7").Want(http.StatusBadRequest, "30m, 12h, 7d or 2w")
	f.wantListed(2)
	page.Submit("hide", "length=1m").Want(http.StatusOK, "is hidden until", "also hides", "ends by itself on")
	f.wantListed(0)
	b.Open(twinPath).Want(http.StatusOK, "Hidden as the same game", "Recent names Simulated twin").
		Follow("Unhide that server").Want(http.StatusOK, "Server "+string(game.ID()))
	f.Clock.Advance(time.Minute)
	f.wantListed(2)
	b.Open(path).Submit("unrank").Want(http.StatusOK, "left out of the rankings").
		Submit("rank").Want(http.StatusOK, "is in the rankings")
}

func TestAPublisherCanBeSuspendedForATimeAndHaveNotes(t *testing.T) {
	f := start(t)
	b, path := f.signIn(alex), publishersPath+"/"+string(f.Approved(0).ID)
	page := b.Open(path).Submit("suspend", "length=2h").Want(http.StatusOK, "Our suspension ends").
		Submit("add-note", "note=Warned <b>twice</b> é").Want(http.StatusOK, "Warned <b>twice</b> é")
	page.Submit("add-note", "note="+strings.Repeat("x", 1001)).Want(http.StatusBadRequest, "1 to 1000 characters")
	page.Submit("remove-note").Want(http.StatusOK, "Removed note")
	if f.Holds("Warned") {
		t.Error("an erased note is still stored")
	}
	f.Clock.Advance(2 * time.Hour)
	b.Open(path).Want(http.StatusOK).Lacks("Our suspension ends", "Resume")
}

func TestImpossibleNumbersAreShownToAdminsAndNotCounted(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	f.listed(o, "honest")
	liar, _ := f.listed(o, "liar")
	liar.Change(func(l *protocol.Listing) { l.Players = 255 })
	_, err := liar.Publish(t.Context())
	f.Check(err)
	f.signIn(alex).Open(home).Want(http.StatusOK, "Players 0").Follow("1 server with impossible numbers").
		Want(http.StatusOK, "Simulated liar", "more players than its own maximum").Lacks("Simulated honest")
}

func TestAServerThatOnlyTheHistoryKnowsIsFoundAndModerated(t *testing.T) {
	f := start(t)
	f.SimulateHistory(2, 48*time.Hour)
	found := f.signIn(alex).Open(serversPath+"?q=simulated+1").Want(http.StatusOK, "Simulated 1").Lacks("Simulated 0")
	page := found.Follow("Simulated 1").Submit("unrank").Want(http.StatusOK, "left out of the rankings")
	page = page.Submit("hide", "reason=Rude").Want(http.StatusOK, "is hidden", "Rude")
	if title := page.Find("h1").Text(); !strings.Contains(title, "Simulated 1") {
		t.Errorf("its page is headed %q", title)
	}
}

func TestARefusalDoesNotKeepAServersHistoryFromBeingModerated(t *testing.T) {
	f := start(t)
	o := f.SimulateHistory(1, 48*time.Hour)[0]
	f.did(f.Registry.SetQuota(t.Context(), alex, o.ID, 1))
	f.listed(o, "other")
	refused := o.Game("sim-0")
	_, err := refused.Publish(t.Context())
	f.Want(protocol.CodeQuotaExceeded, err)
	page := f.signIn(alex).Open(serverPath(servers.Ref{Publisher: o.ID, ID: refused.ID()})).Want(http.StatusOK, "Last refusal")
	page.Submit("unrank").Want(http.StatusOK, "left out of the rankings")
}

func TestAReservedNameIsFoundByItsPublishersName(t *testing.T) {
	f := start(t)
	o := f.Approved(0)
	f.did(f.Registry.Rename(t.Context(), alex, o.ID, "Ring Runners"))
	f.did(f.Servers.AddRules(t.Context(), alex, []namerules.Rule{{Words: "Warthog", ReservedFor: o.ID}}))
	b := f.signIn(alex)
	b.Open(nameRulesPath+"?q=ring+runners").Want(http.StatusOK, "Warthog", "reserved for Ring Runners")
	b.Open(auditPath+"?q=ring+runners").Want(http.StatusOK, "Warthog")
}
