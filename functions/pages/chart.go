package pages

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/opence-serverless/master/shared/protocol/stats"
)

// chart is a series, laid out for the template "chart". Positions are percentages of the plot,
// so it stretches to any width while its labels keep their size.
type chart struct {
	Title  string
	Short  bool
	Hourly bool
	Step   stats.Step

	Lines          []chartLine
	Gaps           []gap
	XTicks, YTicks []tick
	Rows           []chartRow // the same figures as a table, which the script also reads
}

type chartLine struct {
	Label  string
	Stroke string // an SVG path
	Area   string // likewise; only the first line has one
}

// gap is a stretch of unknown time.
type gap struct{ X, Width float64 }

type tick struct {
	At    float64
	Label string
}

type chartRow struct {
	Time   int64
	Label  string
	Values []string // one for each line; nil if unknown
}

// measure is what one line shows.
type measure struct {
	label  string
	value  func(*stats.Figures) float64
	format func(float64) string
}

func playersChart(s stats.Series) chart {
	return newChart("Players", s, countAxis,
		measure{"Average", func(f *stats.Figures) float64 { return f.Players }, decimal},
		measure{"Peak", func(f *stats.Figures) float64 { return float64(f.PeakPlayers) }, humanize.Commaf})
}

func serversChart(s stats.Series) chart {
	c := newChart("Servers", s, countAxis, measure{"Average", func(f *stats.Figures) float64 { return f.Servers }, decimal})
	c.Short = true
	return c
}

func uptimeChart(s stats.Series) chart {
	c := newChart("Uptime", s, percentAxis, measure{"Listed", func(f *stats.Figures) float64 { return f.Servers }, percent})
	c.Short = true
	return c
}

// axis returns the top of a vertical axis that holds the highest value, and its ticks.
type axis func(highest float64) (top float64, ticks []tick)

func percentAxis(float64) (float64, []tick) { return 1, []tick{{100, "0%"}, {50, "50%"}, {0, "100%"}} }

// countAxis takes at most five steps, of 1, 2, 5, 10, 20 and so on.
func countAxis(highest float64) (top float64, ticks []tick) {
	step := 1.0
	for i := 0; 5*step < highest; i++ {
		step *= []float64{2, 2.5, 2}[i%3]
	}
	top = step * max(1, math.Ceil(highest/step))
	for value := 0.0; value <= top; value += step {
		ticks = append(ticks, tick{position(top-value, top), humanize.Commaf(value)})
	}
	return top, ticks
}

// position returns a percentage, as exact as a screen can show it.
func position(part, whole float64) float64 { return math.Round(part/whole*10000) / 100 }

func newChart(title string, s stats.Series, vertical axis, measures ...measure) chart {
	c := chart{Title: title, Hourly: s.Step == stats.Hourly, Step: s.Step}
	layout := "Mon 2 Jan 2006"
	if c.Hourly {
		layout = "Mon 2 Jan, 15:04"
	}
	highest, width := 0.0, float64(len(s.Points))
	for i, point := range s.Points {
		row := chartRow{Time: point.Time, Label: utc(point.Time).Format(layout)}
		for _, m := range measures {
			if point.Seen != nil {
				row.Values = append(row.Values, m.format(m.value(point.Seen)))
				highest = max(highest, m.value(point.Seen))
			}
		}
		c.Rows = append(c.Rows, row)
		const lastWithRoom = 96 // a label further right would stick out
		if label, x := tickLabel(s.Period, utc(point.Time)), position(float64(i), width); label != "" && x <= lastWithRoom {
			c.XTicks = append(c.XTicks, tick{x, label})
		}
	}
	var top float64
	top, c.YTicks = vertical(highest)

	c.Lines = make([]chartLine, len(measures))
	for i, m := range measures {
		c.Lines[i].Label = m.label
	}
	for _, r := range runsOf(s.Points) {
		left, right := position(float64(r.first), width), position(float64(r.first+len(r.points)), width)
		if r.points[0].Seen == nil {
			c.Gaps = append(c.Gaps, gap{left, position(float64(len(r.points)), width)})
			continue
		}
		for i, m := range measures {
			stroke := r.path(m, width, top)
			c.Lines[i].Stroke += stroke
			if i == 0 {
				c.Lines[i].Area += fmt.Sprintf("%sL%g 100L%g 100Z", stroke, right, left)
			}
		}
	}
	return c
}

// tickLabel returns "" for a time that has no tick.
func tickLabel(period stats.Period, t time.Time) string {
	switch {
	case period == stats.Day && t.Hour()%6 == 0:
		return t.Format("15:04")
	case period == stats.Week && t.Hour() == 0:
		return t.Format("Mon")
	case period == stats.Month && t.Weekday() == time.Monday:
		return t.Format("2 Jan")
	case period == stats.Year && t.Day() == 1 && t.Month()%2 == 1:
		return t.Format("Jan")
	}
	return ""
}

// run is consecutive points that are all known, or all unknown.
type run struct {
	first  int
	points []stats.Point
}

func runsOf(points []stats.Point) (runs []run) {
	first := 0
	for i := 1; i <= len(points); i++ {
		if i == len(points) || (points[i].Seen == nil) != (points[first].Seen == nil) {
			runs = append(runs, run{first, points[first:i]})
			first = i
		}
	}
	return runs
}

// path joins the middles of the run's steps, and goes on level to both of its ends, so that a lone point shows too.
func (r run) path(m measure, width, top float64) string {
	var path strings.Builder
	for i, point := range r.points {
		y := position(top-m.value(point.Seen), top)
		if i == 0 {
			fmt.Fprintf(&path, "M%g %g", position(float64(r.first), width), y)
		}
		fmt.Fprintf(&path, "L%g %g", position(float64(r.first+i)+0.5, width), y)
	}
	fmt.Fprintf(&path, "H%g", position(float64(r.first+len(r.points)), width))
	return path.String()
}
