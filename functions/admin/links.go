package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
)

const (
	linksPath     = home + "/links"
	revokedFilter = "revoked"
)

func (s *site) linksSection() section {
	return section{
		label: "Player links",
		pages: []page{newPage(s, linksPath, "Player links", "links.html", s.listLinks,
			action{name: "unlink", do: s.onAccount(s.unlink), ask: s.askToUnlink},
			action{name: "revoke", do: s.onAccount(s.revokeLink)},
			action{name: "lift", do: s.onAccount(s.liftLink)})},
	}
}

func (s *site) listLinks(v *visit) (l listing[players.Account], err error) {
	search, err := parseSearch(v.r.URL.Query(), revokedFilter)
	if err != nil {
		return l, err
	}
	accounts, next, err := s.Links().Browse(v.ctx, players.Filter{Text: search.Text, Revoked: search.Show == revokedFilter}, search.Cursor)
	l = paginate(search, accounts, revokedFilter)
	l.Beyond = search.from(next)
	return l, err
}

// accountState leaves the keys out: a player links their own, and could keep an admin's page stale.
func accountState(a players.Account) string {
	return fingerprint(*cmp.Or(a.Revoked, &players.Revocation{}))
}

// seenAccount returns the Discord account that the form names, if it is as its
// row showed it. The form that takes a typed id showed nothing.
func (s *site) seenAccount(v *visit) (players.Account, error) {
	id, err := protocol.ParseDiscordID(v.field("discord_id"))
	if err != nil {
		return players.Account{}, err
	}
	a, err := s.Links().Account(v.ctx, id)
	if err != nil || !v.form.Has(seenField) {
		return a, err
	}
	return a, v.unchanged("this account", accountState(a))
}

func (s *site) onAccount(do func(*visit, protocol.DiscordID) (audit.Outcome, error)) func(*visit) (audit.Outcome, error) {
	return func(v *visit) (audit.Outcome, error) {
		a, err := s.seenAccount(v)
		if err != nil {
			return audit.Outcome{}, err
		}
		return do(v, a.ID)
	}
}

func (s *site) askToUnlink(v *visit) (question, error) {
	a, err := s.seenAccount(v)
	key := protocol.KeyID(v.field("key"))
	if err == nil && !slices.ContainsFunc(a.Keys, func(k players.Key) bool { return k.PublicKey.ID() == key }) {
		err = protocol.Refuse(protocol.CodeConflict, "that key is no longer linked to Discord account %s", a.ID)
	}
	return question{
		Title:       fmt.Sprintf("Unlink key %s?", key),
		Consequence: "That game gets no more passes until its player links it again. To keep them from doing so, revoke the account instead.",
		Button:      "Unlink",
	}, err
}

func (s *site) unlink(v *visit, id protocol.DiscordID) (audit.Outcome, error) {
	return s.Links().Unlink(v.ctx, v.actor(), id, protocol.KeyID(v.field("key")))
}

func (s *site) revokeLink(v *visit, id protocol.DiscordID) (audit.Outcome, error) {
	return s.Links().Revoke(v.ctx, v.actor(), id, v.field("reason"))
}

func (s *site) liftLink(v *visit, id protocol.DiscordID) (audit.Outcome, error) {
	return s.Links().Lift(v.ctx, v.actor(), id)
}
