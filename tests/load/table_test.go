package load

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"testing"
	"time"
)

// A benchmark adds a row to the table of goals with atLeast or atMost, and to the table of other timings with timing.
// The tables are printed as Markdown when the last benchmark ends.
var (
	goals   []goalRow
	timings []timingRow
)

type goalRow struct {
	work, measured, goal string
	met                  bool
}

type timingRow struct {
	work string
	took [sizes]time.Duration
}

// size is which of two masters a timing was taken on.
type size int

const (
	small size = iota // 20 servers
	large             // 5,000 servers, 10,000 publishers, 100,000 links and audit entries, a year of history
	sizes
)

func (s size) String() string { return [sizes]string{"small", "large"}[s] }

// atLeast adds a row for a share of a bare handler's rate, which should reach the goal.
func atLeast(b *testing.B, work string, figure, goal float64) {
	const unit = "of bare"
	addGoal(b, goalRow{work, amount(figure, unit), "At least " + amount(goal, unit), figure >= goal})
}

// atMost adds a row whose figure should not pass the goal. The unit follows both numbers.
func atMost(b *testing.B, work string, figure, goal float64, unit string) {
	addGoal(b, goalRow{work, amount(figure, unit), "At most " + amount(goal, unit), figure <= goal})
}

func addGoal(b *testing.B, row goalRow) {
	b.ReportMetric(0, "ns/op")
	goals = append(goals, row)
}

// timing records how long a piece of work that has no goal took on one master. Both sizes share a row.
func timing(b *testing.B, work string, on size, took time.Duration) {
	b.ReportMetric(0, "ns/op")
	i := slices.IndexFunc(timings, func(row timingRow) bool { return row.work == work })
	if i < 0 {
		i, timings = len(timings), append(timings, timingRow{work: work})
	}
	timings[i].took[on] = took
}

// amount writes a number to three digits, with its unit.
func amount(figure float64, unit string) string {
	rounded := must(strconv.ParseFloat(strconv.FormatFloat(figure, 'g', 3, 64), 64))
	return strconv.FormatFloat(rounded, 'f', -1, 64) + " " + unit
}

func printTables(w io.Writer) {
	if len(goals)+len(timings) > 0 {
		fmt.Fprintf(w, "\nSeed: %d\n", *seed)
	}
	if len(goals) > 0 {
		fmt.Fprint(w, "\n| Work | Measured | Goal | Met |\n| --- | --- | --- | --- |\n")
	}
	for _, row := range goals {
		met := "**No**"
		if row.met {
			met = "Yes"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s |\n", row.work, row.measured, row.goal, met)
	}
	if len(timings) > 0 {
		fmt.Fprint(w, "\n| Work | Small master | Large master |\n| --- | --- | --- |\n")
	}
	for _, row := range timings {
		fmt.Fprintf(w, "| %s | %s | %s |\n", row.work, milliseconds(row.took[small]), milliseconds(row.took[large]))
	}
}

func milliseconds(d time.Duration) string {
	if d == 0 {
		return "Not timed"
	}
	return amount(d.Seconds()*1000, "ms")
}
