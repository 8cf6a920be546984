package registry_test

import (
	"testing"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
)

func TestAPublisherIsFoundByItsNameHoweverThatIsStored(t *testing.T) {
	t.Parallel()
	m := mastertest.New(t)
	ids := map[string]protocol.PublisherID{}
	for _, name := range []string{"Gulch Club", `The "Gulch"`, "Red & Blue", `Back\slash`} {
		ids[name] = m.Approved(0).ID
		_, err := m.Registry.Rename(t.Context(), mastertest.Admin, ids[name], name)
		m.Check(err)
	}
	for wanted, id := range ids {
		found, err := m.Registry.PublishersWhere(t.Context(),
			func(_ protocol.PublisherID, name string) bool { return name == wanted })
		if err != nil || len(found) != 1 || found[0].ID != id {
			t.Errorf("%s: got %v and %v, want only %s", wanted, found, err, id)
		}
	}
}
