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

// StaysInLive reports whether a kind stays in the Live table when there is a Scratch table.
// These are the kinds that publishing's invariants rest on, and that no stranger can write freely.
func StaysInLive(kind store.Kind) bool {
	return kind == store.Server || kind == store.PublisherLock || kind == store.HostKeyLock || kind == store.Nonce
}
