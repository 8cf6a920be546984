package cli_test

import (
	"slices"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
)

func (m localMaster) enrol(t *testing.T, name string) string {
	t.Helper()
	return m.run(t, 0, `publisher (p_\w+)`, "approve", m.apply(t, name))
}

func TestCommandsTakeANameThatFitsOnePublisher(t *testing.T) {
	m := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false")
	id := m.enrol(t, "Gulch Club")
	m.enrol(t, "Gulch Club Two")
	m.enrol(t, id) // a name that is another's id never stands in for it
	for _, args := range [][]string{
		{"suspend", "gulch  CLUB"}, {"resume", id}, {"quota", "Gulch Club", "5"}, {"note", "add", "Gulch Club", "Hi"},
		{"name-rule", "reserve", "gulch", "Gulch Club"}, {"history", "off", "Gulch Club"}, {"revoke", "Gulch Club"},
	} {
		m.run(t, 0, id, args...)
	}
}

func TestANameThatFitsSeveralOrOnlyInPartListsThemAndChangesNothing(t *testing.T) {
	m := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false")
	first, second := m.enrol(t, "Gulch Club"), m.enrol(t, "gulch club")
	for _, id := range []string{first, second} {
		m.run(t, 1, id, "suspend", "Gulch Club")
		m.run(t, 1, id, "suspend", "Gulch")
	}
	m.run(t, 1, `no publisher "Nobody"`, "suspend", "Nobody")
	m.run(t, 0, "no decisions", "audit", "suspend")
}

func TestAnOperatorIsEnrolledInOneStepAndSeveralAreDecidedAtOnce(t *testing.T) {
	m := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false")
	m.run(t, 0, `^application a_.*\napproved a_\w+: publisher p_\w+, quota 7`, "add-application", "--approve", "--quota", "7",
		"--display-name", "Gulch Club", "--public-key", protocol.GenerateKey().Public().String())
	one := m.apply(t, "One Club")
	for _, name := range []string{"Two Club", "Three Club", "Four Club"} {
		m.apply(t, name)
	}
	m.run(t, 1, `^opence-master: .*"Fiv Club"`, "approve", one, "Fiv Club")
	m.run(t, 0, `^approved `+one+`.*\nwarning.*\napproved a_.*\nwarning.*\n$`, "approve", one, "two club", "One Club")
	m.run(t, 1, `^denied a_.*\ndenied a_.*\n.*approved already`, "deny", "Three Club", one, "Four Club", "--reason", "No")
}

func TestTheTrailFindsNamesFiltersByTimeAndNamesWhoUsedSudo(t *testing.T) {
	m := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false")
	id := m.enrol(t, "Gulch Club")
	append(slices.Clone(m), "SUDO_USER=wanda").run(t, 0, "suspended", "suspend", id)
	m.run(t, 0, `wanda as \S+ \(command line\) +suspend +`+id+` +Gulch Club`, "audit", "gulch", "--since", "1h")
	m.run(t, 0, "no decisions", "audit", "--until", "2020-01-01")
	m.run(t, 2, "since must be", "audit", "--since", "soon")
}

func TestANonceMadeForNoDiscordUserIsRefusedWithTheFlagThatDiffers(t *testing.T) {
	m, key := newLocalMaster(t), protocol.GenerateKey()
	proof := applications.Prove(key, m.run(t, 0, `^opence-apply-\S+`, "challenge"))
	m.run(t, 1, "the same --discord-id", "add-application", "--display-name", "Gulch Club", "--discord-id", "2",
		"--public-key", key.Public().String(), "--proof-nonce", proof.Nonce, "--proof-signature", proof.Signature)
}
