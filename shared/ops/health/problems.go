package health

import (
	"errors"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Cause names something that is wrong with a master. It is a label in /metrics.
type Cause string

// The causes.
const (
	DiskFull          Cause = "disk_full"
	DatabaseLocked    Cause = "database_locked"
	DiskError         Cause = "disk_error"
	StoreThrottled    Cause = "store_throttled"
	StoreDenied       Cause = "store_denied"
	TableMissing      Cause = "table_missing"
	StoreUnreadable   Cause = "store_unreadable"
	StoreUnwritable   Cause = "store_unwritable"
	WriteCheckOverdue Cause = "write_check_overdue"
	NoProber          Cause = "no_prober"
)

// Problem describes a cause, in words that anyone may see.
type Problem struct {
	Cause Cause
	Err   error
	Fix   string
}

// Problems lists every cause.
var Problems = []Problem{
	{DiskFull, store.ErrDiskFull, "free some space on it"},
	{DatabaseLocked, store.ErrLocked, "close that program, or end its transaction"},
	{DiskError, store.ErrDiskError, "check the disk, its quota and the file's permissions, or run restore if it is damaged"},
	{StoreThrottled, store.ErrThrottled, "raise the tables' capacity, or bill them on demand"},
	{StoreDenied, store.ErrDenied, "check the master's credentials and role, or deploy again"},
	{TableMissing, store.ErrNoTable, "deploy again, or run create-tables"},
	{StoreUnreadable, errors.New("the master's database does not answer"), "read the master's log"},
	{StoreUnwritable, errors.New("the master can't write to its database"), "read the master's log"},
	{WriteCheckOverdue, errors.New("the master's scheduled test write is overdue"),
		"read the master's log, and on AWS check that the publish job's schedule is enabled"},
	{NoProber, errors.New("no prober is working, so no new server is listed"), "start a prober, or read its log"},
}

// Explain says what is wrong, and what to do.
func (c Cause) Explain() string {
	i := slices.IndexFunc(Problems, func(p Problem) bool { return p.Cause == c })
	if i < 0 {
		return string(c) // a newer version stored it
	}
	return Problems[i].Err.Error() + ": " + Problems[i].Fix
}

// CauseOfRead returns the cause of a read's error.
func CauseOfRead(err error) Cause { return causeOf(err, StoreUnreadable) }

func causeOf(err error, otherwise Cause) Cause {
	for _, p := range Problems {
		if errors.Is(err, p.Err) {
			return p.Cause
		}
	}
	return otherwise
}

// LacksProber reports whether a master with these pulses needs a prober, and has none that works.
func LacksProber(pulses []protocol.HealthPulse) bool {
	needed := slices.ContainsFunc(pulses, func(p protocol.HealthPulse) bool { return IsProber(p.Name) })
	return needed && !slices.ContainsFunc(pulses, func(p protocol.HealthPulse) bool {
		return IsProber(p.Name) && !p.Stale && p.Trouble == ""
	})
}
