package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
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
				action{name: "suspend", run: h.onPublisher(h.suspend)},
				action{name: "resume", run: h.onPublisher(h.resume)},
				action{name: "quota", run: h.onPublisher(h.setQuota)},
				action{name: "rename", run: h.onPublisher(h.rename)},
				action{name: "revoke", run: h.onPublisher(h.revoke), confirm: h.confirmRevoke},
				action{name: "revoke-key", run: h.onPublisher(h.revokeKey), confirm: h.confirmRevokeKey}),
		},
	}
}

type publisherRow struct {
	registry.Publisher
	Standing     registry.Word
	Live, Listed int
}

func (h *handler) publisherRow(p registry.Publisher) publisherRow {
	row := publisherRow{Publisher: p, Standing: h.registry.Standing(p)}
	row.Standing.Status = cmp.Or(row.Standing.Status, untrusted)
	return row
}

func (h *handler) listPublishers(req *request) (l results[publisherRow], err error) {
	filters := []string{string(protocol.Approved), string(protocol.Suspended), string(protocol.Revoked), string(untrusted)}
	search, err := parseSearch(req.raw.URL.Query(), filters...)
	if err != nil {
		return l, err
	}
	batch, err := h.registry.Page(req.ctx, search.Cursor)
	if err != nil {
		return l, err
	}
	var found []publisherRow
	for _, p := range batch.Records {
		hasKey := func(k registry.Key) bool { return search.matches(string(k.PublicKey.ID()), k.PublicKey.String()) }
		row := h.publisherRow(p)
		if (search.Show == "" || search.Show == string(row.Standing.Status)) &&
			(search.matches(string(p.ID), p.Name) || slices.ContainsFunc(p.Keys, hasKey)) {
			found = append(found, row)
		}
	}
	slices.SortStableFunc(found, func(a, b publisherRow) int {
		return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	l = paginate(search, found, filters...)
	l.NextBatch = search.linkFrom(batch.Next)

	live, err := h.servers.Live(req.ctx)
	counts := map[protocol.PublisherID]int{}
	for i := range live {
		counts[live[i].Publisher]++
	}
	for i := range l.Rows {
		l.Rows[i].Live = counts[l.Rows[i].ID]
	}
	return l, err
}
