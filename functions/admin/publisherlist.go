package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

type publisherRow struct {
	registry.Publisher
	Standing     registry.Word
	Contact      registry.Contact
	Live, Listed int
}

func (row publisherRow) matches(s search) bool {
	hasKey := func(k registry.Key) bool { return s.matches(string(k.PublicKey.ID()), k.PublicKey.String()) }
	return s.matches(string(row.ID), row.Name, row.Contact.DiscordName, row.Contact.DiscordID, row.Contact.Email) ||
		slices.ContainsFunc(row.Keys, hasKey)
}

func idsOf(rows []publisherRow) []protocol.PublisherID {
	ids := make([]protocol.PublisherID, len(rows))
	for i := range rows {
		ids[i] = rows[i].ID
	}
	return ids
}

func (h *handler) addContacts(req *request, rows []publisherRow) error {
	contacts, err := h.registry.Contacts(req.ctx, idsOf(rows))
	for i, contact := range contacts {
		rows[i].Contact = contact
	}
	return err
}

func (h *handler) publisherRow(p registry.Publisher) publisherRow {
	row := publisherRow{Publisher: p, Standing: h.registry.Standing(p)}
	row.Standing.Status = cmp.Or(row.Standing.Status, untrusted)
	return row
}

var publisherFilters = []string{
	string(protocol.Approved), string(protocol.Suspended), string(protocol.Revoked), string(untrusted),
}

func (h *handler) listPublishers(req *request) (l results[publisherRow], err error) {
	search, err := parseSearch(req.raw.URL.Query(), publisherFilters...)
	if err != nil {
		return l, err
	}
	l, err = h.findPublishers(req, search)
	if err == nil && search.Text == "" { // a search has read them already
		err = h.addContacts(req, l.Rows)
	}
	if err != nil {
		return l, err
	}
	counts, err := h.servers.CountLive(req.ctx, idsOf(l.Rows))
	for i, count := range counts {
		l.Rows[i].Live = count
	}
	return l, err
}

// findPublishers returns a page from the index where that serves, and otherwise from one batch of the store.
func (h *handler) findPublishers(req *request, s search) (l results[publisherRow], err error) {
	directory, err := h.registry.Directory(req.ctx)
	if err != nil {
		return l, err
	}
	show := protocol.Status(s.Show)
	// Approved and untrusted depend on which peers are trusted, so the index has no list of them.
	if s.wantsIndexPage(directory.Indexed()) && show != protocol.Approved && show != untrusted {
		page, err := directory.InOrder(req.ctx, show, s.After, pageSize)
		return indexPage(s, h.rowsWithStatus(page.Records, s.Show), page.Next, publisherFilters...), err
	}
	if s.wantsClosest() && directory.Indexed() {
		rows, err := h.closestPublishers(req, directory, s)
		if err != nil || len(rows) > 0 {
			return paginateClosest(s, rows, publisherFilters...), err
		}
	}
	batch, err := h.registry.Page(req.ctx, s.Cursor)
	if err != nil {
		return l, err
	}
	rows, err := h.matchingRows(req, batch.Records, s)
	return paginateBatch(s, rows, batch.Next, publisherFilters...), err
}

// closestPublishers returns the rows that the search's text leads to by the index, or as their owner's Discord id.
func (h *handler) closestPublishers(req *request, directory registry.Directory, s search) ([]publisherRow, error) {
	found, err := directory.Beginning(req.ctx, protocol.Status(s.Show), s.Text, pageSize)
	var owned []registry.Publisher
	if err == nil && protocol.IsDiscordID(s.Text) {
		owned, err = h.applications.Owned(req.ctx, s.Text)
	}
	if err != nil {
		return nil, err
	}
	return h.matchingRows(req, registry.Distinct(found, owned), s)
}

func (h *handler) rowsWithStatus(publishers []registry.Publisher, show string) (rows []publisherRow) {
	for _, p := range publishers {
		if row := h.publisherRow(p); show == "" || show == string(row.Standing.Status) {
			rows = append(rows, row)
		}
	}
	return rows
}

// matchingRows returns the rows of the publishers that a search selects, in order of name.
func (h *handler) matchingRows(req *request, publishers []registry.Publisher, s search) ([]publisherRow, error) {
	rows := h.rowsWithStatus(publishers, s.Show)
	if s.Text != "" {
		if err := h.addContacts(req, rows); err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(row publisherRow) bool { return !row.matches(s) })
	}
	slices.SortStableFunc(rows, func(a, b publisherRow) int {
		return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return rows, nil
}
