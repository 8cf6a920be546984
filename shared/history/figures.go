package history

import (
	"cmp"
	"context"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
)

// Totals returns the figures of all listed games together. A step of 0 means the period's own.
// For a map of weekdays and hours, pass a month's hourly points to stats.ByWeekday.
func (h *History) Totals(ctx context.Context, period stats.Period, step stats.Step) (stats.Totals, error) {
	step, err := checkStep(period, step)
	if err != nil {
		return stats.Totals{}, err
	}
	v, err := h.view(ctx)
	if err != nil {
		return stats.Totals{}, err
	}
	totals, err := h.totalsOf(ctx, v)
	if err != nil {
		return stats.Totals{}, err
	}
	sumAt := func(t int64) sum { return sumOf(totals.at(t), int64(totals.at(t).Known)) }
	w := v.window(period)
	answer := stats.Totals{Series: seriesOf(w, step, sumAt), Shares: v.sharesOf(totals, w, "")}
	best := int64(0)
	for t := v.window(stats.Year).From; t <= w.To; t += anHour {
		if peak := sumAt(t).peak; peak > best {
			best, answer.Record = peak, &stats.Record{Players: int(peak), Hour: t}
		}
	}
	return answer, nil
}

// Server returns a dedicated server's history, whether or not it is running, or not_found.
// A step of 0 means the period's own.
func (h *History) Server(ctx context.Context, id protocol.ServerID, period stats.Period, step stats.Step) (stats.Server, error) {
	step, err := checkStep(period, step)
	if err != nil {
		return stats.Server{}, err
	}
	v, err := h.view(ctx)
	if err != nil {
		return stats.Server{}, err
	}
	server, err := v.server(id)
	if err != nil {
		return stats.Server{}, err
	}
	w := v.window(period)
	figures, err := h.readServer(ctx, v, server.entry, w.From)
	if err != nil {
		return stats.Server{}, err
	}
	answer := stats.Server{
		Server: server.info(), Provisional: true, Shares: v.sharesOf(&figures, w, server.publisher.ID),
		Series: seriesOf(w, step, func(t int64) sum { return sumOf(figures.at(t), server.watched(t, v.totals.at(t))) }),
	}
	if all := answer.Summary; all != nil {
		answer.Uptime, answer.Provisional = &all.Servers, provisional(w, int64(all.Minutes))
	}
	return answer, nil
}

// ServerInfo returns a dedicated server as it was last seen, or not_found. It reads less than Server does.
func (h *History) ServerInfo(ctx context.Context, id protocol.ServerID) (stats.ServerInfo, error) {
	v, err := h.view(ctx)
	if err != nil {
		return stats.ServerInfo{}, err
	}
	server, err := v.server(id)
	if err != nil {
		return stats.ServerInfo{}, err
	}
	return server.info(), nil
}

func checkStep(period stats.Period, step stats.Step) (stats.Step, error) {
	step = cmp.Or(step, period.Step())
	switch {
	case period == stats.Year && step != stats.Daily:
		return 0, protocol.BadField("step", "must be day for a year: hours go back a month")
	case period == stats.Day && step != stats.Hourly:
		return 0, protocol.BadField("step", "must be hour for a day")
	}
	return step, nil
}

func provisional(w stats.Window, watchedMinutes int64) bool {
	return 2*watchedMinutes*aMinute < w.To-w.From
}

// sum adds up hours.
type sum struct{ known, serverMinutes, playerMinutes, peak int64 }

func sumOf(h hour, known int64) sum {
	if known == 0 {
		return sum{}
	}
	s := sum{known: known, serverMinutes: int64(h.ServerMinutes), playerMinutes: int64(h.PlayerMinutes)}
	// Once a server has been taken out of the totals, the stored peak may be too low. None is below the average.
	s.peak = max(int64(h.Peak), (s.playerMinutes+known-1)/known)
	return s
}

func (s *sum) add(other sum) {
	s.known += other.known
	s.serverMinutes += other.serverMinutes
	s.playerMinutes += other.playerMinutes
	s.peak = max(s.peak, other.peak)
}

func (s *sum) figures() *stats.Figures {
	if s.known == 0 {
		return nil
	}
	return &stats.Figures{
		Minutes: int(s.known), Players: ratio(s.playerMinutes, s.known), PeakPlayers: int(s.peak),
		PlayerHours: ratio(s.playerMinutes, 60), Servers: ratio(s.serverMinutes, s.known),
	}
}

func ratio(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

func seriesOf(w stats.Window, step stats.Step, sumAt func(hour int64) sum) stats.Series {
	answer := stats.Series{Window: w, Step: step}
	var whole sum
	for start := w.From; start <= w.To; start += int64(step) {
		var part sum
		for t := start; t < start+int64(step); t += anHour {
			part.add(sumAt(t))
		}
		whole.add(part)
		answer.Points = append(answer.Points, stats.Point{Time: start, Seen: part.figures()})
	}
	answer.Summary = whole.figures()
	return answer
}
