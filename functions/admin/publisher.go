package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers/status"
)

type publisherPage struct {
	publisherRow
	Ours      registry.Word // this master's
	Native    bool          // it came from this master, which may rename it
	Contact   registry.Contact
	KeyRows   []keyRow
	Revocable []protocol.KeyID
	Servers   listing[status.Report] // the first page
}

type keyRow struct {
	registry.Key
	Status protocol.Status
}

func (s *site) loadPublisher(v *visit) (registry.Publisher, error) {
	return s.Registry.Publisher(v.ctx, protocol.PublisherID(v.r.PathValue("publisher")))
}

// publisherState leaves the keys out: a publisher adds its own, and could keep an admin's page stale.
func publisherState(p registry.Publisher) string { return fingerprint(p.Words) + fingerprint(p.Name) }

func (s *site) showPublisher(v *visit) (page publisherPage, err error) {
	p, err := s.loadPublisher(v)
	if err != nil {
		return page, err
	}
	v.title, v.seen = p.Name, publisherState(p)
	page = publisherPage{publisherRow: s.publisherRow(p), Ours: registry.WordOf(p.Words, s.Key.ID()), Native: p.Origin == s.Key.ID()}
	for _, k := range p.Keys {
		page.KeyRows = append(page.KeyRows, keyRow{k, cmp.Or(s.Registry.KeyStanding(p, k.PublicKey).Status, untrusted)})
		if registry.WordOf(k.Words, s.Key.ID()).Status != protocol.Revoked {
			page.Revocable = append(page.Revocable, k.PublicKey.ID())
		}
	}
	if page.Contact, err = s.Registry.Contact(v.ctx, p.ID); err != nil {
		return page, err
	}
	reports, err := s.Status.Reports(v.ctx, p.ID)
	for _, r := range reports {
		if r.Live {
			page.Live++
		}
		if r.Listed {
			page.Listed++
		}
	}
	page.Servers = paginate(search{page: 1}, reports)
	return page, err
}

// seenPublisher returns the publisher of the page, if it is as the page showed it.
func (s *site) seenPublisher(v *visit) (registry.Publisher, error) {
	p, err := s.loadPublisher(v)
	if err != nil {
		return p, err
	}
	return p, v.unchanged("this publisher", publisherState(p))
}

func (s *site) onPublisher(do func(*visit, registry.Publisher) (audit.Outcome, error)) func(*visit) (audit.Outcome, error) {
	return func(v *visit) (audit.Outcome, error) {
		p, err := s.seenPublisher(v)
		if err != nil {
			return audit.Outcome{}, err
		}
		return do(v, p)
	}
}

func (s *site) suspend(v *visit, p registry.Publisher) (audit.Outcome, error) {
	return s.Registry.Suspend(v.ctx, v.actor(), p.ID, v.field("reason"))
}

func (s *site) resume(v *visit, p registry.Publisher) (audit.Outcome, error) {
	return s.Registry.Resume(v.ctx, v.actor(), p.ID)
}

func (s *site) setQuota(v *visit, p registry.Publisher) (audit.Outcome, error) {
	quota, err := v.number("quota", 1, registry.MaxQuota)
	if err != nil {
		return audit.Outcome{}, err
	}
	return s.Registry.SetQuota(v.ctx, v.actor(), p.ID, quota)
}

func (s *site) rename(v *visit, p registry.Publisher) (audit.Outcome, error) {
	return s.Registry.Rename(v.ctx, v.actor(), p.ID, v.field("name"))
}

func (s *site) askToRevoke(v *visit) (question, error) {
	p, err := s.seenPublisher(v)
	if err == nil {
		_, err = audit.CleanReason(v.field("reason"))
	}
	return question{
		Title: fmt.Sprintf("Revoke %s for good?", p.Name),
		Consequence: "Its servers leave the list and stop publishing, here and on every master that trusts this one. " +
			"Its operator would have to apply again, with a new key. A suspension does as much, and can be lifted.",
		Button: "Revoke the publisher",
	}, err
}

func (s *site) revoke(v *visit, p registry.Publisher) (audit.Outcome, error) {
	return s.Registry.Revoke(v.ctx, v.actor(), p.ID, v.field("reason"))
}

// chosenKey returns the form's key, which must be p's: RevokeKey would take anyone's.
func (s *site) chosenKey(v *visit, p registry.Publisher) (protocol.KeyID, error) {
	id := protocol.KeyID(v.field("key"))
	if !slices.ContainsFunc(p.Keys, func(k registry.Key) bool { return k.PublicKey.ID() == id }) {
		return "", protocol.BadField("key", "must be one of this publisher's")
	}
	owner, err := s.Registry.KeyHolder(v.ctx, id)
	if err == nil && owner.Publisher != p.ID {
		err = protocol.Refuse(protocol.CodeConflict, "key %s now belongs to %s: revoke it on that publisher's page", id, owner.Publisher)
	}
	return id, err
}

func (s *site) askToRevokeKey(v *visit) (question, error) {
	p, err := s.seenPublisher(v)
	if err != nil {
		return question{}, err
	}
	if _, err = s.chosenKey(v, p); err == nil {
		_, err = audit.CleanReason(v.field("reason"))
	}
	return question{
		Title:       "Revoke this key for good?",
		Consequence: "Every server of " + p.Name + " that publishes with it leaves the list, here and on every master that trusts this one.",
		Button:      "Revoke the key",
	}, err
}

func (s *site) revokeKey(v *visit, p registry.Publisher) (audit.Outcome, error) {
	id, err := s.chosenKey(v, p)
	if err != nil {
		return audit.Outcome{}, err
	}
	return s.Registry.RevokeKey(v.ctx, v.actor(), id, v.field("reason"))
}
