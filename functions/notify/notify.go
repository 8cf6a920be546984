// Package notify delivers the outbox to Discord.
//
// A notice leaves the queue only once Discord has taken it, or never can. So a
// crash repeats a call, and Discord drops the repeat by its nonce. A notice that
// fails holds back the later ones for the same place or about the same record,
// and no others.
package notify

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/store"
)

// runTime is how long a run goes on beginning deliveries.
const runTime = 10 * time.Second

type courier struct {
	*master.Master
	seals      discord.ActionKeyLoader
	complained time.Time // of having no token
}

// New returns the function.
func New(m *master.Master) master.Function {
	c := &courier{Master: m, seals: discord.ActionKeyLoader{Store: m.Store}}
	return master.Function{Job: c.run}
}

// round is one pass over the queue.
type round struct {
	*courier
	client *discord.Client
	ends   time.Time
	turn   turn
	// held has the places and records that an earlier notice still waits for. It
	// is true for a place that refuses the bot.
	held map[string]bool
}

func (c *courier) run(ctx context.Context) error {
	r := &round{courier: c, ends: c.Now().Add(runTime), held: map[string]bool{}}
	var errs []error
	for it, err := range store.Each(ctx, c.Store, store.Query{Kind: store.Outbox}) {
		if err == nil {
			err = r.consider(ctx, it)
		}
		if errors.Is(err, errStop) {
			break
		}
		if errs = append(errs, err); ctx.Err() != nil || !c.Now().Before(r.ends) {
			break
		}
	}
	return errors.Join(append(errs, r.turn.release(ctx, c.Master))...)
}

// errStop ends a round that can do no more, through no fault of the master's.
var errStop = errors.New("the round is over")

// consider delivers a notice, unless it must wait.
func (r *round) consider(ctx context.Context, it store.Item) error {
	notice, err := store.Decode[outbox.Notice](it)
	if err != nil {
		return err
	}
	n := notice.Value
	about := string(n.Application) + string(n.Publisher)
	place, err := r.placeOf(ctx, n)
	if err != nil {
		r.held[about] = false
		return err
	}
	hold := func(refused bool) {
		r.held[place] = r.held[place] || refused
		// A log channel that refuses the bot must not keep a decision from its applicant.
		if !refused && about != "" {
			r.held[about] = false
		}
	}
	refused, placeHeld := r.held[place]
	_, recordHeld := r.held[about]
	switch {
	case place == nowhere:
		return r.finish(ctx, notice)
	case placeHeld || recordHeld:
		hold(refused)
		return nil
	case r.Now().Unix() < n.Stall.Due:
		hold(n.Stall.Refused)
		return nil
	}
	stall, err := r.attempt(ctx, notice, place)
	if err != nil || stall.Tries > 0 {
		hold(stall.Refused)
	}
	return err
}

// attempt tries a notice, and returns why it stays in the queue, if it does.
func (r *round) attempt(ctx context.Context, notice store.Record[outbox.Notice], place string) (outbox.Stall, error) {
	if err := r.begin(ctx, notice); err != nil {
		return outbox.Stall{}, err
	}
	send, err := r.prepare(ctx, notice, place)
	if err != nil {
		return outbox.Stall{}, err
	}
	writes, failure := r.patiently(ctx, send)
	if ctx.Err() != nil && failure != nil {
		return outbox.Stall{}, ctx.Err()
	}
	n := &notice.Value
	if failure == nil || r.final(*n, failure) {
		return outbox.Stall{}, r.finish(ctx, notice, writes...)
	}

	n.Stall = stalled(n.Stall, failure, r.Now())
	r.complain(*n, failure)
	if err := store.Apply(ctx, r.Store, notice.PutUntil(notice.Expires)); err != nil {
		return n.Stall, err
	}
	// Discord bans an address that goes on calling after either of these.
	if answer := discord.ErrorOf(failure); answer.Global || answer.Status == http.StatusUnauthorized {
		r.turn.resume = n.Stall.Due
		return n.Stall, errStop
	}
	return n.Stall, nil
}

// begin gets what the round's first call needs, so that an idle round only reads the queue.
func (r *round) begin(ctx context.Context, first store.Record[outbox.Notice]) error {
	if r.client != nil {
		return nil
	}
	client, err := discord.Open(ctx, r.Master)
	if errors.Is(err, discord.ErrNoToken) {
		// No try is recorded, so that the notices go as soon as there is a token.
		if r.Now().Sub(r.complained) >= longestPause {
			r.complained = r.Now()
			r.complain(first.Value, err)
		}
		return errStop
	}
	if err != nil {
		return err
	}
	if err := r.turn.take(ctx, r.Master, first.Item); err != nil {
		return err
	}
	r.client = client
	return nil
}

// finish takes a notice out of the queue. Discord may have it by now, so a stopping process still does this.
func (r *round) finish(ctx context.Context, notice store.Record[outbox.Notice], with ...store.Write) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
	defer cancel()
	err := store.Apply(ctx, r.Store, append(with, notice.Delete())...)
	if errors.Is(err, store.ErrConflict) {
		return errStop // another run has the queue
	}
	return err
}
