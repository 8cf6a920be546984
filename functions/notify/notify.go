// Package notify is the job that sends the outbox's notices to Discord. A notice is queued in the same commit as the
// change that it reports, and becomes a post in the log channel, an edit of that post, or a direct message.
//
// One run goes through the queue, oldest first, for up to runTime:
//
//  1. Before its first call to Discord it takes a lease in the store, so that only one run sends at a time.
//  2. It finds each notice's destination and builds its message from the records as they are now. A notice with no
//     destination is deleted. If Discord refuses a message for its content, one without users' text goes instead.
//  3. It deletes the notice once Discord has accepted it, or has said that it never will (closed direct messages, a
//     deleted post). So a crash repeats a call. The repeat has the same nonce, which Discord remembers for a few
//     minutes, so it is dropped.
//  4. After any other failure the notice stays queued, with a time for its next try. The delay doubles each time.
//
// A notice that waits blocks the later ones that have its destination or its subject (application or publisher), which
// keeps them in order. All others go ahead. A global rate limit or a bad token ends the run, which then leaves the
// lease in place until Discord may be called again. The store drops a notice that is older than outbox.Retention.
//
// With the time that is left, and under the same lease, a run then sends the messages for players: see announce.
package notify

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/store"
)

// runTime is how long a run keeps starting new deliveries.
const runTime = 10 * time.Second

// sender is what the job keeps between runs.
type sender struct {
	settings     *config.Settings
	store        store.Store
	registry     *registry.Registry
	applications *applications.Applications
	list         *list.Cache
	history      *history.History
	players      *players.Accounts
	secrets      *config.Secrets
	identity     *config.Identity
	actionKey    discord.ActionKeyLoader
	now          func() time.Time
	log          *slog.Logger

	noTokenLoggedAt time.Time
	announcedAt     atomic.Int64 // in Unix minutes
	nextPlayerAlert atomic.Int64 // when they may go again, after one has failed
	unknownDigest   atomic.Int64 // the end of a period of which the history has nothing
}

// New returns the function.
func New(m *master.Master) master.Function {
	s := &sender{
		settings: m.Settings, store: m.Store, registry: m.Registry, applications: m.Applications,
		secrets: m.Secrets, identity: m.Identity, list: m.List, history: m.History, players: m.Players(),
		now: m.Now, log: m.Log, actionKey: discord.ActionKeyLoader{Store: m.Store},
	}
	return master.Function{Job: s.sendQueued}
}

// queued is a notice as it is stored in the outbox.
type queued = store.Record[outbox.Notice]

// run is one pass over the queue.
type run struct {
	*sender
	client   *discord.Client // nil until the run has the lease
	deadline time.Time
	lease    lease

	// The destinations and subjects of the notices that stay queued. Later notices for them must wait.
	blockedDestinations map[destination]bool
	blockedSubjects     map[string]bool
	// refusing holds the blocked destinations that refuse the bot, such as a channel where it may not post.
	refusing map[destination]bool
}

// longestWait is more than Discord ever asks for. A notice that is due later was dated by a clock that was ahead.
const longestWait = 25 * time.Hour

// errStop ends a run early. It is not a failure: the remaining notices wait for a later run.
var errStop = errors.New("the run can send no more")

func (s *sender) sendQueued(ctx context.Context) error {
	r := &run{
		sender: s, deadline: s.now().Add(runTime), lease: lease{store: s.store},
		blockedDestinations: map[destination]bool{}, blockedSubjects: map[string]bool{}, refusing: map[destination]bool{},
	}
	var errs []error
	for item, err := range store.Each(ctx, s.store, store.Query{Kind: store.Outbox}) {
		if err == nil {
			err = r.process(ctx, item)
		}
		if errors.Is(err, errStop) {
			break
		}
		errs = append(errs, err)
		if r.mustStop(ctx) {
			break
		}
	}
	if r.lease.keepUntil == 0 {
		errs = append(errs, r.announce(ctx))
	}
	return errors.Join(append(errs, r.lease.release(ctx))...)
}

// mustStop reports whether the run is out of time, or Discord has barred further calls.
func (r *run) mustStop(ctx context.Context) bool {
	return ctx.Err() != nil || !r.now().Before(r.deadline) || r.lease.keepUntil != 0
}

// waiting reports whether the next try after a failure is not yet due.
func (r *run) waiting(f outbox.Failure) bool {
	return r.now().Unix() < f.Due && f.Due < r.now().Add(longestWait).Unix()
}

// process delivers a notice, unless it is blocked or not yet due.
func (r *run) process(ctx context.Context, item store.Item) error {
	notice, err := store.Decode[outbox.Notice](item)
	if store.IsDamage(err) { // an import can't repair a notice, so it is dropped
		r.log.Error("a notice was dropped", "error", err)
		return r.dequeue(ctx, notice)
	}
	if err != nil {
		return err
	}
	n := notice.Value
	subject := string(n.Application) + string(n.Publisher) // what the notice is about
	to, err := r.destinationOf(ctx, n)
	switch {
	case err != nil:
		r.blockedSubjects[subject] = true
	case to == nowhere:
		return r.dequeue(ctx, notice)
	case r.blockedDestinations[to] || r.blockedSubjects[subject]:
		r.block(to, subject, r.refusing[to])
	case r.waiting(n.Failure):
		r.block(to, subject, n.Failure.Refused)
	default:
		failure, err := r.deliver(ctx, notice, to)
		if err != nil || failure.Tries > 0 { // it stays queued
			r.block(to, subject, failure.Refused)
		}
		return err
	}
	return err
}

// block makes later notices wait behind one that stays queued. If its destination refuses the bot, its subject is not
// blocked: a log channel with wrong permissions must not keep a decision from the applicant.
func (r *run) block(to destination, subject string, refused bool) {
	r.blockedDestinations[to] = true
	if refused {
		r.refusing[to] = true
	} else if subject != "" {
		r.blockedSubjects[subject] = true
	}
}

// deliver sends a notice and dequeues it. If Discord fails, it records the failure on the notice, and returns it.
func (r *run) deliver(ctx context.Context, notice queued, to destination) (outbox.Failure, error) {
	err := r.openAndLease(ctx, notice.Check())
	if errors.Is(err, discord.ErrNoToken) && r.now().Sub(r.noTokenLoggedAt) >= maxRetryDelay {
		r.noTokenLoggedAt = r.now()
		r.logUndelivered(notice.Value, err)
	}
	if err != nil {
		return outbox.Failure{}, err
	}
	send, err := r.prepare(ctx, notice, to)
	if err != nil {
		return outbox.Failure{}, err
	}
	writes, sendErr := r.sendWithinRateLimit(ctx, send)
	if ctx.Err() != nil && sendErr != nil {
		return outbox.Failure{}, ctx.Err()
	}
	n := &notice.Value
	if sendErr == nil || r.shouldDrop(*n, sendErr) {
		return outbox.Failure{}, r.dequeue(ctx, notice, writes...)
	}

	n.Failure = nextFailure(n.Failure, sendErr, r.now())
	r.logUndelivered(*n, sendErr)
	stop := r.stopIfBarred(sendErr, n.Failure)
	return n.Failure, cmp.Or(store.Apply(ctx, r.store, notice.PutUntil(notice.Expires)), stop)
}

// openAndLease gets the client and the lease, unless the run has them. It is called late, so an idle run writes nothing.
func (r *run) openAndLease(ctx context.Context, checks ...store.Write) error {
	if r.client != nil {
		return nil
	}
	client, err := discord.Open(ctx, r.settings.Discord, r.secrets)
	if errors.Is(err, discord.ErrNoToken) {
		return errors.Join(errStop, err) // no try is recorded, so that messages go as soon as there is a token
	}
	if err != nil {
		return err
	}
	if err := r.lease.acquire(ctx, r.now(), checks); err != nil {
		return err
	}
	r.client = client
	return nil
}

// dequeue deletes a notice, in one commit with the given writes.
// Discord may have the message by now, so this goes ahead even if the process is stopping.
func (r *run) dequeue(ctx context.Context, notice queued, writes ...store.Write) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	err := store.Apply(ctx, r.store, append(writes, notice.Delete())...)
	if errors.Is(err, store.ErrConflict) {
		return errStop // another run is working on the queue
	}
	return err
}

// cleanupContext gives a last write a little time, even if ctx is cancelled.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
}
