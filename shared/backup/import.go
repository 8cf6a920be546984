package backup

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/registry/peers"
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
	// Progress, if not nil, is told of each batch of entries, in the dry run and then in the import.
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

// For returns what the master self may take from the file: all of its own
// export, and of a trusted peer's, that peer's words. Any other it refuses.
func (c *Contents) For(self protocol.KeyID, peering *config.Peering, now time.Time) (*Contents, error) {
	if c.master == self {
		return c, nil
	}
	if !peering.Trusts(c.master) {
		return nil, fmt.Errorf("the file is the export of master %s, but this master is %s, and that one is no trusted peer: "+
			"to move or restore it, set MASTER_KEY to its key", c.master, self)
	}
	theirs := &Contents{master: c.master, time: min(c.time, now.Unix())}
	for i, p := range c.publishers {
		said, found := p.SaidBy(c.master)
		if ahead := said.Updated - theirs.time; ahead > protocol.MaxAhead {
			return nil, entryError("publisher", i, p.ID, fmt.Errorf("updated is %d s in the future", ahead))
		}
		if found {
			theirs.publishers = append(theirs.publishers, said)
		}
	}
	return theirs, nil
}

// DryRun makes the whole import in memory, and reports what it would do.
func (im *Importer) DryRun(ctx context.Context, c *Contents) (Report, error) {
	return im.pass(ctx, c, true)
}

// Import writes only once a dry run has passed. It makes many commits, and
// running it again makes those that are missing.
func (im *Importer) Import(ctx context.Context, actor audit.Actor, c *Contents) (Report, error) {
	report, err := im.DryRun(ctx, c)
	if err != nil {
		return report, fmt.Errorf("nothing was imported: %w", err)
	}
	defer store.StandingChanges.Bump(ctx, im.Store, im.Log)
	if planned := report.Changed(); planned > 0 {
		err = audit.Decide(ctx, im.Store, im.Now, actor, func(d *audit.Decision) error {
			exported := time.Unix(c.time, 0).UTC().Format(time.RFC3339)
			d.Record("import", "master "+string(c.master), fmt.Sprintf("%d entries of its export of %s", planned, exported))
			return nil
		})
		if err == nil {
			report, err = im.pass(ctx, c, false)
		}
	}
	// Also when nothing was left to do, since the last run may have stopped just here.
	switch {
	case err != nil:
	case c.master == im.Self:
		err = im.Registry.ShareAllAgain(ctx)
	default:
		err = peers.Seed(ctx, im.Store, c.master, c.time)
	}
	if err != nil {
		return report, fmt.Errorf("the import stopped part way: %w\nRun it again to finish it", err)
	}
	return report, nil
}

// pass is one run over a file: the dry run, or the import itself.
type pass struct {
	*Importer
	dryRun       bool
	cache        *store.ReadCache
	registry     *registry.Registry
	applications *applications.Applications
	report       Report
}

func (im *Importer) pass(ctx context.Context, c *Contents, dryRun bool) (Report, error) {
	c, err := c.For(im.Self, &im.Settings.Peering, im.Now())
	if err != nil {
		return Report{}, err
	}
	p := &pass{Importer: im, dryRun: dryRun, cache: store.NewReadCache(im.Store)}
	if dryRun {
		p.cache = store.NewDryRun(im.Store)
	}
	p.registry = im.Registry.On(p.cache)
	p.applications = applications.New(p.cache, im.Now, im.Settings, p.registry)

	// Applicants go first, since the next two add to them. Peers' cursors go
	// after the publishers, which they say have been stored.
	if err := p.importItems(ctx, store.Applicant, c.items[store.Applicant]); err != nil {
		return p.report, err
	}
	err = inBatches(ctx, p, "publishers", c.publishers, registry.Imported.Items,
		oneByOne(func(in registry.Imported) (bool, error) {
			merged, err := p.registry.ImportPublisher(ctx, in)
			if err == nil {
				var added bool
				added, err = p.applications.ImportContact(ctx, in.ID, in.Contact)
				merged.Changed = merged.Changed || added
			}
			return p.note("publisher "+string(in.ID), merged, err)
		}))
	if err != nil {
		return p.report, err
	}
	err = inBatches(ctx, p, "applications", c.applications, applications.Application.Items,
		oneByOne(func(a applications.Application) (bool, error) {
			merged, err := p.applications.Import(ctx, a)
			return p.note("application "+string(a.ID), merged, err)
		}))
	for _, kind := range copiedKinds() {
		if err == nil && kind != store.Applicant {
			err = p.importItems(ctx, kind, c.items[kind])
		}
	}
	if c.cutReasons > 0 {
		p.warn("%d reasons were cut to %d characters of ASCII, which is all that the game shows", c.cutReasons,
			protocol.MaxMessage)
	}
	p.warnOfUntrusted(c)
	return p.report, err
}

func (p *pass) warn(format string, args ...any) {
	p.report.Warnings = append(p.report.Warnings, fmt.Sprintf(format, args...))
}

func (p *pass) note(entry string, merged registry.Merged, err error) (changed bool, _ error) {
	if err != nil {
		return false, fmt.Errorf("%s: %w", entry, err)
	}
	for _, reason := range merged.Refused {
		p.warn("%s: %s, and was left out", entry, reason)
	}
	return merged.Changed, nil
}

// warnOfUntrusted names the masters whose words would silently stop counting after a move.
func (p *pass) warnOfUntrusted(c *Contents) {
	var sources []protocol.KeyID
	for _, in := range c.publishers {
		for _, w := range in.Words {
			sources = append(sources, w.Source)
		}
		for _, k := range in.Keys {
			sources = append(sources, k.Words[0].Source)
		}
	}
	slices.Sort(sources)
	for _, source := range slices.Compact(sources) {
		if !p.Registry.Trusts(source) {
			p.warn("the words of master %s are kept, but its approvals and revocations "+
				"count only once it is a trusted peer: see MASTER_PEERS", source)
		}
	}
}

// inBatches reads ahead for each batch of entries, and has importFunc import it and count its changes.
func inBatches[T any](ctx context.Context, p *pass, what string, entries []T,
	items func(T) []store.Key, importFunc func([]T) (int, error),
) error {
	tally, done := Tally{What: what, InFile: len(entries)}, 0
	for batch := range slices.Chunk(entries, store.MaxWrites) {
		if err := ctx.Err(); err != nil {
			return err
		}
		var keys []store.Key
		for _, entry := range batch {
			keys = append(keys, items(entry)...)
		}
		if err := p.cache.ReadAhead(ctx, keys...); err != nil {
			return err
		}
		changed, err := importFunc(batch)
		if err != nil {
			return err
		}
		tally.Changed += changed
		done += len(batch)
		if p.Progress != nil {
			p.Progress(p.dryRun, what, done, len(entries))
		}
	}
	if len(entries) > 0 {
		p.report.Tallies = append(p.report.Tallies, tally)
	}
	return nil
}

func oneByOne[T any](importFunc func(T) (changed bool, err error)) func([]T) (int, error) {
	return func(batch []T) (count int, err error) {
		for _, entry := range batch {
			changed, err := importFunc(entry)
			if err != nil {
				return count, err
			}
			if changed {
				count++
			}
		}
		return count, nil
	}
}
