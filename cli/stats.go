package cli

import (
	"context"
	"encoding/csv"
	"regexp"
	"strconv"
	"strings"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/servers/lookup"
)

// formatFlags are the flags of the commands that print history.
type formatFlags struct {
	JSON bool `help:"Print JSON, as the API gives it." xor:"format"`
	CSV  bool `help:"Print CSV, for a spreadsheet." xor:"format"`
}

type periodFlag struct {
	Period stats.Period `default:"week" enum:"day,week,month,year" help:"How far back to look: day, week, month or year. Rankings go back a month at most."`
}

type limitFlag struct {
	Limit int `default:"20" help:"How many rows, up to 100."`
}

// formulaStart finds where a spreadsheet could read a formula, a number or a date.
// Some spreadsheets split a line at its semicolons.
var formulaStart = regexp.MustCompile(`(^|;)([^A-Za-z;])`)

// text returns an operator's text as a cell. In CSV, an apostrophe keeps it text.
func (f formatFlags) text(text string) string {
	if f.CSV {
		return formulaStart.ReplaceAllString(text, "$1'$2")
	}
	return text
}

// report is one answer, with its rows for a table or CSV.
type report[T any] struct {
	answer    T
	simulated bool
	heading   []string
	rows      [][]string
}

func (r report[T]) print(out *output, format formatFlags) error {
	if r.simulated {
		out.warnf("this history is simulated")
	}
	switch {
	case format.JSON:
		return printJSON(out, r.answer)
	case format.CSV:
		heading := strings.Split(strings.ToLower(strings.Join(r.heading, ",")), ",")
		return csv.NewWriter(out.stdout).WriteAll(append([][]string{heading}, r.rows...))
	}
	return table[[]string]{heading: r.heading, cells: func(row []string) []string { return row }, empty: "nothing yet"}.
		print(out, jsonFlag{}, r.rows)
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'f', 2, 64) }

type statsPlayersCmd struct {
	formatFlags
	periodFlag
	Step   string `help:"hour or day: how long each row is." placeholder:"STEP"`
	Server string `help:"Print only the players on this server." placeholder:"NAME-OR-ID"`
}

func (statsPlayersCmd) Help() string {
	return "A row has no figures if the master was not recording at that time. Times are in UTC.\n\n" + examples(
		"opence-master stats", "opence-master stats --period month --step hour --csv",
		"opence-master stats --server 4c5f15237c866f6f --json")
}

func (c *statsPlayersCmd) Run(ctx context.Context, names *lookup.Names, h *history.History, out *output) error {
	step, err := stats.ParseStep(c.Step)
	if err != nil {
		return usageError("--" + err.Error())
	}
	if c.Server != "" {
		id, err := names.ServerID(ctx, c.Server)
		if err != nil {
			return err
		}
		server, err := h.Server(ctx, id, c.Period, step)
		if err != nil {
			return err
		}
		return seriesReport(server, server.Series, "UPTIME").print(out, c.formatFlags)
	}
	totals, err := h.Totals(ctx, c.Period, step)
	if err != nil {
		return err
	}
	return seriesReport(totals, totals.Series, "SERVERS").print(out, c.formatFlags)
}

func seriesReport[T any](answer T, series stats.Series, servers string) report[T] {
	r := report[T]{answer: answer, simulated: series.Simulated,
		heading: []string{"TIME", "MINUTES", "PLAYERS", "PEAK", "PLAYER_HOURS", servers}}
	for _, point := range series.Points {
		row := []string{formatTime(point.Time), "0", "", "", "", ""}
		if seen := point.Seen; seen != nil {
			row = append(row[:1], strconv.Itoa(seen.Minutes), decimal(seen.Players), strconv.Itoa(seen.PeakPlayers),
				decimal(seen.PlayerHours), decimal(seen.Servers))
		}
		r.rows = append(r.rows, row)
	}
	return r
}

type rankingFlags struct {
	formatFlags
	periodFlag
	limitFlag
}

// print prints the rankings, with the given rows: each a rank, an id and a name, and then a score.
func (f rankingFlags) print(ctx context.Context, h *history.History, out *output,
	rows func(stats.Rankings, func(rank int, id, name string, score stats.Score)),
) error {
	rankings, err := h.Rankings(ctx, f.Period, f.Limit)
	if err != nil {
		return err
	}
	r := report[stats.Rankings]{answer: rankings, simulated: rankings.Simulated,
		heading: []string{"RANK", "ID", "NAME", "PLAYER_HOURS", "UPTIME", "PROVISIONAL"}}
	rows(rankings, func(rank int, id, name string, score stats.Score) {
		r.rows = append(r.rows, []string{strconv.Itoa(rank), id, f.text(name), decimal(score.PlayerHours),
			strconv.FormatFloat(score.Uptime, 'f', 4, 64), yesNo(score.Provisional)})
	})
	return r.print(out, f.formatFlags)
}

type statsServersCmd struct{ rankingFlags }

func (statsServersCmd) Help() string {
	return examples("opence-master stats servers --period month --csv")
}

func (c *statsServersCmd) Run(ctx context.Context, h *history.History, out *output) error {
	return c.print(ctx, h, out, func(all stats.Rankings, row func(int, string, string, stats.Score)) {
		for _, s := range all.Servers {
			row(s.Rank, string(s.Server.ID), s.Server.Name, s.Score)
		}
	})
}

type statsPublishersCmd struct{ rankingFlags }

func (statsPublishersCmd) Help() string {
	return examples("opence-master stats publishers --period day")
}

func (c *statsPublishersCmd) Run(ctx context.Context, h *history.History, out *output) error {
	return c.print(ctx, h, out, func(all stats.Rankings, row func(int, string, string, stats.Score)) {
		for _, p := range all.Publishers {
			row(p.Rank, string(p.Publisher.ID), p.Publisher.Name, p.Score)
		}
	})
}

type statsGamesCmd struct {
	formatFlags
	limitFlag
	Server    string `help:"List only this server's games." placeholder:"NAME-OR-ID"`
	Publisher string `help:"List only this publisher's games." placeholder:"NAME-OR-ID"`
}

func (statsGamesCmd) Help() string {
	return examples("opence-master stats games --server 4c5f15237c866f6f --limit 100")
}

func (c *statsGamesCmd) Run(ctx context.Context, names *lookup.Names, h *history.History, out *output) error {
	server, err := names.OptionalServerID(ctx, c.Server)
	if err != nil {
		return err
	}
	publisher, err := names.OptionalPublisher(ctx, c.Publisher)
	if err != nil {
		return err
	}
	games, err := h.Games(ctx, history.GameQuery{Server: server, Publisher: publisher, Limit: c.Limit})
	if err != nil {
		return err
	}
	r := report[stats.Games]{answer: games,
		heading: []string{"ID", "SERVER", "MAP", "TYPE", "START", "END", "PLAYERS", "PEAK"}}
	for _, g := range games.Games {
		r.simulated = r.simulated || g.Simulated
		r.rows = append(r.rows, []string{string(g.ID), c.text(g.ServerName), c.text(g.Map), c.text(g.Gametype),
			formatTime(g.Start), formatTime(g.End), decimal(g.Players), strconv.Itoa(g.PeakPlayers)})
	}
	return r.print(out, c.formatFlags)
}
