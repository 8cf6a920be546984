package routes

import (
	"slices"

	"github.com/opence-serverless/master/shared/store"
)

// OnAWS returns the access of a stack's role. A role that reads all that the list is built from may also
// write store.ListCopy, which every rebuild of the list uses where the servers' table is provisioned.
func (a Access) OnAWS() Access {
	for _, kind := range []store.Kind{store.Server, store.Publisher, store.NameRules, store.ChangeCount} {
		if !slices.Contains(a.Reads, kind) && !slices.Contains(a.Writes, kind) {
			return a
		}
	}
	a.Writes = append(slices.Clone(a.Writes), store.ListCopy)
	return a
}
