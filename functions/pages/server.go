package pages

import (
	"context"
	"fmt"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

// server is one server, running or not.
type server struct {
	stats.ServerInfo
	Game       *liveGame // nil unless it is listed now
	HasHistory bool
	Simulated  bool // it has stopped, and when it was last seen may be made up
}

// findServer returns not_found for a server that is neither listed nor in the history. So does a hidden one.
func (h *handler) findServer(ctx context.Context, snapshot *list.Snapshot, id protocol.ServerID) (server, error) {
	info, err := h.history.ServerInfo(ctx, id)
	if err != nil && protocol.CodeOf(err) != protocol.CodeNotFound {
		return server{}, err
	}
	s := server{ServerInfo: info, HasHistory: err == nil}
	entry, listed := snapshot.Find(id)
	switch {
	case listed:
		s.Game = new(newLiveGame(&entry))
		s.Game.Doubt = snapshot.Doubt(id)
		s.ID, s.Name, s.Region, s.Publisher = id, entry.Name, entry.Region, entry.Publisher
	case !h.history.Enabled():
		return s, protocol.Refuse(protocol.CodeNotFound, "this server is not listed now, and this master keeps no history")
	case !s.HasHistory:
		return s, protocol.Refuse(protocol.CodeNotFound, "this server is not listed now, and there is no history of it")
	default:
		s.Simulated, err = h.history.Simulated(ctx)
		if err != nil {
			return s, err
		}
	}
	s.Name = protocol.ServerTitle(s.Name)
	return s, nil
}

// description is what a shared link's preview says. Discord keeps it, so it never has the link to join.
func (s server) description() string {
	var parts []string
	if g := s.Game; g != nil {
		parts = append(parts, fmt.Sprintf("%d/%d players", g.Players, g.MaxPlayers), typeOnMap(g.Type, g.Map), g.State())
		if g.Password {
			parts = append(parts, "Password")
		}
	} else {
		parts = append(parts, "Offline", "Last seen "+utc(s.LastSeen).Format("2 January 2006, 15:04 UTC"))
	}
	if s.Simulated {
		parts = append(parts, "Simulated history")
	}
	if s.Region != "" {
		parts = append(parts, strings.ToUpper(s.Region))
	}
	return strings.Join(append(parts, "Run by "+s.Publisher.Name), " · ")
}

type serverPage struct {
	server
	Time     time.Time
	Probing  bool
	URL      string
	Snippets []snippet

	History      template.HTML
	WhyNoHistory string
}

type serverHistory struct {
	stats.Server
	Periods    []option
	Charts     []chart
	ShareLists []shareList
	Games      gameTable
}

func (h *handler) server() pageFunc {
	view := parseHistory[serverPage](h, "templates/server.html", "templates/table.html")
	historyView := parseHistory[serverHistory](h, "templates/server_history.html")
	return h.perSnapshot(func(r *http.Request, snapshot *list.Snapshot) (*api.Body, error) {
		ctx := r.Context()
		period, err := stats.ParsePeriod(r.URL.Query().Get("period"))
		if err != nil {
			return nil, err
		}
		s, err := h.findServer(ctx, snapshot, protocol.ServerID(r.PathValue("id")))
		if err != nil {
			return nil, err
		}
		line, err := h.identity.Line(ctx)
		if err != nil {
			return nil, err
		}
		content := serverPage{
			server: s, Time: snapshot.Time.UTC(), Probing: h.settings.Probe,
			URL: line.URL + "/servers/" + string(s.ID), Snippets: snippetsOf(s, line.URL),
		}
		if s.HasHistory {
			content.History, err = h.historyFragment(ctx, fmt.Sprint("server ", s.ID, " ", period), func() (*api.Body, error) {
				past, err := h.serverHistory(ctx, s.ID, period)
				if err != nil {
					return nil, err
				}
				return historyView.Fragment(past)
			})
		} else {
			content.WhyNoHistory, err = h.whyNoHistory(ctx, s.Game)
		}
		if err != nil {
			return nil, err
		}
		page := html.Page{Title: s.Name, Description: s.description(), Section: "/"}
		page.Unindexed = s.Game != nil && !s.Game.Dedicated // a player's own game leaves no name behind
		return view.Public(page, content)
	})
}

func (h *handler) serverHistory(ctx context.Context, id protocol.ServerID, period stats.Period) (serverHistory, error) {
	past, err := h.history.Server(ctx, id, period, 0)
	if err != nil {
		return serverHistory{}, err
	}
	games, err := h.gameTable(ctx, history.GameQuery{Server: id, Limit: gamesInBrief})
	periods := h.periodLinks("/servers/"+string(id), period, chartPeriods)
	for i := range periods {
		periods[i].Value += "#history" // on a phone, the charts are a screen down
	}
	return serverHistory{
		Server: past, Games: games, Periods: periods,
		Charts: []chart{playersChart(past.Series), uptimeChart(past.Series)},
		ShareLists: []shareList{
			newShareList("Favourite maps", past.Shares.Maps, protocol.MapTitle),
			newShareList("Game types", past.Shares.GameTypes, gameTypeLabel),
		},
	}, err
}

func (h *handler) whyNoHistory(ctx context.Context, g *liveGame) (string, error) {
	switch {
	case !h.history.Enabled():
		return "This master keeps no history.", nil
	case !g.Dedicated:
		return "A game that a player hosts leaves no history. This page disappears when the game ends.", nil
	case g.Doubt != "":
		return "Its numbers are not counted, so they leave no history.", nil
	}
	choice, err := h.history.Choice(ctx, g.Publisher.ID)
	if choice.Off {
		return "Its publisher has turned history off.", err
	}
	return "It has no history yet. The master looks at the list once a minute, so come back soon.", err
}
