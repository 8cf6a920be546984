package backup

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/index"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// Importer brings files into one master's registry.
type Importer struct {
	Self     protocol.KeyID
	Settings *config.Settings
	Registry *registry.Registry
	Store    store.Store
	Now      func() time.Time
	Log      *slog.Logger
	// Servers, if not nil, has its live servers checked against the imported name rules, for their next answers.
	Servers *servers.Servers
	// Progress, if not nil, is told of each batch of entries, first as some are tried and then as all are imported.
	Progress func(dryRun bool, what string, done, total int)
}

// Report says what an import did, or would do.
type Report struct {
	Tallies  []Tally
	Warnings []string
}

// Tally counts one sort of entry.
type Tally struct {
	What            string
	InFile, Changed int
}

// Changed returns how many entries were added or updated.
func (r Report) Changed() (changed int) {
	for _, tally := range r.Tallies {
		changed += tally.Changed
	}
	return changed
}

// DryRun makes the whole import without storing it, and reports what it would do.
func (im *Importer) DryRun(ctx context.Context, c *Contents) (Report, error) {
	run, err := im.newRun(ctx, c)
	if err != nil {
		return Report{}, err
	}
	return run.dry().importFile(ctx)
}

// Import makes many commits, and running it again makes those that are missing.
func (im *Importer) Import(ctx context.Context, actor audit.Actor, c *Contents) (Report, error) {
	run, err := im.newRun(ctx, c)
	if err != nil {
		return Report{}, fmt.Errorf("nothing was imported: %w", err)
	}
	c = run.file
	defer store.StandingChanges.Bump(ctx, im.Store, im.Log)
	record := func() error {
		return audit.Decide(ctx, im.Store, im.Now, actor, func(d *audit.Decision) error {
			d.Record(index.ImportAction, "master "+string(c.master),
				"its export of "+time.Unix(c.time, 0).UTC().Format(time.RFC3339))
			return nil
		})
	}
	target := recorded{im.Store, sync.OnceValue(record)}
	report, err := run.through(func() cache { return store.NewBatch(target) }).importFile(ctx)
	// The audit entry has taken the indexes out of use. But upkeep may have built them again during a long import.
	err = cmp.Or(err, index.Discard(context.WithoutCancel(ctx), im.Store))
	// Also when nothing was left to do, since the last run may have stopped just here.
	switch {
	case err != nil:
	case c.master == im.Self:
		err = im.Registry.ShareAllAgain(ctx)
	default:
		err = peers.Seed(ctx, im.Store, c.master, c.time)
	}
	if err == nil && im.Servers != nil {
		err = im.Servers.MarkRuleBreakers(ctx)
	}
	if err != nil {
		return report, fmt.Errorf("the import stopped part way: %w\nRun it again to finish it", err)
	}
	return report, nil
}

// recorded is a store that writes the import's audit entry before its first commit.
type recorded struct {
	store.Store
	record func() error
}

func (r recorded) Commit(ctx context.Context, writes ...store.Write) error {
	if err := r.record(); err != nil {
		return err
	}
	return r.Store.Commit(ctx, writes...)
}
