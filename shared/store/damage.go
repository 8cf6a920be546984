package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
)

// Damage is the error of an item whose value can't be read.
type Damage struct {
	Key
	Version Version
	Cause   error
}

func (d *Damage) Error() string {
	cure := "import a backup to repair it"
	if d.Kind.Table == Live {
		cure = "it is ignored until it is written again"
	}
	return fmt.Sprintf("the stored %s %q is damaged (%v): %s", d.Kind.Name, d.Sort, d.Cause, cure)
}

// IsDamage reports whether err is that of a damaged item.
func IsDamage(err error) bool {
	_, damaged := errors.AsType[*Damage](err)
	return damaged
}

// keyed is a value that holds its own sort key, so that one which decodes and is yet not whole can be told.
type keyed interface{ SortKey() string }

type reporterKey struct{}

// OnDamage returns a context in which report, and not the default log, is told of each damaged item that a
// reader passes over. report may be called concurrently, and more than once for an item.
func OnDamage(ctx context.Context, report func(*Damage)) context.Context {
	return context.WithValue(ctx, reporterKey{}, report)
}

// logged holds the versions of the damaged items that this process has logged, since readers meet them again and again.
var logged sync.Map

// LogDamage returns a context in which each damaged item that a reader passes over is an error in log, once.
func LogDamage(ctx context.Context, log *slog.Logger) context.Context {
	return OnDamage(ctx, func(d *Damage) { d.Log(log) })
}

// Log logs the damage, unless this process has done so already.
func (d *Damage) Log(log *slog.Logger) {
	if _, again := logged.LoadOrStore(d.Version, true); !again {
		log.Error("a stored item is damaged", "error", d)
	}
}

// SkipDamage reports a damaged item's error and returns nil, for a reader that goes on without
// the item. Any other error it returns as it is.
func SkipDamage(ctx context.Context, err error) error {
	damage, damaged := errors.AsType[*Damage](err)
	if !damaged {
		return err
	}
	if report, ok := ctx.Value(reporterKey{}).(func(*Damage)); ok {
		report(damage)
	} else {
		damage.Log(slog.Default())
	}
	return nil
}

// DecodeOrAbsent is Decode for a reader that can do without the item. It reports a damaged one
// and returns it as absent. Writing that record replaces the damaged item.
func DecodeOrAbsent[T any](ctx context.Context, it Item) (Record[T], error) {
	record, err := Decode[T](it)
	if IsDamage(err) {
		record.Item = Item{Key: it.Key, Damaged: it.Version}
	}
	return record, SkipDamage(ctx, err)
}

// LoadOrAbsent reads one record as DecodeOrAbsent does.
func LoadOrAbsent[T any](ctx context.Context, s Store, key Key) (Record[T], error) {
	return Load[T](Mending(ctx), s, key)
}

type mendingKey struct{}

// Mending returns a context in which Load and Update take a damaged item of Registry as absent, as they always
// do one of Live. It is for work that has a good copy to put in the item's place.
func Mending(ctx context.Context) context.Context { return context.WithValue(ctx, mendingKey{}, true) }

func mending(ctx context.Context) bool { return ctx.Value(mendingKey{}) != nil }
