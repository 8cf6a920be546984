package pages_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

func TestApplyHasEveryStepFromAKeyToTheList(t *testing.T) {
	steps := []string{
		"beside the game's config.toml", "as a public game", "server.region", "server.instance",
		"3 to 32 characters", "Wait for the decision", "docs/dedicated_server.md", "!settings go in",
	}
	withBot := newFixture(t, "DISCORD_GUILD=123456789012345678")
	withBot.wantText("/apply", append(steps, "direct message")...)
	newFixture(t).wantText("/apply", append(steps, "!direct message")...)
}

func TestApplyNamesWhomToAskOrSaysThatItCannot(t *testing.T) {
	newFixture(t).wantText("/apply", "has not said how to reach them", "MASTER_CONTACT")
	newFixture(t, "DISCORD_GUILD=123456789012345678").wantText("/apply", "MASTER_DISCORD_INVITE")
	newFixture(t, "OPERATOR=The Gulch Club", "CONTACT=ops@master.test").
		wantText("/apply", "Ask The Gulch Club", "ops@master.test", "!MASTER_CONTACT")
}

func TestApplySpeaksOfAChallengeOnlyIfAStepGivesOne(t *testing.T) {
	newFixture(t, "REQUIRE_PROOF=off").wantText("/apply", "!challenge", "!CHALLENGE", "!proof")
	newFixture(t).wantText("/apply", "ask for a challenge", "--sign CHALLENGE")
	newFixture(t, "REQUIRE_PROOF=off", "DISCORD_GUILD=123456789012345678").
		wantText("/apply", "with a challenge", "Optional")
}

func TestPunctuationWinsNoPlaceInTheOrder(t *testing.T) {
	f := newFixture(t)
	o, want := f.Approved(5), []string{"24/7", "Alpine", "[EU] Gulch", "!!!! Zulu", "***"}
	for i, name := range want {
		f.publish(o, fmt.Sprint(i), "", func(l *protocol.Listing) { l.Name = name })
	}
	f.Probe(true)
	for _, path := range []string{"/?sort=name", "/"} {
		if got := names(f.page(path)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", path, got)
		}
	}
}

func TestAGamesTypeSaysWhatIsPlayed(t *testing.T) {
	for _, c := range []struct {
		name   string
		engine uint8
		want   string
	}{
		{"Team Pro", 1, "Team Pro (CTF)"}, {"ctf-pro", 1, "ctf-pro"}, {"Capture the Flag", 1, "Capture the Flag"},
		{"Vikings", 4, "Vikings (King of the Hill)"}, {"Crazy King", 4, "Crazy King"}, {"", 2, "Slayer"},
		{"Warzone", 200, "Warzone"},
	} {
		f := newFixture(t)
		f.publish(f.Approved(1), "a", "", func(l *protocol.Listing) { l.Gametype, l.Engine = c.name, c.engine })
		f.Probe(true)
		if got := f.page("/").Find("td.type").Text(); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestNoTotalReadsAsSearchResults(t *testing.T) {
	newFixture(t).wantText("/", "In progress 0", "!Matches")
}

func TestASlashAfterAPagesAddressLeadsToThePage(t *testing.T) {
	f := newFixture(t)
	for path, want := range map[string]string{
		"/apply/": "/apply", "/privacy/": "/privacy", "/stats/rankings/?by=a": "/stats/rankings?by=a",
		"/nothing/": "", "//apply/": "",
	} {
		w := f.get(path)
		if got := w.Header().Get("Location"); got != want || (w.Code == http.StatusNotFound) != (want == "") {
			t.Errorf("%s: got %d to %q", path, w.Code, got)
		}
	}
}

func TestTheMenuLeadsToAPlayersLinksIfTheMasterLinksPlayers(t *testing.T) {
	for setting, want := range map[string]int{"DISCORD_CLIENT_ID=123456789012345678": 1, "DISCORD_CLIENT_ID=": 0} {
		if got := newFixture(t, setting).page("/").Find(`header nav a[href="/link/manage"]`).Length(); got != want {
			t.Errorf("%s: got %d links", setting, got)
		}
	}
}
