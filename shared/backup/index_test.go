package backup_test

import (
	"testing"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/registry/index"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

func TestImportedPublishersAreFoundByNameEvenIfTheIndexWasBuiltMeanwhile(t *testing.T) {
	t.Parallel()
	m := mastertest.New(t)
	o := m.Approved(0)
	p, err := m.Registry.Publisher(t.Context(), o.ID)
	m.Check(err)
	text := exported(m, backup.Full)
	for _, it := range m.Memory.Items(store.Registry) { // as if the database were lost
		m.Check(m.Memory.Commit(t.Context(), it.Delete()))
	}
	m.AddCrowd(index.MaxUnindexed + 1)
	m.BuildIndexes()
	writesPublishers := func(c storetest.Call) bool { return c.Method == storetest.Commit && c.Touches(store.Publisher) }
	m.Spy.Before(writesPublishers, m.Twin().BuildIndexes)
	imported(m, text)
	for _, indexed := range []bool{false, true} {
		if indexed {
			m.BuildIndexes()
		}
		directory, err := m.Registry.Directory(t.Context())
		m.Check(err)
		found, err := directory.Named(t.Context(), p.Name)
		if err != nil || len(found) != 1 || directory.Indexed() != indexed {
			t.Errorf("got %v and %v, with the index in use: %t, want %t", found, err, directory.Indexed(), indexed)
		}
	}
}
