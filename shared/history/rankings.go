package history

import (
	"cmp"
	"context"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
)

// MaxLimit is the most places in a ranking, and the most games in one answer.
const MaxLimit = 100

func checkLimit(limit int) error {
	if limit < 1 || limit > MaxLimit {
		return protocol.BadField("limit", "must be a whole number from 1 to %d", MaxLimit)
	}
	return nil
}

// Rankings returns the first places among servers and among publishers, by player-hours in a day, week or month.
// A server that an admin has left out of the rankings adds nothing to its publisher's place either.
func (h *History) Rankings(ctx context.Context, period stats.Period, limit int) (stats.Rankings, error) {
	if err := checkLimit(limit); err != nil {
		return stats.Rankings{}, err
	}
	v, w, err := h.rankingView(ctx, period)
	if err != nil {
		return stats.Rankings{}, err
	}
	scored := v.scoreServers(w, func(s shownServer) bool { return !s.unranked })
	byPublisher := map[protocol.PublisherID][]scoredServer{}
	for _, s := range scored {
		byPublisher[s.publisher.ID] = append(byPublisher[s.publisher.ID], s)
	}
	publishers := make([]stats.RankedPublisher, 0, len(byPublisher))
	for _, own := range byPublisher {
		publishers = append(publishers,
			stats.RankedPublisher{Publisher: own[0].publisher.Info(), Servers: len(own), Score: scoreOf(w, own...)})
	}
	slices.SortFunc(publishers, func(a, b stats.RankedPublisher) int {
		return cmp.Or(cmp.Compare(b.PlayerHours, a.PlayerHours), cmp.Compare(a.Publisher.ID, b.Publisher.ID))
	})
	for i := range publishers {
		publishers[i].Rank = i + 1
		if i > 0 && publishers[i].PlayerHours == publishers[i-1].PlayerHours {
			publishers[i].Rank = publishers[i-1].Rank
		}
	}
	return stats.Rankings{
		Window: w, Servers: rank(w, scored[:min(limit, len(scored))]), Publishers: publishers[:min(limit, len(publishers))],
	}, nil
}

// Publisher returns what a publisher's dedicated servers did in a day, week or month.
// Those that an admin has left out of the rankings count in its totals, but come last, with a rank of 0.
func (h *History) Publisher(ctx context.Context, id protocol.PublisherID, period stats.Period) (stats.Publisher, error) {
	v, w, err := h.rankingView(ctx, period)
	if err != nil {
		return stats.Publisher{}, err
	}
	own := v.scoreServers(w, func(s shownServer) bool { return s.publisher.ID == id })
	answer := stats.Publisher{Window: w, Score: scoreOf(w, own...), Unknown: true}
	answer.Servers = rank(w, slices.DeleteFunc(slices.Clone(own), func(s scoredServer) bool { return s.unranked }))
	for _, s := range own {
		if s.unranked {
			answer.Servers = append(answer.Servers, stats.RankedServer{Server: s.info(), Score: scoreOf(w, s)})
		}
	}
	for t := w.From; t <= w.To && answer.Unknown; t += anHour {
		answer.Unknown = v.totals.at(t).Known == 0
	}
	return answer, nil
}

// scoredServer is a server with its minutes in a window.
type scoredServer struct {
	shownServer
	watched, listed, playerMinutes int64
}

// rankingView returns the view and its window, for a period that has rankings.
func (h *History) rankingView(ctx context.Context, period stats.Period) (*view, stats.Window, error) {
	if period == stats.Year {
		return nil, stats.Window{}, protocol.BadField("period", "must be day, week or month for a ranking")
	}
	v, err := h.view(ctx)
	if err != nil {
		return nil, stats.Window{}, err
	}
	return v, v.window(period), nil
}

// scoreServers returns the servers that pass the filter and were listed in the window, the most played first.
func (v *view) scoreServers(w stats.Window, passes func(shownServer) bool) (scored []scoredServer) {
	var hours []hour
	for t := w.From; t <= w.To; t += anHour {
		hours = append(hours, v.totals.at(t))
	}
	for _, server := range v.shown {
		s := scoredServer{shownServer: server}
		s.listed, s.playerMinutes = server.minutesIn(w)
		if s.listed == 0 || !passes(server) {
			continue
		}
		for i, totals := range hours {
			s.watched += server.watched(w.From+int64(i)*anHour, totals)
		}
		scored = append(scored, s)
	}
	slices.SortFunc(scored, func(a, b scoredServer) int {
		return cmp.Or(cmp.Compare(b.playerMinutes, a.playerMinutes), cmp.Compare(a.Server.ID, b.Server.ID))
	})
	return scored
}

func scoreOf(w stats.Window, together ...scoredServer) stats.Score {
	var watched, longest, listed, playerMinutes int64
	for _, s := range together {
		watched += s.watched
		listed += s.listed
		playerMinutes += s.playerMinutes
		longest = max(longest, s.watched)
	}
	return stats.Score{
		PlayerHours: ratio(playerMinutes, 60), Uptime: ratio(listed, watched), Provisional: provisional(w, longest),
	}
}

func rank(w stats.Window, sorted []scoredServer) []stats.RankedServer {
	ranked := make([]stats.RankedServer, len(sorted))
	for i, s := range sorted {
		ranked[i] = stats.RankedServer{Rank: i + 1, Server: s.info(), Score: scoreOf(w, s)}
		if i > 0 && s.playerMinutes == sorted[i-1].playerMinutes {
			ranked[i].Rank = ranked[i-1].Rank
		}
	}
	return ranked
}
