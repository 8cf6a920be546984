// Package peers fetches other masters' words on publishers.
//
// Each trusted peer has a cursor: the since= of its next fetch. It moves only
// once a whole answer is stored. An answer that takes longer than one run is
// stored in order of id; the cursor notes how far, and later runs fetch the
// same span and go on from there.
//
// Once a day a fetch asks for everything. That costs only reads, and repairs
// what a cursor can miss: a record that was refused for a cause that has since
// gone, or words that the peer has restored from a backup.
package peers

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

const (
	// FetchTimeout is how long a peer has to answer.
	FetchTimeout = 25 * time.Second
	// RunBudget is how long into a run records are still stored. The rest wait for the next.
	RunBudget = 35 * time.Second
	// WholeEvery is the time between fetches of everything.
	WholeEvery = 24 * time.Hour

	batchSize = 50 // records between looks at the clock
)

// Syncer fetches from a master's peers.
type Syncer struct {
	Key      protocol.SecretKey
	Settings *config.Settings
	Registry *registry.Registry
	Store    store.Store
	Now      func() time.Time
	Log      *slog.Logger
	// Transport carries the requests. Nil is the default.
	Transport http.RoundTripper
}

// cursor says how much of a peer's records has been stored.
type cursor struct {
	Since    int64     `json:"since"` // on the peer's clock
	Whole    int64     `json:"whole"` // when everything was last asked for, on ours
	Progress *progress `json:"pass,omitempty"`
}

// progress is how far the storing of one answer has come.
type progress struct {
	Since int64                `json:"since"`
	Began int64                `json:"began"` // the time of its first answer
	After protocol.PublisherID `json:"after"` // the last record stored
}

// Seed makes fetches from a peer begin at the time of its export, which has
// been imported, unless there has been a fetch already.
func Seed(ctx context.Context, s store.Store, peer protocol.KeyID, exported int64) error {
	return store.Update(ctx, s, store.Peer.Key(string(peer)), func(c store.Record[cursor]) ([]store.Write, error) {
		if c.Exists() {
			return nil, nil
		}
		c.Value.Since = exported - protocol.SharingOverlap
		return []store.Write{c.Put()}, nil
	})
}

// Sync fetches from every trusted peer, side by side. A peer's failure goes
// into its status; the error is for this master's own.
func (s *Syncer) Sync(ctx context.Context) error {
	others := s.Settings.Peering.Others(s.Key.Public().ID())
	errs, until := make([]error, len(others)), s.Now().Add(RunBudget)
	var group sync.WaitGroup
	for i, peer := range others {
		if s.Registry.Trusts(peer.Key.ID()) {
			group.Go(func() {
				run := &run{Syncer: s, peer: peer, until: until, handled: map[string]bool{}}
				if err := errors.Join(run.sync(ctx), run.report(ctx)); err != nil {
					errs[i] = fmt.Errorf("peer %s: %w", peer.Key.ID(), err)
				}
			})
		}
	}
	group.Wait()
	return errors.Join(errs...)
}

// run is one sync with one peer.
type run struct {
	*Syncer
	peer  protocol.Master
	until time.Time

	failure error
	backlog int
	handled map[string]bool // the publishers whose records were dealt with
	refused refusals
}

func (r *run) sync(ctx context.Context) error {
	record, err := store.LoadOrAbsent[cursor](ctx, r.Store, store.Peer.Key(string(r.peer.Key.ID())))
	if err != nil {
		r.failure = err
		return err
	}
	c, now := &record.Value, r.Now().Unix()
	current := progress{Since: c.Since}
	switch {
	case c.Progress != nil:
		current = *c.Progress
	case !protocol.Within(c.Whole, now, int64(WholeEvery.Seconds())):
		current.Since, c.Whole = 0, now
	}

	var got answer
	got, r.failure = r.fetch(ctx, current.Since)
	switch {
	case r.failure == nil:
		err = r.store(ctx, got, c, current)
		r.failure = err
	case current.Since < c.Since:
		c.Progress = nil // so that an answer too large for a whole fetch doesn't hold up recent changes
	default:
		return nil
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	// A conflict is an overlapping run, whose cursor is as good as this one.
	return errors.Join(err, store.ApplyUnlessChanged(ctx, r.Store, record.Put()))
}

// store merges as much of an answer as there is time for, and moves c to match.
func (r *run) store(ctx context.Context, got answer, c *cursor, current progress) error {
	if current.Began == 0 {
		current.Began = got.time
	}
	r.refused, c.Progress = got.refused, &current
	apps := applications.New(r.Store, r.Now, r.Settings, r.Registry)
	waiting := got.after(current.After)
	for len(waiting) > 0 {
		batch := waiting[:min(batchSize, len(waiting))]
		merged, err := r.Registry.Merge(ctx, r.peer.Key.ID(), got.time, batch)
		if err := errors.Join(err, apps.CloseOvertaken(ctx, r.peer.Key.ID(), merged)); err != nil {
			return err
		}
		for i, record := range batch {
			r.handled[string(record.ID)] = true
			for _, reason := range merged[i].Refused {
				r.refused.add(string(record.ID), reason)
			}
		}
		current.After, waiting = batch[len(batch)-1].ID, waiting[len(batch):]
		r.backlog = len(waiting)
		if r.backlog > 0 && !r.Now().Before(r.until) {
			return nil
		}
	}
	// From the first answer, since the records stored first may have changed since.
	c.Since, c.Progress = current.Began-protocol.SharingOverlap, nil
	return nil
}

// report writes the run into the peer's status, and logs what an operator should know.
func (r *run) report(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil // the master is stopping, which is no fault of the peer's
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	id, now := r.peer.Key.ID(), r.Now().Unix()
	var before, after History
	var fresh []Refusal
	err := store.Update(ctx, r.Store, store.PeerStatus.Key(string(id)),
		func(record store.Record[History]) ([]store.Write, error) {
			before = record.Value
			record.Value.recordRun(now, r.failure, r.backlog)
			fresh = record.Value.recordRefusals(now, r.handled, r.refused)
			after = record.Value
			return []store.Write{record.PutUntil(r.Now().Add(historyLife).Unix())}, nil
		})
	log := r.Log.With("peer", id)
	for _, refusal := range fresh {
		log.Warn("a peer's record was refused", "publisher", refusal.Publisher, "reason", refusal.Reason)
	}
	switch {
	case after.FailingSince == 0:
	case now-after.FailingSince >= int64(AlarmAfter.Seconds()):
		log.Error(routes.FailingPeer.Message, "error", after.LastError)
	case before.FailingSince == 0:
		log.Warn("a fetch from a peer failed", "error", after.LastError)
	}
	return err
}

// cleanupContext returns a context for saving progress when ctx may have run out.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 1500*time.Millisecond)
}
