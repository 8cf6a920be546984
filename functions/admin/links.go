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

func (h *handler) linksSection() section {
	return section{
		label: "Player links",
		pages: []page{newPage(h, linksPath, "Player links", "links.html", h.listLinks,
			action{name: "unlink", run: actOn(h.loadAccount, h.unlink), unchanged: h.accountUnchanged,
				confirm: h.confirmUnlink},
			action{name: "revoke", run: actOn(h.loadAccount, h.revokeLink), unchanged: h.accountUnchanged},
			action{name: "lift", run: actOn(h.loadAccount, h.liftLink), unchanged: h.accountUnchanged})},
	}
}

func (h *handler) listLinks(req *request) (l results[players.Account], err error) {
	search, err := parseSearch(req.raw.URL.Query(), revokedFilter)
	if err != nil {
		return l, err
	}
	filter := players.Filter{Text: search.Text, Revoked: search.Show == revokedFilter}
	accounts, err := h.links.Browse(req.ctx, filter, search.Cursor, pageSize)
	l = results[players.Account]{Search: search, Filters: []string{revokedFilter}, Rows: accounts.Records}
	if first := search; first.Cursor != "" {
		first.Cursor = ""
		l.Start = first.link()
	}
	if len(l.Rows) == pageSize {
		l.Next = search.linkFrom(accounts.Next)
	} else {
		l.NextBatch = search.linkFrom(accounts.Next)
	}
	return l, err
}

// accountState is the fingerprint of an account. It leaves out the keys: a player
// could otherwise block every admin action by linking one key after another.
func accountState(a players.Account) string {
	return fingerprint(*cmp.Or(a.Revoked, &players.Revocation{}))
}

// loadAccount returns the Discord account that the form names.
func (h *handler) loadAccount(req *request) (players.Account, error) {
	id, err := protocol.ParseDiscordID(req.field("discord_id"))
	if err != nil {
		return players.Account{}, err
	}
	a, err := h.links.Account(req.ctx, id)
	req.actedOn = a.Name
	return a, err
}

func (h *handler) accountUnchanged(req *request) error {
	a, err := h.loadAccount(req)
	switch {
	case err != nil:
		return err
	case req.form.Has(seenField):
		return req.checkSeen("this account", accountState(a))
	case a.Revoked != nil: // the form in which an admin types an id shows no account
		return protocol.Refuse(protocol.CodeConflict,
			"Discord account %s is revoked already (%s), so nothing was done. To give another reason, lift that first",
			a.ID, a.Revoked.Reason)
	}
	return nil
}

func (h *handler) confirmUnlink(req *request) (confirmation, error) {
	a, err := h.loadAccount(req)
	key := protocol.KeyID(req.field("key"))
	if err == nil && !slices.ContainsFunc(a.Keys, func(k players.Key) bool { return k.PublicKey.ID() == key }) {
		err = protocol.Refuse(protocol.CodeConflict, "that key is no longer linked to Discord account %s", a.ID)
	}
	return confirmation{
		Title: fmt.Sprintf("Unlink key %s?", key),
		Consequence: "That game gets no more passes until its player links it again. " +
			"To keep them from doing so, revoke the account instead.",
		Button: "Unlink",
	}, err
}

func (h *handler) unlink(req *request, a players.Account) (audit.Outcome, error) {
	return h.links.Unlink(req.ctx, req.actor(), a.ID, protocol.KeyID(req.field("key")))
}

func (h *handler) revokeLink(req *request, a players.Account) (audit.Outcome, error) {
	return h.links.Revoke(req.ctx, req.actor(), a.ID, req.field("reason"))
}

func (h *handler) liftLink(req *request, a players.Account) (audit.Outcome, error) {
	return h.links.Lift(req.ctx, req.actor(), a.ID)
}
