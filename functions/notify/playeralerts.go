package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/store"
)

// alertPlayers writes to each player who asked to be told when this many are playing.
// Those that a run has no time for are told by the next, if enough are still playing.
func (r *run) alertPlayers(ctx context.Context) error {
	if r.waiting(outbox.Failure{Due: r.nextPlayerAlert.Load()}) {
		return nil
	}
	// While nobody has asked, the list is not read. While nobody is playing, the alerts are not.
	if first, err := r.store.Range(ctx, store.Query{Kind: store.PlayerAlert, Limit: 1}); err != nil || len(first) == 0 {
		return err
	}
	playing, site, err := r.playing(ctx)
	if err != nil || playing.Players == 0 {
		return err
	}
	message, bare := playing.Message(site), playing.BareMessage(site)
	message.Text = "-# You asked " + discord.Escape(r.settings.Name) + " for this message, at most once a day. " +
		"To end that, run `/notify stop` in its Discord server."
	bare.Text = message.Text
	for alert, err := range store.EachRecord[players.Alert](ctx, r.store, store.Query{Kind: store.PlayerAlert}) {
		if err != nil || r.mustStop(ctx) {
			return err
		}
		if !alert.Value.Due(playing.Players, r.now()) {
			continue
		}
		if err := r.alertPlayer(ctx, alert.Value, message, bare); err != nil {
			return err
		}
	}
	return nil
}

// alertPlayer records the message before it sends it, and takes that back only if Discord says that it sent none.
// So a crash or a lost answer may cost a day's message, but never doubles it.
func (r *run) alertPlayer(ctx context.Context, alert players.Alert, message, bare discord.Message) error {
	if err := r.openAndLease(ctx); err != nil {
		return err
	}
	now := r.now().Unix()
	if moved, err := r.players.MoveAlertSent(ctx, alert.User, alert.Sent, now); !moved {
		return err
	}
	sendErr := orBare(message, bare, func(m discord.Message) error {
		return r.client.SendDM(ctx, alert.User.String(), fmt.Sprint("playing ", alert.User, now), m)
	})
	if sendErr == nil {
		return nil
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if isUnreachableUser(sendErr) { // Discord bans an address that is refused too often
		return r.players.DeleteAlert(ctx, alert.User)
	}
	r.log.Warn("a player's alert did not reach Discord", "error", sendErr)
	answer := discord.ErrorOf(sendErr)
	failure := nextFailure(outbox.Failure{}, sendErr, r.now())
	r.nextPlayerAlert.Store(failure.Due)
	stop := r.stopIfBarred(sendErr, failure)
	notSent := answer.Status/100 == 4 || errors.Is(sendErr, discord.ErrNoDMChannel)
	// A refusal that waiting won't cure uses up the day's message, or this player would hold up all those after them.
	if notSent && (!failure.Refused || answer.Status == http.StatusUnauthorized) {
		if _, err := r.players.MoveAlertSent(ctx, alert.User, now, alert.Sent); err != nil {
			return err
		}
	}
	return cmp.Or(stop, errStop) // the others may fail in the same way
}
