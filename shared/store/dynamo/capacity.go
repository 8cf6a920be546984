package dynamo

import "github.com/opence-serverless/master/shared/store"

// How a stack provisions its Live table.
const (
	// FreeUnits is how many write units, and as many read units, an account has free in each region.
	FreeUnits = 25
	// WriteTarget and ReadTarget are the shares of capacity that auto scaling keeps in use. The rest is
	// for the minutes that scaling takes. Reads are cheap, and the list's rebuilds are rationed to their spare.
	WriteTarget = 0.7
	ReadTarget  = 0.4
)

// StaysInLive reports whether an item stays in the Live table when there is a Scratch table. Those are the
// items that publishing's invariants rest on, and the counter that probers poll. No stranger can use them freely.
func StaysInLive(key store.Key) bool {
	switch key.Kind {
	case store.Server, store.PublisherLock, store.HostKeyLock, store.Nonce:
		return true
	default:
		return key == store.ProbeChanges.Key()
	}
}
