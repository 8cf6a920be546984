package players

import (
	"context"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
)

// decide commits an admin's edit with its audit entry. change returns what to tell the admin.
func (s *Accounts) decide(
	ctx context.Context, actor audit.Actor, change func(*edit, *audit.Decision) (string, error),
) (outcome audit.Outcome, err error) {
	err = audit.Decide(ctx, s.store, s.now, actor, func(d *audit.Decision) error {
		e := s.begin()
		summary, err := change(e, d)
		if err != nil {
			return err
		}
		writes, err := e.writes(ctx)
		d.Write(writes...)
		outcome = audit.Outcome{Changed: len(writes) > 0, Summary: summary}
		return err
	})
	return outcome, err
}

// Add links a key for an admin, whatever the account's age or guild.
func (s *Accounts) Add(ctx context.Context, actor audit.Actor, p Player, key protocol.PublicKey) (audit.Outcome, error) {
	return s.decide(ctx, actor, func(e *edit, d *audit.Decision) (string, error) {
		before, err := e.account(ctx, p.ID)
		if err != nil {
			return "", err
		}
		if err := e.link(ctx, p, key); err != nil {
			return "", err
		}
		d.Record("add-link", string(key.ID()), "")
		done := []string{fmt.Sprintf("linked key %s to Discord account %s (%s)", key.ID(), p.ID, p.Name)}
		for _, k := range before.KeysNotIn(e.changed[p.ID]) {
			done = append(done, fmt.Sprintf("unlinked key %s to make room", k.PublicKey.ID()))
		}
		return strings.Join(done, "; "), nil
	})
}

// Unlink takes a key from an account, revoked or not.
func (s *Accounts) Unlink(
	ctx context.Context, actor audit.Actor, id protocol.DiscordID, key protocol.KeyID,
) (audit.Outcome, error) {
	return s.decide(ctx, actor, func(e *edit, d *audit.Decision) (string, error) {
		a, err := e.account(ctx, id)
		if err != nil {
			return "", err
		}
		if !e.drop(a, key) {
			return "", protocol.Refuse(protocol.CodeNotFound, "Discord account %s has no key with that id", id)
		}
		d.Record("unlink", string(key), "")
		return fmt.Sprintf("unlinked key %s from Discord account %s", key, id), nil
	})
}

// Revoke refuses passes and links to an account, which need not have linked yet.
func (s *Accounts) Revoke(
	ctx context.Context, actor audit.Actor, id protocol.DiscordID, reason string,
) (audit.Outcome, error) {
	reason, err := audit.CleanReason(reason)
	if err != nil {
		return audit.Outcome{}, err
	}
	if reason == "" {
		return audit.Outcome{}, protocol.BadField("reason", "is needed: the game shows it to the player")
	}
	var keys int
	outcome, err := s.decide(ctx, actor, func(e *edit, d *audit.Decision) (string, error) {
		a, err := e.account(ctx, id)
		if err != nil || a.Revoked != nil && a.Revoked.Reason == reason {
			return fmt.Sprintf("Discord account %s is revoked already", id), err
		}
		a.Revoked, keys = &Revocation{Reason: reason, Time: e.now.Unix()}, len(a.Keys)
		e.set(a)
		d.Record("revoke-link", id.String(), reason)
		return fmt.Sprintf("revoked Discord account %s: it gets no more passes", id), nil
	})
	if outcome.Changed && keys == 0 {
		outcome.Warning = "that account has no key linked here: check the id"
	}
	return outcome, err
}

// lifted returns the account without its revocation.
func (a Account) lifted() Account {
	if a.Name == "" { // it was deleted, and its keys stayed only to be refused
		a.Keys = nil
	}
	a.Revoked = nil
	return a
}

// Lift ends an account's revocation.
func (s *Accounts) Lift(ctx context.Context, actor audit.Actor, id protocol.DiscordID) (audit.Outcome, error) {
	return s.decide(ctx, actor, func(e *edit, d *audit.Decision) (string, error) {
		a, err := e.account(ctx, id)
		switch {
		case err != nil:
			return "", err
		case a.empty():
			return "", protocol.Refuse(protocol.CodeNotFound, "Discord account %s is neither linked nor revoked here", id)
		case a.Revoked == nil:
			return fmt.Sprintf("Discord account %s is not revoked", id), nil
		}
		e.set(a.lifted())
		d.Record("lift-link", id.String(), "")
		return fmt.Sprintf("lifted the revocation of Discord account %s", id), nil
	})
}
