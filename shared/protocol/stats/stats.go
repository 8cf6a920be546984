// Package stats holds the formats of a master's history, as its pages, its API and its commands show it.
// Times are Unix seconds, and days and hours are UTC's. It does no I/O and reads no clock.
package stats

import (
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Period is a span of time that ends now.
type Period string

// The periods.
const (
	Day   Period = "day"   // this hour and the 23 before it
	Week  Period = "week"  // today and the 6 days before it
	Month Period = "month" // today and the 29 days before it
	Year  Period = "year"  // today and the 364 days before it
)

// ParsePeriod reads a period's name. The empty name is Week.
func ParsePeriod(text string) (Period, error) {
	switch period := Period(strings.ToLower(text)); period {
	case "":
		return Week, nil
	case Day, Week, Month, Year:
		return period, nil
	}
	return "", protocol.BadField("period", "must be day, week, month or year")
}

// Start returns when the period that ends now began.
func (p Period) Start(now time.Time) time.Time {
	const day = 24 * time.Hour
	now = now.UTC()
	switch p {
	case Day:
		return now.Truncate(time.Hour).Add(-23 * time.Hour)
	case Month:
		return now.Truncate(day).Add(-29 * day)
	case Year:
		return now.Truncate(day).Add(-364 * day)
	}
	return now.Truncate(day).Add(-6 * day)
}

// Step is the time from one Point to the next, in seconds.
type Step int64

// The steps.
const (
	Hourly Step = 3600
	Daily  Step = 24 * Hourly
)

// ParseStep reads "hour" or "day". The empty text is 0, which stands for the period's own step.
func ParseStep(text string) (Step, error) {
	step, known := map[string]Step{"": 0, "hour": Hourly, "day": Daily}[strings.ToLower(text)]
	if !known {
		return 0, protocol.BadField("step", "must be hour or day")
	}
	return step, nil
}

// Step returns the step that suits a chart of the period.
func (p Period) Step() Step {
	if p == Month || p == Year {
		return Daily
	}
	return Hourly
}

// Window says what time an answer covers.
type Window struct {
	Period    Period `json:"period"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	Simulated bool   `json:"simulated"` // some of this master's history is made up, and whatever shows it must say so
}

// Point is one hour or one day.
type Point struct {
	Time int64    `json:"time"` // its start
	Seen *Figures `json:"seen"` // nil if the master took no sample then: that is unknown, not zero
}

// Figures sum up the minutes that the master sampled.
type Figures struct {
	Minutes     int     `json:"minutes"` // how many it sampled
	Players     float64 `json:"players"` // on average
	PeakPlayers int     `json:"peak_players"`
	PlayerHours float64 `json:"player_hours"`
	// Servers is how many were listed, on average. For one server, that is its uptime, from 0 to 1.
	Servers float64 `json:"servers"`
}

// Series is a period's figures, whole and step by step.
type Series struct {
	Window
	Summary *Figures `json:"summary"` // nil if all of the period is unknown
	Step    Step     `json:"step"`
	Points  []Point  `json:"points"`
}

// Share is the part of all play that one map, game type, region or network version had.
type Share struct {
	// Name is a map's file name in lower case, a game type (a protocol.Engine's Name), a region or a number.
	// It is empty for the rest: those not stated, too rare to keep, or not to be shown.
	Name        string  `json:"name"`
	PlayerHours float64 `json:"player_hours"`
	Share       float64 `json:"share"` // from 0 to 1
}

// Shares divide up the play of whole days. Each list has its largest first, and the rest last.
type Shares struct {
	From            int64   `json:"from"` // the start of the day on which the period began
	Maps            []Share `json:"maps"`
	GameTypes       []Share `json:"game_types"`
	Regions         []Share `json:"regions"`
	NetworkVersions []Share `json:"network_versions"`
}

// Totals is the body of GET /v1/stats: every listed game together.
type Totals struct {
	Series
	Record *Record `json:"record"` // nil until someone has played
	Shares Shares  `json:"shares"`
}

// Record is the most players at once in the last year.
type Record struct {
	Players int   `json:"players"`
	Hour    int64 `json:"hour"` // the start of the first hour with so many
}

// ServerInfo is a dedicated server as the master last saw it.
type ServerInfo struct {
	ID        protocol.ServerID      `json:"id"`
	Name      string                 `json:"name"`
	Region    string                 `json:"region"`
	Publisher protocol.PublisherInfo `json:"publisher"`
	FirstSeen int64                  `json:"first_seen"`
	LastSeen  int64                  `json:"last_seen"`
}

// Server is the body of GET /v1/stats/servers/{id}. The time before it was first seen is unknown.
type Server struct {
	Server ServerInfo `json:"server"`
	Series
	Uptime      *float64 `json:"uptime"`      // from 0 to 1; nil if all of the period is unknown
	Provisional bool     `json:"provisional"` // see Score
	Shares      Shares   `json:"shares"`      // Maps has its favourite maps
}

// Score is what a server, or a publisher's servers together, did in a period.
type Score struct {
	PlayerHours float64 `json:"player_hours"`
	Uptime      float64 `json:"uptime"` // from 0 to 1
	// Provisional means that the master has watched it for less than half of the period.
	Provisional bool `json:"provisional"`
}

// RankedServer is a server's place in a ranking. Equal scores share a rank.
type RankedServer struct {
	Rank   int        `json:"rank"`
	Server ServerInfo `json:"server"`
	Score
}

// RankedPublisher is a publisher's place in a ranking.
type RankedPublisher struct {
	Rank      int                    `json:"rank"`
	Publisher protocol.PublisherInfo `json:"publisher"`
	Servers   int                    `json:"servers"`
	Score
}

// Rankings is the body of GET /v1/stats/rankings.
type Rankings struct {
	Window
	Servers    []RankedServer    `json:"servers"`
	Publishers []RankedPublisher `json:"publishers"`
}

// Publisher is what a publisher's dedicated servers did in a period.
type Publisher struct {
	Window
	Score
	// Servers has those that were listed in the period, ranked among themselves. Without any, Score means nothing.
	Servers []RankedServer `json:"servers"`
	Unknown bool           `json:"unknown"` // the master took no sample in the period
}

// ByWeekday returns the average number of players at each hour of each weekday in a time zone, indexed by
// time.Weekday and then hour. A cell is nil if it is unknown. The points must be hourly. Each goes by the
// zone's offset at its own time, so a change to summer time moves nothing on the local clock.
func ByWeekday(hourly []Point, zone *time.Location) (players [7][24]*float64) {
	var playerHours, hours [7][24]float64
	for _, point := range hourly {
		if point.Seen == nil {
			continue
		}
		local := time.Unix(point.Time, 0).In(zone)
		day, hour := local.Weekday(), local.Hour()
		playerHours[day][hour] += point.Seen.PlayerHours
		hours[day][hour] += float64(point.Seen.Minutes) / 60
		players[day][hour] = new(playerHours[day][hour] / hours[day][hour])
	}
	return players
}
