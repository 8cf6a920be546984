package cli_test

import (
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

func (m localMaster) apply(t *testing.T, name string, flags ...string) string {
	t.Helper()
	args := []string{"add-application", "--display-name", name, "--public-key", protocol.GenerateKey().Public().String()}
	return m.run(t, 0, `application (a_\w+)`, append(args, flags...)...)
}

func TestADenialNeedsAReason(t *testing.T) {
	m := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false")
	id := m.apply(t, "Gulch Club")
	m.run(t, 1, `reason is needed`, "deny", id, "--reason", " ")
	m.run(t, 0, id, "list-applications")
}

func TestApprovingWarnsOfWhatThePagesAndTheBotShow(t *testing.T) {
	m, user := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false"), []string{"--discord-id", "7"}
	first := m.run(t, 0, `publisher (p_\w+)`, "approve", m.apply(t, "Gulch Club"))
	m.run(t, 0, ``, "deny", m.apply(t, "Other", user...), "--reason", "No")
	revoked := m.run(t, 0, `publisher (p_\w+)`, "approve", m.apply(t, "Other", user...))
	m.run(t, 0, ``, "revoke", revoked)
	said := m.run(t, 0, `(?s).*`, "approve", m.apply(t, "GuIch club", user...))
	for _, warning := range []string{
		first + " has a name that reads the same", "not proven", "denied before", revoked + " is revoked",
	} {
		if !strings.Contains(said, warning) {
			t.Errorf("%q lacks %q", said, warning)
		}
	}
}

func TestRevokingTheLastKeyWarns(t *testing.T) {
	m := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false")
	m.run(t, 0, ``, "approve", m.apply(t, "Gulch Club"))
	m.run(t, 0, `warning: .*last active key`, "revoke", m.run(t, 0, `(\w{16}) *\n$`, "list-publishers"))
}

func TestAnApplicationThatHoldsASecretSeedIsRefused(t *testing.T) {
	m, key := newLocalMaster(t, "MASTER_REQUIRE_PROOF=false"), protocol.GenerateKey()
	apply := []string{"add-application", "--display-name", "Gulch Club", "--public-key", key.Public().String(), "--note"}
	m.run(t, 1, `note .*secret`, append(apply, key.KeyFile())...)
	m.run(t, 0, `pending`, append(apply, "My key is "+key.Public().String())...)
}
