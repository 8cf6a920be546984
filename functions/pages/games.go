package pages

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
)

// How many games the page of recent games has, and how many a server's or a publisher's page has.
const (
	gamesPerPage = 30
	gamesInBrief = 8
)

// pastGame is a finished game as the pages show it.
type pastGame struct {
	stats.Game
	MapTitle, Type, Mode string
	Minutes              int
}

func newPastGame(g stats.Game) pastGame {
	g.ServerName = protocol.ServerTitle(g.ServerName)
	return pastGame{
		Game: g, MapTitle: protocol.MapTitle(g.Map), Mode: modeOf(g.Kind),
		Type:    protocol.GametypeTitle(g.Variant, g.Gametype, g.Engine),
		Minutes: int((g.End - g.Start) / 60),
	}
}

// gameTable is some recent games.
type gameTable struct {
	Games     []pastGame
	OneServer bool
	Next      int64 // see stats.Games
}

func (h *handler) gameTable(ctx context.Context, q history.GameQuery) (gameTable, error) {
	found, err := h.history.Games(ctx, q)
	table := gameTable{OneServer: q.Server != "", Next: found.Next}
	for _, g := range found.Games {
		table.Games = append(table.Games, newPastGame(g))
	}
	return table, err
}

type gamesPage struct {
	Query     history.GameQuery
	Table     gameTable
	Kept      time.Duration
	Simulated bool
}

func (h *handler) games() pageFunc {
	view := parseHistory[gamesPage](h, "templates/games.html")
	return h.perStamp(func(r *http.Request) (*api.Body, error) {
		q, err := history.ParseGameQuery(r.URL.Query(), gamesPerPage)
		if err != nil {
			return nil, err
		}
		content := gamesPage{Query: q, Kept: history.GameRetention}
		content.Table, err = h.gameTable(r.Context(), q)
		if err != nil {
			return nil, err
		}
		content.Simulated, err = h.history.Simulated(r.Context())
		if err != nil {
			return nil, err
		}
		return view.Public(historyPage("Recent games", "The OpenCE games that ended last.", "/games"), content)
	})
}

type gamePage struct {
	pastGame
	Attestation string
	MasterKey   protocol.PublicKey
	Kept        time.Duration
}

func (h *handler) game() pageFunc {
	view := parseHistory[gamePage](h, "templates/game.html")
	return h.perStamp(func(r *http.Request) (*api.Body, error) {
		found, err := h.history.Game(r.Context(), stats.GameID(r.PathValue("id")))
		if err != nil {
			return nil, err
		}
		line, err := h.identity.Line(r.Context())
		if err != nil {
			return nil, err
		}
		g := newPastGame(found)
		description := fmt.Sprintf("%s with up to %s on %s, ending %s.", html.Count(g.Minutes, "minute"),
			html.Count(g.PeakPlayers, "player"), g.ServerName, utc(g.End).Format("2 January 2006 at 15:04 UTC"))
		if g.Simulated {
			description = "Simulated history: " + description
		}
		return view.Public(historyPage(typeOnMap(g.Type, g.MapTitle), description, "/games"),
			gamePage{pastGame: g, Attestation: stats.Attestation, MasterKey: line.Key, Kept: history.GameRetention})
	})
}
