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

const publishersPath = home + "/publishers"

// untrusted is the status of a publisher or a key on which no trusted master has a word.
const untrusted protocol.Status = "untrusted"

func (h *handler) publishersSection() section {
	return section{
		label: "Publishers",
		pages: []page{
			newPage(h, publishersPath, "Publishers", "publishers.html", h.listPublishers),
			newPage(h, publishersPath+"/{publisher}", "Publisher", "publisher.html", h.showPublisher,
				action{name: "suspend", run: actOn(h.loadPublisher, h.suspend), unchanged: h.publisherUnchanged},
				action{name: "resume", run: actOn(h.loadPublisher, h.resume), unchanged: h.publisherUnchanged},
				action{name: "quota", run: actOn(h.loadPublisher, h.setQuota), unchanged: h.publisherUnchanged},
				action{name: "rename", run: actOn(h.loadPublisher, h.rename), unchanged: h.publisherUnchanged},
				action{name: "add-note", run: actOn(h.loadPublisher, h.addNote)},
				action{name: "remove-note", run: actOn(h.loadPublisher, h.removeNote)},
				action{name: "revoke", run: actOn(h.loadPublisher, h.revoke), unchanged: h.publisherUnchanged,
					confirm: h.confirmRevoke},
				action{name: "revoke-key", run: actOn(h.loadPublisher, h.revokeKey), unchanged: h.publisherUnchanged,
					confirm: h.confirmRevokeKey}),
		},
	}
}

type publisherPage struct {
	publisherRow
	Ours      registry.Word // this master's word on the publisher
	FromHere  bool          // it came from this master, which may rename it
	Notes     []registry.Note
	KeyRows   []keyRow
	Revocable []protocol.KeyID
	Servers   results[status.Report] // the first page
}

type keyRow struct {
	registry.Key
	Status protocol.Status
}

func (h *handler) loadPublisher(req *request) (registry.Publisher, error) {
	p, err := h.registry.Publisher(req.ctx, protocol.PublisherID(req.raw.PathValue("publisher")))
	req.actedOn = p.Name
	return p, err
}

// publisherState is the fingerprint of a publisher. It leaves out the keys: a publisher
// could otherwise block every admin action by adding one key after another.
func publisherState(p registry.Publisher) string { return fingerprint(p.Words) + fingerprint(p.Name) }

func (h *handler) showPublisher(req *request) (page publisherPage, err error) {
	p, err := h.loadPublisher(req)
	if err != nil {
		return page, err
	}
	req.title, req.seen = p.Name, publisherState(p)
	page = publisherPage{
		publisherRow: h.publisherRow(p), Ours: h.registry.OurWord(p),
		FromHere: p.Origin == h.identity.KeyID(),
	}
	for _, k := range p.Keys {
		page.KeyRows = append(page.KeyRows, keyRow{
			Key: k, Status: cmp.Or(h.registry.KeyStanding(p, k.PublicKey).Status, untrusted),
		})
		if registry.WordOf(k.Words, h.identity.KeyID()).Status != protocol.Revoked {
			page.Revocable = append(page.Revocable, k.PublicKey.ID())
		}
	}
	page.Contact, err = h.registry.Contact(req.ctx, p.ID)
	if err != nil {
		return page, err
	}
	page.Notes, err = h.registry.Notes(req.ctx, p.ID)
	if err != nil {
		return page, err
	}
	reports, err := h.status.Reports(req.ctx, p.ID)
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

func (h *handler) publisherUnchanged(req *request) error {
	p, err := h.loadPublisher(req)
	if err != nil {
		return err
	}
	return req.checkSeen("this publisher", publisherState(p))
}

func (h *handler) suspend(req *request, p registry.Publisher) (audit.Outcome, error) {
	length, err := registry.ParseLength(req.field("length"))
	if err != nil {
		return audit.Outcome{}, err
	}
	return h.registry.Suspend(req.ctx, req.actor(), p.ID, req.field("reason"), length)
}

func (h *handler) addNote(req *request, p registry.Publisher) (audit.Outcome, error) {
	return h.registry.AddNote(req.ctx, req.actor(), p.ID, req.field("note"))
}

func (h *handler) removeNote(req *request, p registry.Publisher) (audit.Outcome, error) {
	return h.registry.RemoveNote(req.ctx, req.actor(), p.ID, req.field("note_id"))
}

func (h *handler) resume(req *request, p registry.Publisher) (audit.Outcome, error) {
	return h.registry.Resume(req.ctx, req.actor(), p.ID)
}

func (h *handler) setQuota(req *request, p registry.Publisher) (audit.Outcome, error) {
	quota, err := req.number("quota", 1, registry.MaxQuota)
	if err != nil {
		return audit.Outcome{}, err
	}
	return h.registry.SetQuota(req.ctx, req.actor(), p.ID, quota)
}

func (h *handler) rename(req *request, p registry.Publisher) (audit.Outcome, error) {
	return h.registry.Rename(req.ctx, req.actor(), p.ID, req.field("name"))
}

func (h *handler) confirmRevoke(req *request) (confirmation, error) {
	p, err := h.loadPublisher(req)
	if err == nil {
		_, err = audit.CleanReason(req.field("reason"))
	}
	return confirmation{
		Title: fmt.Sprintf("Revoke %s for good?", p.Name),
		Consequence: "Its servers leave the list and stop publishing, here and on every master that trusts this one. " +
			"Its operator would have to apply again, with a new key. A suspension also unlists them, and can be lifted.",
		Button: "Revoke the publisher",
	}, err
}

func (h *handler) revoke(req *request, p registry.Publisher) (audit.Outcome, error) {
	return h.registry.Revoke(req.ctx, req.actor(), p.ID, req.field("reason"))
}

// chosenKey returns the form's key, which must be p's: RevokeKey would take anyone's.
func (h *handler) chosenKey(req *request, p registry.Publisher) (protocol.KeyID, error) {
	id := protocol.KeyID(req.field("key"))
	if !slices.ContainsFunc(p.Keys, func(k registry.Key) bool { return k.PublicKey.ID() == id }) {
		return "", protocol.BadField("key", "must be one of this publisher's")
	}
	owner, err := h.registry.KeyHolder(req.ctx, id)
	if err == nil && owner.Publisher != p.ID {
		err = protocol.Refuse(protocol.CodeConflict,
			"key %s now belongs to %s: revoke it on that publisher's page", id, owner.Publisher)
	}
	return id, err
}

func (h *handler) confirmRevokeKey(req *request) (confirmation, error) {
	p, err := h.loadPublisher(req)
	if err != nil {
		return confirmation{}, err
	}
	_, err = h.chosenKey(req, p)
	if err == nil {
		_, err = audit.CleanReason(req.field("reason"))
	}
	return confirmation{
		Title: "Revoke this key for good?",
		Consequence: "Every server of " + p.Name + " that publishes with it leaves the list, " +
			"here and on every master that trusts this one.",
		Button: "Revoke the key",
	}, err
}

func (h *handler) revokeKey(req *request, p registry.Publisher) (audit.Outcome, error) {
	id, err := h.chosenKey(req, p)
	if err != nil {
		return audit.Outcome{}, err
	}
	return h.registry.RevokeKey(req.ctx, req.actor(), id, req.field("reason"))
}
