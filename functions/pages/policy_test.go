package pages_test

import (
	"net/http"
	"testing"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/pagetext"
)

func TestThePrivacyPageStatesHowLongEachThingIsKept(t *testing.T) {
	newFixture(t, "DISCORD_CLIENT_ID=123456789012345678", "PASS_TTL=60h").wantText("/privacy",
		"1 hour after it closes, or 24 hours after it was last heard from", "at most 7 days after",
		"30 days after it is denied",
		"90 days after your last pass", "good for 60 hours", "a cookie for 10 minutes", "one for 15 minutes",
		"a cookie for 12 hours",
		"Each sign-in and each decision", "ask the operator to erase your Discord details")
}

func TestThePrivacyPageStatesHowLongHistoryIsKept(t *testing.T) {
	newFixture(t).wantText("/privacy", "Once a minute the master notes", "Figures for 365 days after the end of their month",
		"30 days after the day on which it ended", "2 days, and about 4 hours more", "!History is off")
	newFixture(t, "HISTORY=off").wantText("/privacy", "History is off on this master", "!Once a minute the master notes")
}

func TestEachClaimAppearsOnlyUnderItsSetting(t *testing.T) {
	peer := "PEERS=https://peer.test " + protocol.GenerateKey().Public().String()
	usual := newFixture(t)
	for _, c := range []struct{ setting, path, with, without string }{
		{"LOG_ADDRESSES=on", "/privacy", "log may record the IP address", "log does not record IP addresses"},
		{"SERVE_ADDRESSES=on", "/privacy", "it is in the list that the game reads", "It is never in the list"},
		{"PROBE=off", "/privacy", "Admins. It is never", "runs on other machines"},
		{"DISCORD_GUILD=123456789012345678", "/privacy", "posted to their Discord channel", ""},
		{"DISCORD_GUILD=123456789012345678", "/privacy", "can't manage your servers through Discord", ""},
		{"DISCORD_GUILD=123456789012345678", "/privacy", "Approvers see it too", ""},
		{"DISCORD_GUILD=123456789012345678", "/privacy", "names whoever decided it", ""},
		{"DISCORD_CLIENT_ID=123456789012345678", "/privacy", "Linking gets you a pass", "Linking through Discord is off"},
		{"DISCORD_CLIENT_ID=123456789012345678", "/privacy", "publishes a netlist", ""},
		{"DISCORD_GUILD=123456789012345678", "/privacy", "when the bot last wrote to you", ""},
		{"NETLIST=on", "/privacy", "publishes a netlist", ""},
		{"DB=dynamodb:master", "/privacy", "up to 35 days", "a file on the operator's machine"},
		{"BACKUP_DAYS=5", "/privacy", "records for up to 5 days", "records for up to 14 days"},
		{"BACKUP_DAYS=0", "/privacy", "machine. The operator's own", "daily backups"},
		{"DATA_POLICY=We sell nothing.", "/privacy", "Data policy We sell nothing.", ""},
		{"OPERATOR=Gulch e.V.", "/privacy", "Operator Gulch e.V.", "Not named yet"},
		{"OPERATOR=Gulch e.V.", "/terms", "Operator Gulch e.V.", "Not named yet"},
		{"CONTACT=ops@master.test", "/terms", "Contact ops@master.test", "Not given yet"},
		{"DEFAULT_QUOTA=9", "/terms", "9 live servers", "4 live servers"},
		{"PUBLISH_RATE=7", "/terms", "make 7 publishing requests", ""},
		{"LIST_RATE=7", "/terms", "make 7 requests a minute", ""},
		{peer, "/privacy", "masters that share approvals", ""},
		{peer, "/terms", "shared with other masters", ""},
	} {
		changed := newFixture(t, c.setting)
		changed.wantText(c.path, c.with)
		usual.wantText(c.path, "!"+c.with)
		if c.without != "" {
			changed.wantText(c.path, "!"+c.without)
			usual.wantText(c.path, c.without)
		}
	}
}

func TestAContactIsLinkedOnlyIfItIsSafelyALink(t *testing.T) {
	for contact, linked := range map[string]bool{
		"https://master.test/help": true, "ops@master.test": true, "mailto:ops@master.test": true,
		"javascript:alert(1)": false, "@ops on Discord": false, "https://master.test or Discord": false,
	} {
		page := newFixture(t, "CONTACT="+contact).page("/terms").Want(http.StatusOK, contact)
		if got := page.Find("dd > a[href]").Length() > 0; got != linked {
			t.Errorf("%s: want linked %t in: %s", contact, linked, page.HTML)
		}
	}
}

func TestTheOperatorsWordingShowsInTheVeryNextRequest(t *testing.T) {
	f := newFixture(t, "OPERATOR=Gulch Club")
	texts := pagetext.New(f.Store, f.Now)
	f.wantText("/privacy", "no analytics", "!Last changed")

	_, err := texts.Set(t.Context(), mastertest.Admin, pagetext.Privacy, []byte("Unsere Erklärung"), false)
	f.Check(err)
	f.wantText("/privacy", "Unsere Erklärung", "Last changed", "What this master keeps The master", "!no analytics")
	f.wantText("/terms", "free community service")

	_, err = texts.Set(t.Context(), mastertest.Admin, pagetext.Privacy, []byte("Unsere Erklärung"), true)
	f.Check(err)
	f.wantText("/privacy", "Operator Gulch Club", "Unsere Erklärung", "!What this master keeps")

	_, err = texts.Reset(t.Context(), mastertest.Admin, pagetext.Privacy)
	f.Check(err)
	f.wantText("/privacy", "no analytics", "What this master keeps", "!Unsere")
}
