package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
)

// cache is a store.Batch, or for a dry run a store.ReadCache.
type cache interface {
	store.Store
	ReadAhead(ctx context.Context, keys ...store.Key) error
}

// importRun is one run over a file: a dry run, or the import itself.
type importRun struct {
	*Importer
	file    *Contents
	removed store.Removals // since the file was made

	newCache     func() cache
	cache        cache
	batch        *store.Batch // nil in a dry run
	registry     *registry.Registry
	applications *applications.Applications
	report       Report
}

// newRun finds, before anything is written, what Read could not: the entries that their kinds refuse.
func (im *Importer) newRun(ctx context.Context, c *Contents) (*importRun, error) {
	c, err := c.For(im.Self, &im.Settings.Peering, im.Now())
	if err != nil {
		return nil, err
	}
	removed, err := store.RemovalsSince(ctx, im.Store, c.removals)
	if err != nil {
		return nil, err
	}
	run := &importRun{Importer: im, file: c, removed: removed}
	return run, run.dry().tryMerges(ctx)
}

// through returns a fresh run that works through the caches that newCache makes.
func (run *importRun) through(newCache func() cache) *importRun {
	next := run.on(newCache())
	next.newCache = newCache
	return next
}

func (run *importRun) dry() *importRun {
	return run.through(func() cache { return store.NewDryRun(run.Store) })
}

// on returns the run with an empty report, working through the given cache.
func (run *importRun) on(view cache) *importRun {
	next := *run
	next.cache, next.registry, next.report = view, run.Registry.On(view), Report{}
	next.batch, _ = view.(*store.Batch)
	next.applications = applications.New(view, run.Now, run.Settings, next.registry)
	return &next
}

// mending lets the master's own file take the place of damaged items, and warns of each.
func (run *importRun) mending(ctx context.Context) context.Context {
	if run.file.ofPeer {
		return ctx
	}
	return store.Mending(store.OnDamage(ctx, func(d *store.Damage) {
		warning := fmt.Sprintf("the stored %s %q was damaged, and gets the file's copy: "+
			"repeat any later decision about it, which \"opence-master audit\" shows", d.Kind.Name, d.Sort)
		if !slices.Contains(run.report.Warnings, warning) {
			run.warn("%s", warning)
		}
	}))
}

// tryMerges runs over the kinds that have a merge rule, but for history, which is large and which Read has checked.
func (run *importRun) tryMerges(ctx context.Context) (err error) {
	for _, kind := range copiedKinds() {
		if err == nil && kind != store.History && run.mergeRule(kind) != nil {
			err = run.importItems(ctx, kind)
		}
	}
	return err
}

func (run *importRun) importFile(ctx context.Context) (Report, error) {
	c := run.file
	// Applicants go first, since the next two add to them. Peers' cursors go
	// after the publishers, which they say have been stored.
	err := run.importItems(ctx, store.Applicant)
	if err == nil {
		err = entries[registry.Imported]{
			what: "publishers", spans: c.publishers, entryAt: c.publisherAt,
			items: registry.Imported.Items, importOne: (*importRun).importPublisher,
		}.importAll(ctx, run)
	}
	if err == nil {
		err = entries[applications.Application]{
			what: "applications", spans: c.applications, entryAt: c.applicationAt,
			items: applications.Application.Items, importOne: (*importRun).importApplication,
		}.importAll(ctx, run)
	}
	// No later kind reads what those wrote, so a dry run can forget it.
	report := run.report
	*run = *run.on(run.newCache())
	run.report = report
	if err == nil {
		err = run.applyErasures(ctx)
	}
	for _, kind := range copiedKinds() {
		if err == nil && kind != store.Applicant {
			err = run.importItems(ctx, kind)
		}
	}
	if c.cutReasons > 0 {
		run.warn("%d reasons were cut to %d characters of ASCII, which is all that the game shows", c.cutReasons,
			protocol.MaxMessage)
	}
	run.warnOfUntrusted()
	return run.report, err
}

func (run *importRun) importPublisher(ctx context.Context, in registry.Imported) (bool, error) {
	merged, err := run.registry.ImportPublisher(ctx, in.Redated(run.Self, run.removed))
	if err == nil && !run.removed.Has(registry.ContactKey(in.ID), "") {
		var added bool
		added, err = run.applications.ImportContact(ctx, in.ID, in.Contact)
		merged.Changed = merged.Changed || added
	}
	return run.warnOrFail("publisher "+string(in.ID), merged, err)
}

func (run *importRun) importApplication(ctx context.Context, a applications.Application) (bool, error) {
	a, kept := a.WithoutRemoved(run.removed)
	if !kept {
		return false, nil
	}
	merged, err := run.applications.Import(ctx, a)
	return run.warnOrFail("application "+string(a.ID), merged, err)
}

func (run *importRun) warn(format string, args ...any) {
	run.report.Warnings = append(run.report.Warnings, fmt.Sprintf(format, args...))
}

// warnOrFail turns an entry's damage and refusals into warnings. It returns any other error, with the entry's name.
func (run *importRun) warnOrFail(entry string, merged registry.Merged, err error) (changed bool, _ error) {
	if damage, damaged := errors.AsType[*store.Damage](err); damaged && damage.Version == fileVersion {
		run.warn("%s was left out, because the file's copy is damaged: %v", entry, damage.Cause)
		return false, nil
	} else if damaged { // one here, which a peer's file may not replace
		run.warn("%s was left out: %v", entry, err)
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", entry, err)
	}
	for _, reason := range merged.Refused {
		run.warn("%s: %s, and was left out", entry, reason)
	}
	return merged.Changed, nil
}

// warnOfUntrusted names the masters whose words would silently stop counting after a move.
func (run *importRun) warnOfUntrusted() {
	for _, source := range slices.Sorted(maps.Keys(run.file.sources)) {
		if !run.Registry.Trusts(source) {
			run.warn("the decisions of master %s are kept, but its approvals and revocations count only once it is a "+
				"trusted peer: see MASTER_PEERS", source)
		}
	}
}
