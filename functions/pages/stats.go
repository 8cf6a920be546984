package pages

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

// parseHistory returns a view that may use the charts and tables of the history.
func parseHistory[T any](h *handler, files ...string) *html.View[T] {
	return html.Parse[T](h.mux, templates, append(files, "templates/history_parts.html", "templates/chart.html")...)
}

// historyPage returns a page under the menu's "Stats", on the tab with the given path.
func historyPage(title, description, tab string) html.Page {
	page := html.Page{Title: title, Description: description, Section: "/stats", Tabs: []html.Tab{
		{Label: "Overview", Path: "/stats"},
		{Label: "Rankings", Path: "/stats/rankings"},
		{Label: "Recent games", Path: "/games"},
	}}
	for i := range page.Tabs {
		page.Tabs[i].Current = page.Tabs[i].Path == tab
	}
	return page
}

var (
	chartPeriods   = []stats.Period{stats.Day, stats.Week, stats.Month, stats.Year}
	rankingPeriods = []stats.Period{stats.Day, stats.Week, stats.Month}
)

var periodLabels = map[stats.Period]string{
	stats.Day: "24 hours", stats.Week: "7 days", stats.Month: "30 days", stats.Year: "Year",
}

// periodLinks returns the choice of periods on a page. Each option's value is its link.
func (h *handler) periodLinks(path string, chosen stats.Period, periods []stats.Period) (links []option) {
	for _, period := range periods {
		link := option{Value: h.mux.URL(path), Label: periodLabels[period], Chosen: period == chosen}
		if period != stats.Week {
			link.Value += "?period=" + string(period)
		}
		links = append(links, link)
	}
	return links
}

// shareList is the largest shares of play, and the rest together.
type shareList struct {
	Title  string
	Shares []stats.Share
}

func newShareList(title string, all []stats.Share, label func(name string) string) shareList {
	const most = 6
	list, rest := shareList{Title: title}, stats.Share{Name: "Other"}
	for i, share := range all {
		if i < most && share.Name != "" {
			share.Name = label(share.Name)
			list.Shares = append(list.Shares, share)
		} else {
			rest.PlayerHours += share.PlayerHours
			rest.Share += share.Share
		}
	}
	if rest.Share >= 0.001 { // less would read as 0%
		list.Shares = append(list.Shares, rest)
	}
	return list
}

func gameTypeLabel(name string) string { return cmp.Or(engineNamed(name).Title, name) }

type statsPage struct {
	stats.Totals
	Periods    []option
	Charts     []chart
	WeekMap    weekMap
	ShareLists []shareList
	Top        []stats.RankedServer
	TopPeriod  stats.Period
	TopLabel   string
}

func (h *handler) stats() pageFunc {
	view := parseHistory[statsPage](h, "templates/stats.html")
	return h.perStamp(func(r *http.Request) (*api.Body, error) {
		period, err := stats.ParsePeriod(r.URL.Query().Get("period"))
		if err != nil {
			return nil, err
		}
		totals, err := h.history.Totals(r.Context(), period, 0)
		if err != nil {
			return nil, err
		}
		month, err := h.history.Totals(r.Context(), stats.Month, stats.Hourly)
		if err != nil {
			return nil, err
		}
		topPeriod := period
		if period == stats.Year {
			topPeriod = stats.Month // rankings go back no further
		}
		top, err := h.history.Rankings(r.Context(), topPeriod, 5)
		if err != nil {
			return nil, err
		}
		page := historyPage("Stats", "How many people play OpenCE, when, and on which maps.", "/stats")
		return view.Public(page, statsPage{
			Totals: totals, Periods: h.periodLinks("/stats", period, chartPeriods),
			Charts: []chart{playersChart(totals.Series), serversChart(totals.Series)}, WeekMap: newWeekMap(month.Series),
			Top: top.Servers, TopPeriod: topPeriod, TopLabel: periodLabels[topPeriod],
			ShareLists: []shareList{
				newShareList("Maps", totals.Shares.Maps, protocol.MapTitle),
				newShareList("Game types", totals.Shares.GameTypes, gameTypeLabel),
				newShareList("Regions", totals.Shares.Regions, strings.ToUpper),
				newShareList("Network versions", totals.Shares.NetworkVersions, func(name string) string { return "v" + name }),
			},
		})
	})
}

type rankingsPage struct {
	stats.Rankings
	Periods []option
}

func (h *handler) rankings() pageFunc {
	view := parseHistory[rankingsPage](h, "templates/rankings.html")
	return h.perStamp(func(r *http.Request) (*api.Body, error) {
		period, err := stats.ParsePeriod(r.URL.Query().Get("period"))
		if err != nil {
			return nil, err
		}
		rankings, err := h.history.Rankings(r.Context(), period, pageSize)
		if err != nil {
			return nil, err
		}
		page := historyPage("Rankings", "The most played OpenCE servers, and who runs them.", "/stats/rankings")
		return view.Public(page, rankingsPage{rankings, h.periodLinks("/stats/rankings", period, rankingPeriods)})
	})
}
