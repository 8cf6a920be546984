package admin

import "github.com/opence-serverless/master/shared/audit"

const auditPath = home + "/audit"

func (h *handler) auditSection() section {
	return section{label: "Audit trail", pages: []page{newPage(h, auditPath, "Audit trail", "audit.html", h.showAudit)}}
}

type auditPage struct {
	audit.Page
	Search        search
	Newest, Older string // links
	Unfinished    bool   // the search read as many entries as it may before it filled a page
}

func (h *handler) showAudit(req *request) (p auditPage, err error) {
	p.Search, err = parseSearch(req.raw.URL.Query())
	if err != nil {
		return p, err
	}
	p.Page, err = audit.Browse(req.ctx, h.store, audit.Filter{Text: p.Search.Text, Before: p.Search.Cursor, Limit: pageSize})
	p.Older, p.Unfinished = p.Search.linkFrom(p.Next), p.Next != "" && len(p.Records) < pageSize
	if p.Search.Cursor != "" {
		p.Newest = search{Text: p.Search.Text}.link()
	}
	return p, err
}
