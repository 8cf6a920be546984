package history

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"slices"
	"strconv"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/store"
)

// GameQuery selects recent games. With no Server and no Publisher, it selects everyone's.
type GameQuery struct {
	Server    protocol.ServerID
	Publisher protocol.PublisherID
	Before    int64 // only with Server: games that ended before this time
	Limit     int   // from 1 to MaxLimit
}

// ParseGameQuery reads the keys server, publisher and before. It ignores empty values.
func ParseGameQuery(values url.Values, limit int) (GameQuery, error) {
	q := GameQuery{
		Server: protocol.ServerID(values.Get("server")), Publisher: protocol.PublisherID(values.Get("publisher")),
		Limit: limit,
	}
	if text := values.Get("before"); text != "" {
		before, err := strconv.ParseInt(text, 10, 40)
		if err != nil || before < 1 {
			return q, protocol.BadField("before", "must be a Unix time in seconds")
		}
		q.Before = before
	}
	return q, nil
}

func (q GameQuery) check() error {
	switch {
	case q.Server != "" && !q.Server.Valid():
		return protocol.BadField("server", "must be a server's id, of 16 hex digits")
	case q.Publisher != "" && !q.Publisher.Valid():
		return protocol.BadField("publisher", "must be a publisher's id, which begins with p_")
	case q.Before != 0 && q.Server == "":
		return protocol.BadField("before", "needs server: only one server's games can be paged")
	}
	return checkLimit(q.Limit)
}

// Games returns the games that ended last. It reads the games of about q.Limit servers, or more if rules hide theirs.
func (h *History) Games(ctx context.Context, q GameQuery) (stats.Games, error) {
	if err := q.check(); err != nil {
		return stats.Games{}, err
	}
	v, err := h.view(ctx)
	if err != nil {
		return stats.Games{}, err
	}
	var candidates []shownServer
	for _, s := range v.shown {
		if s.LastGame != 0 && (q.Server == "" || q.Server == s.Server.ID) &&
			(q.Publisher == "" || q.Publisher == s.publisher.ID) {
			candidates = append(candidates, s)
		}
	}
	slices.SortFunc(candidates, func(a, b shownServer) int {
		return cmp.Or(cmp.Compare(b.LastGame, a.LastGame), cmp.Compare(a.Server.ID, b.Server.ID))
	})

	wanted := q.Limit
	if q.Server != "" {
		wanted++ // which shows whether there is a next page
	}
	found := h.newGameSearch(v, wanted, cmp.Or(q.Before, math.MaxInt64))
	for _, server := range candidates {
		found.takeUnstored(server)
	}
	for _, server := range candidates {
		if err := found.takeStored(ctx, server); err != nil {
			return stats.Games{}, err
		}
	}
	if len(found.games) > q.Limit {
		return stats.Games{Games: found.games[:q.Limit], Next: found.games[q.Limit-1].End}, nil
	}
	return stats.Games{Games: found.games}, nil
}

// Game returns one game, or not_found.
func (h *History) Game(ctx context.Context, id stats.GameID) (stats.Game, error) {
	v, err := h.view(ctx)
	if err != nil {
		return stats.Game{}, err
	}
	noSuchGame := protocol.Refuse(protocol.CodeNotFound, "there is no game %q: games are kept for %.0f days",
		protocol.Sanitize(string(id), 32), GameRetention.Hours()/24)
	serverID, end, valid := id.Parts()
	server, err := v.server(serverID)
	if !valid || err != nil {
		return stats.Game{}, noSuchGame
	}
	stored, _, err := load[gameList](ctx, h, gamesKey(server.Server.ref(), end))
	if err != nil {
		return stats.Game{}, err
	}
	found := h.newGameSearch(v, 1, end+1)
	found.takeUnstored(server)
	found.take(server, stored)
	if len(found.games) == 0 || found.games[0].ID != id {
		return stats.Game{}, noSuchGame
	}
	return found.games[0], nil
}

// gameSearch keeps the newest of the games that it is given, if they may be shown.
type gameSearch struct {
	history *History
	view    *view
	limit   int
	before  int64
	games   []stats.Game
}

func (h *History) newGameSearch(v *view, limit int, before int64) *gameSearch {
	return &gameSearch{history: h, view: v, limit: limit, before: before, games: []stats.Game{}}
}

// oldestWanted returns the earliest that a game can have ended, and still be kept.
func (s *gameSearch) oldestWanted() int64 {
	if len(s.games) == s.limit {
		return s.games[s.limit-1].End
	}
	return s.view.time.Add(-GameRetention).Unix()
}

func (s *gameSearch) take(server shownServer, games []game) {
	for _, g := range slices.Backward(games) {
		// The server may have had another name then, or a map that a rule now blocks.
		if g.End >= s.before || g.End < s.oldestWanted() ||
			!s.history.servers.VisibilityOf(g.Server.subject(), server.publisher, s.view.rules, s.view.time).Shown() {
			continue
		}
		d := &g.Server
		public := stats.Game{
			ID: stats.NewGameID(d.ID, g.End), Server: d.ID, ServerName: d.Name, Publisher: server.publisher.Info(),
			Region: d.Setting.Region, Map: d.Setting.Map, Gametype: d.Gametype, Variant: d.Variant,
			Engine: d.Setting.Engine, Kind: d.Kind, Start: g.Start, End: g.End,
			Players: ratio(int64(g.PlayerMinutes), int64(g.Minutes)), PeakPlayers: int(g.Peak),
			Interrupted: g.Interrupted, Simulated: g.Start < s.view.cursor.SimulatedUntil,
		}
		at, seen := slices.BinarySearchFunc(s.games, public, func(a, b stats.Game) int {
			return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(a.ID, b.ID))
		})
		if !seen {
			s.games = slices.Insert(s.games, at, public)
			s.games = s.games[:min(len(s.games), s.limit)]
		}
	}
}

func (s *gameSearch) takeUnstored(server shownServer) {
	for _, b := range s.view.unstored {
		if a := b.servers[server.Server.ref()]; a != nil {
			s.take(server, a.games)
		}
	}
}

// takeStored reads a server's days of games, the newest first, for as long as one could be kept.
func (s *gameSearch) takeStored(ctx context.Context, server shownServer) error {
	ref := server.Server.ref()
	if n := len(s.games); n == s.limit && server.LastGame == s.games[n-1].End && ref.ID > s.games[n-1].Server {
		return nil // it would lose the tie, and an outage ends every server's game in the same minute
	}
	newest := min(server.LastGame, s.before-1, max(s.view.cursor.Through, s.view.cursor.SimulatedUntil))
	q := store.Query{Kind: store.History, Prefix: under(gamesPrefix, ref), Reverse: true, Limit: 2}
	for newest >= s.oldestWanted() {
		q.After = gamesKey(ref, newest+aDay).Sort
		items, err := s.history.store.Range(ctx, q)
		if err != nil {
			return err
		}
		newest = startOf(aDay, newest) - 1
		for _, it := range items {
			games, err := decode[gameList](s.history, it)
			if err != nil {
				return err
			}
			s.take(server, games)
			if len(games) > 0 {
				newest = min(newest, startOf(aDay, games[0].End)-1)
			}
		}
		if len(items) < q.Limit {
			break
		}
	}
	return nil
}
