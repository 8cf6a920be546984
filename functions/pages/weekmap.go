package pages

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol/stats"
)

// weekMap shows when people play, in UTC. The script redraws it in the reader's time zone, from Hours.
type weekMap struct {
	From    int64
	Hours   string // from then on, each hour's "player-minutes/sampled minutes", or nothing, between commas
	Days    []weekMapDay
	Busiest string // empty if nobody has played
}

type weekMapDay struct {
	Name  string
	Cells [24]weekMapCell
}

type weekMapCell struct {
	Players string // on average; empty if unknown
	Shade   int    // from 0, for nobody, to shades
}

// shades is how many shades history.css has. history.js has the same number.
const shades = 5

func newWeekMap(hourly stats.Series) weekMap {
	hours := make([]string, len(hourly.Points))
	for i, point := range hourly.Points {
		if point.Seen != nil {
			hours[i] = fmt.Sprintf("%.0f/%d", point.Seen.PlayerHours*60, point.Seen.Minutes)
		}
	}
	m := weekMap{From: hourly.From, Hours: strings.Join(hours, ",")}
	players, most := stats.ByWeekday(hourly.Points, time.UTC), 0.0
	week := []time.Weekday{time.Monday, time.Tuesday, time.Wednesday, time.Thursday, time.Friday, time.Saturday, time.Sunday}
	for _, weekday := range week {
		for hour, average := range players[weekday] {
			if average != nil && *average > most {
				most, m.Busiest = *average, fmt.Sprintf("%s at %02d:00", weekday, hour)
			}
		}
	}
	for _, weekday := range week {
		day := weekMapDay{Name: weekday.String()}
		for hour, average := range players[weekday] {
			if average == nil {
				continue
			}
			day.Cells[hour].Players = decimal(*average)
			if *average > 0 {
				day.Cells[hour].Shade = int(math.Ceil(*average / most * shades))
			}
		}
		m.Days = append(m.Days, day)
	}
	return m
}
