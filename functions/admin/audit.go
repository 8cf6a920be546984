package admin

import (
	"errors"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/lookup"
)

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
	query := req.raw.URL.Query()
	p.Search, err = parseSearch(query)
	if err != nil {
		return p, err
	}
	p.Search.Since, p.Search.Until = query.Get("since"), query.Get("until")
	period, err := lookup.ParsePeriod(p.Search.Since, p.Search.Until, h.now())
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		req.refuse(refusal)
		return p, nil
	}
	p.Page, err = audit.Browse(req.ctx, h.store, audit.Filter{
		Text: p.Search.Text, Before: p.Search.Cursor, Limit: pageSize, Period: period, Names: h.names,
	})
	p.Older, p.Unfinished = p.Search.linkFrom(p.Next), p.Next != "" && len(p.Records) < pageSize
	if newest := p.Search; newest.Cursor != "" {
		newest.Cursor = ""
		p.Newest = newest.link()
	}
	return p, err
}
