package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/protocol/stats"
)

// Recap sums up some days that are over.
type Recap struct {
	From, To  time.Time
	Simulated bool
	Figures   *stats.Figures // nil if all of that time is unknown
	PeakHour  int64          // the start of the first hour with Figures.PeakPlayers
	Maps      []stats.Share
	Servers   []RecapServer // the ranked servers that had players, the most played first
}

// RecapServer is what was played on one server.
type RecapServer struct {
	stats.ServerInfo
	PlayerHours float64
}

// Recap sums up the time between two midnights, in UTC, of the last 29 days.
func (h *History) Recap(ctx context.Context, from, to time.Time) (Recap, error) {
	v, err := h.view(ctx)
	if err != nil {
		return Recap{}, err
	}
	totals, err := h.totalsOf(ctx, v)
	if err != nil {
		return Recap{}, err
	}
	recap := Recap{From: from, To: to, Simulated: v.cursor.SimulatedUntil > from.Unix()}
	var whole sum
	for t := from.Unix(); t < to.Unix(); t += anHour {
		part := sumOf(totals.at(t), int64(totals.at(t).Known))
		if part.peak > whole.peak {
			recap.PeakHour = t
		}
		whole.add(part)
	}
	recap.Figures = whole.figures()
	end, _ := totals.search(to.Unix())
	recap.Maps = v.sharesOf(&series{Days: totals.Days[:end]}, stats.Window{From: from.Unix()}, "").Maps

	for _, server := range v.shown {
		_, sinceStart := server.minutesIn(stats.Window{From: from.Unix()})
		_, sinceEnd := server.minutesIn(stats.Window{From: to.Unix()})
		if sinceStart > sinceEnd && !server.unranked {
			recap.Servers = append(recap.Servers, RecapServer{server.info(), ratio(sinceStart-sinceEnd, 60)})
		}
	}
	slices.SortFunc(recap.Servers, func(a, b RecapServer) int {
		return cmp.Or(cmp.Compare(b.PlayerHours, a.PlayerHours), cmp.Compare(a.ID, b.ID))
	})
	return recap, nil
}
