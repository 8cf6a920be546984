package pages

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/opence-serverless/master/shared/protocol/stats"
)

func TestUnknownTimeIsAGapAndNoPlayersIsZero(t *testing.T) {
	start := time.Date(2026, 10, 19, 4, 0, 0, 0, time.UTC).Unix()
	s := stats.Series{Window: stats.Window{Period: stats.Day}, Step: stats.Hourly}
	for i, seen := range []*stats.Figures{{Players: 4, PeakPlayers: 7}, {}, nil, nil, {Players: 1.96, PeakPlayers: 2}} {
		s.Points = append(s.Points, stats.Point{Time: start + int64(i)*3600, Seen: seen})
	}
	want := chart{
		Title: "Players", Hourly: true, Step: stats.Hourly,
		Lines: []chartLine{
			{"Average", "M0 50L10 50L30 100H40M80 75.5L90 75.5H100",
				"M0 50L10 50L30 100H40L40 100L0 100ZM80 75.5L90 75.5H100L100 100L80 100Z"},
			{"Peak", "M0 12.5L10 12.5L30 100H40M80 75L90 75H100", ""},
		},
		Gaps:   []gap{{X: 40, Width: 40}},
		XTicks: []tick{{40, "06:00"}},
		YTicks: []tick{{100, "0"}, {75, "2"}, {50, "4"}, {25, "6"}, {0, "8"}},
		Rows: []chartRow{
			{start, "Mon 19 Oct, 04:00", []string{"4.0", "7"}}, {start + 3600, "Mon 19 Oct, 05:00", []string{"0.0", "0"}},
			{start + 2*3600, "Mon 19 Oct, 06:00", nil}, {start + 3*3600, "Mon 19 Oct, 07:00", nil},
			{start + 4*3600, "Mon 19 Oct, 08:00", []string{"2.0", "2"}},
		},
	}
	if diff := cmp.Diff(want, playersChart(s)); diff != "" {
		t.Error(diff)
	}
}

func TestAnAxisEndsOnARoundNumberAboveItsValues(t *testing.T) {
	for highest, want := range map[float64]float64{0: 1, 0.3: 1, 5: 5, 5.1: 6, 16: 20, 128: 150, 4097: 5000} {
		if top, ticks := countAxis(highest); top != want || len(ticks) > 6 {
			t.Errorf("for %g: it ends at %g with %d ticks, want %g", highest, top, len(ticks), want)
		}
	}
}

func TestAPercentageIsNeverRoundedUpToPerfect(t *testing.T) {
	for part, want := range map[float64]string{0: "0%", 0.29: "29%", 0.99999: "99.9%", 1: "100%"} {
		if got := percent(part); got != want {
			t.Errorf("%g is %s, want %s", part, got, want)
		}
	}
}
