package pages

import (
	"context"
	"fmt"
	"html/template"
	"net/http"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

type publisherPage struct {
	Name, Since string
	Status      protocol.Status
	Table       table
	History     template.HTML
}

func (h *handler) publisher() pageFunc {
	view := parseHistory[publisherPage](h, "templates/publisher.html", "templates/table.html")
	historyView := parseHistory[publisherHistory](h, "templates/publisher_history.html")
	return h.perSnapshot(func(r *http.Request, snapshot *list.Snapshot) (*api.Body, error) {
		ctx := r.Context()
		q, err := parseQuery(r.URL.Query())
		if err != nil {
			return nil, err
		}
		p, err := h.registry.Publisher(ctx, protocol.PublisherID(r.PathValue("id")))
		if err != nil && protocol.CodeOf(err) != protocol.CodeNotFound {
			return nil, err
		}
		status := h.registry.Standing(p).Status
		if status == "" { // unknown, or named only by an untrusted peer
			return nil, protocol.Refuse(protocol.CodeNotFound, "this master has no such publisher")
		}
		if snapshot.Rules.Match(p.Name, p.ID) != nil {
			return nil, protocol.Refuse(protocol.CodeNotFound, "this publisher is not shown")
		}
		content := publisherPage{
			Name: p.Name, Since: utc(p.Since).Format("January 2006"), Status: status,
			Table: h.newTable(snapshot, snapshot.OfPublisher(p.ID), q, "/publishers/"+string(p.ID)),
		}
		content.Table.OnePublisher = true
		page := html.Page{Title: p.Name}
		if status == protocol.Approved {
			page.Description = fmt.Sprintf("The OpenCE games that %s is running now.", p.Name)
		}
		if status == protocol.Approved && h.history.Enabled() {
			content.History, err = h.historyFragment(ctx, "publisher "+string(p.ID), func() (*api.Body, error) {
				past, err := h.publisherHistory(ctx, p.ID)
				if err != nil {
					return nil, err
				}
				return historyView.Fragment(past)
			})
			if err != nil {
				return nil, err
			}
		}
		return view.Public(page, content)
	})
}

type publisherHistory struct {
	ID        protocol.PublisherID
	Off       bool
	Simulated bool
	Totals    []publisherTotal
	Servers   []stats.RankedServer // the month's first, whether or not they are running
	Games     gameTable
}

type publisherTotal struct {
	Period string
	stats.Publisher
}

func (h *handler) publisherHistory(ctx context.Context, id protocol.PublisherID) (publisherHistory, error) {
	choice, err := h.history.Choice(ctx, id)
	past := publisherHistory{ID: id, Off: choice.Off}
	if err != nil {
		return past, err
	}
	for _, period := range rankingPeriods {
		total, err := h.history.Publisher(ctx, id, period)
		if err != nil {
			return past, err
		}
		past.Totals = append(past.Totals, publisherTotal{periodLabels[period], total})
		if period == stats.Month {
			past.Simulated, past.Servers = total.Simulated, total.Servers[:min(len(total.Servers), pageSize)]
		}
	}
	past.Games, err = h.gameTable(ctx, history.GameQuery{Publisher: id, Limit: gamesInBrief})
	return past, err
}
