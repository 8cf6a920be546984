package backup

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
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
	p, err := im.newPass(ctx, c)
	if err != nil {
		return Report{}, err
	}
	return p.dry().run(ctx)
}

// Import makes many commits, and running it again makes those that are missing.
func (im *Importer) Import(ctx context.Context, actor audit.Actor, c *Contents) (Report, error) {
	p, err := im.newPass(ctx, c)
	if err != nil {
		return Report{}, fmt.Errorf("nothing was imported: %w", err)
	}
	c = p.file
	defer store.StandingChanges.Bump(ctx, im.Store, im.Log)
	record := func() error {
		return audit.Decide(ctx, im.Store, im.Now, actor, func(d *audit.Decision) error {
			d.Record("import", "master "+string(c.master), "its export of "+time.Unix(c.time, 0).UTC().Format(time.RFC3339))
			return nil
		})
	}
	target := recorded{im.Store, sync.OnceValue(record)}
	report, err := p.through(func() cache { return store.NewBatch(target) }).run(ctx)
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

// cache is a store.Batch, or for a dry run a store.ReadCache.
type cache interface {
	store.Store
	ReadAhead(ctx context.Context, keys ...store.Key) error
}

// pass is one run over a file: a dry run, or the import itself.
type pass struct {
	*Importer
	file    *Contents
	removed store.Removals // since the file was made
	// keyLinkedTwice says that two of the file's accounts have one key. The first then keeps it, so order matters.
	keyLinkedTwice bool

	newCache     func() cache
	cache        cache
	batch        *store.Batch // nil in a dry run
	registry     *registry.Registry
	applications *applications.Applications
	report       Report
}

// newPass finds, before anything is written, what Read could not: the entries that their kinds refuse.
func (im *Importer) newPass(ctx context.Context, c *Contents) (*pass, error) {
	c, err := c.For(im.Self, &im.Settings.Peering, im.Now())
	if err != nil {
		return nil, err
	}
	removed, err := store.RemovalsSince(ctx, im.Store, c.removals)
	if err != nil {
		return nil, err
	}
	p := &pass{Importer: im, file: c, removed: removed}
	p.keyLinkedTwice, err = p.dry().checkLinks(ctx)
	if err != nil {
		return nil, err
	}
	return p, p.dry().tryMerges(ctx)
}

// through returns a fresh run that works through the caches that newCache makes.
func (p *pass) through(newCache func() cache) *pass {
	next := p.on(newCache())
	next.newCache = newCache
	return next
}

func (p *pass) dry() *pass { return p.through(func() cache { return store.NewDryRun(p.Store) }) }

// on returns the run with an empty report, working through the given cache.
func (p *pass) on(view cache) *pass {
	next := *p
	next.cache, next.registry, next.report = view, p.Registry.On(view), Report{}
	next.batch, _ = view.(*store.Batch)
	next.applications = applications.New(view, p.Now, p.Settings, next.registry)
	return &next
}

// mending lets the master's own file take the place of damaged items, and warns of each.
func (p *pass) mending(ctx context.Context) context.Context {
	if p.file.ofPeer {
		return ctx
	}
	return store.Mending(store.OnDamage(ctx, func(d *store.Damage) {
		warning := fmt.Sprintf("the stored %s %q was damaged, and gets the file's copy: "+
			"repeat any later decision about it, which \"opence-master audit\" shows", d.Kind.Name, d.Sort)
		if !slices.Contains(p.report.Warnings, warning) {
			p.warn("%s", warning)
		}
	}))
}

// tryMerges runs over the kinds that have a merge rule. Of the two that can be large, it checks only the file's copies.
func (p *pass) tryMerges(ctx context.Context) (err error) {
	for _, kind := range copiedKinds() {
		switch {
		case err != nil, kind == store.LinkAccount: // see checkLinks
		case kind == store.History:
			err = p.checkItems(ctx, kind, func(it store.Item) error { return history.CheckImported(it, p.Now()) })
		case p.mergeRule(kind) != nil:
			err = p.importItems(ctx, kind)
		}
	}
	return err
}

func (p *pass) run(ctx context.Context) (Report, error) {
	c := p.file
	// Applicants go first, since the next two add to them. Peers' cursors go
	// after the publishers, which they say have been stored.
	err := p.importItems(ctx, store.Applicant)
	if err == nil {
		err = entries[registry.Imported]{
			what: "publishers", spans: c.publishers, entryAt: c.publisherAt,
			items: registry.Imported.Items, importOne: (*pass).importPublisher,
		}.importAll(ctx, p)
	}
	if err == nil {
		err = entries[applications.Application]{
			what: "applications", spans: c.applications, entryAt: c.applicationAt,
			items: applications.Application.Items, importOne: (*pass).importApplication,
		}.importAll(ctx, p)
	}
	// No later kind reads what those wrote, so a dry run can forget it.
	report := p.report
	*p = *p.on(p.newCache())
	p.report = report
	if err == nil {
		err = p.applyErasures(ctx)
	}
	for _, kind := range copiedKinds() {
		if err == nil && kind != store.Applicant {
			err = p.importItems(ctx, kind)
		}
	}
	if c.cutReasons > 0 {
		p.warn("%d reasons were cut to %d characters of ASCII, which is all that the game shows", c.cutReasons,
			protocol.MaxMessage)
	}
	p.warnOfUntrusted()
	return p.report, err
}

func (p *pass) importPublisher(ctx context.Context, in registry.Imported) (bool, error) {
	merged, err := p.registry.ImportPublisher(ctx, in.Redated(p.Self, p.removed))
	if err == nil && !p.removed.Has(registry.ContactKey(in.ID), "") {
		var added bool
		added, err = p.applications.ImportContact(ctx, in.ID, in.Contact)
		merged.Changed = merged.Changed || added
	}
	return p.note("publisher "+string(in.ID), merged, err)
}

func (p *pass) importApplication(ctx context.Context, a applications.Application) (bool, error) {
	a, kept := a.Less(p.removed)
	if !kept {
		return false, nil
	}
	merged, err := p.applications.Import(ctx, a)
	return p.note("application "+string(a.ID), merged, err)
}

func (p *pass) warn(format string, args ...any) {
	p.report.Warnings = append(p.report.Warnings, fmt.Sprintf(format, args...))
}

func (p *pass) note(entry string, merged registry.Merged, err error) (changed bool, _ error) {
	if store.IsDamage(err) { // in the file, or one here that a peer's file may not replace
		p.warn("%s was left out: %v", entry, err)
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", entry, err)
	}
	for _, reason := range merged.Refused {
		p.warn("%s: %s, and was left out", entry, reason)
	}
	return merged.Changed, nil
}

// warnOfUntrusted names the masters whose words would silently stop counting after a move.
func (p *pass) warnOfUntrusted() {
	for _, source := range slices.Sorted(maps.Keys(p.file.sources)) {
		if !p.Registry.Trusts(source) {
			p.warn("the decisions of master %s are kept, but its approvals and revocations count only once it is a "+
				"trusted peer: see MASTER_PEERS", source)
		}
	}
}
