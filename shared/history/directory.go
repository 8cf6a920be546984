package history

import (
	"cmp"
	"slices"

	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/servers"
)

// entry is a dedicated server in the directory.
type entry struct {
	Server    description `cbor:"1,keyasint"` // as last seen
	Through   int64       `cbor:"2,keyasint"` // the end of the last block that it holds
	FirstSeen int64       `cbor:"3,keyasint"`
	// KnownBefore is how many minutes of its first hour were sampled before it came. They are not its downtime.
	KnownBefore uint8   `cbor:"4,keyasint,omitempty"`
	LastSeen    int64   `cbor:"5,keyasint"`
	LastGame    int64   `cbor:"6,keyasint,omitempty"` // when that ended
	Minutes     int64   `cbor:"7,keyasint,omitempty"` // listed, ever
	Hours       tallies `cbor:"8,keyasint,omitempty"` // enough for a day's ranking
	Days        tallies `cbor:"9,keyasint,omitempty"` // enough for a month's
}

// tally is what a ranking needs of an hour or a day.
type tally struct {
	_                      struct{} `cbor:",toarray"`
	Start                  int64
	Minutes, PlayerMinutes uint32
}

// tallies are in order of time.
type tallies []tally

// with returns the tallies with h added to the last, which begins at start, and without those before oldest.
func (t tallies) with(start int64, h hour, oldest int64) tallies {
	if len(t) == 0 || t[len(t)-1].Start != start {
		t = append(t, tally{Start: start})
	}
	t[len(t)-1].Minutes += h.ServerMinutes
	t[len(t)-1].PlayerMinutes += h.PlayerMinutes
	for t[0].Start < oldest {
		t = t[1:]
	}
	return t
}

func (e *entry) add(a *activity) {
	if e.FirstSeen == 0 {
		e.FirstSeen, e.KnownBefore = a.firstSeen, a.knownBefore
	}
	if a.lastSeen > e.LastSeen {
		e.Server, e.LastSeen = a.description, a.lastSeen
	}
	for i, h := range a.figures.Hours {
		if h.ServerMinutes > 0 {
			start := a.figures.Start + int64(i)*anHour
			e.Minutes += int64(h.ServerMinutes)
			e.Hours = e.Hours.with(start, h, start-23*anHour)
			e.Days = e.Days.with(a.figures.Start, h, a.figures.Start-29*aDay)
		}
	}
	if len(a.games) > 0 {
		e.LastGame = a.games[len(a.games)-1].End
	}
}

// minutesIn returns how long the server was listed in a window of a month at most, and its players' minutes.
func (e *entry) minutesIn(w stats.Window) (minutes, playerMinutes int64) {
	recent := e.Days
	if w.Period == stats.Day {
		recent = e.Hours
	}
	for _, t := range recent {
		if t.Start >= w.From {
			minutes += int64(t.Minutes)
			playerMinutes += int64(t.PlayerMinutes)
		}
	}
	return minutes, playerMinutes
}

// directory is the entries of one item of the directory, or of all.
type directory []entry

// addBlock adds the activity of the servers that pass the filter, unless their entries have it.
func (d *directory) addBlock(b *block, passes func(servers.Ref) bool) (added bool) {
	at := make(map[servers.Ref]int, len(*d))
	for i := range *d {
		at[(*d)[i].Server.ref()] = i
	}
	for ref, a := range b.servers {
		if !passes(ref) {
			continue
		}
		i, known := at[ref]
		if !known {
			i = len(*d)
			*d = append(*d, entry{})
		}
		if e := &(*d)[i]; e.Through < b.after.Through {
			e.add(a)
			e.Through, added = b.after.Through, true
		}
	}
	return added
}

// maxEntries keeps an item of the directory within the store's limit. That makes 16,000 servers in all.
const maxEntries = 1000

// prune drops the servers that are past their retention. If there are still too many, it drops those that
// were listed for the least time, so that a flood of new ids can't push out the servers that people know.
func (d *directory) prune(now int64) (pruned bool) {
	before := len(*d)
	*d = slices.DeleteFunc(*d, func(e entry) bool { return e.expiry() <= now })
	if len(*d) > maxEntries {
		slices.SortFunc(*d, func(a, b entry) int { return cmp.Compare(b.Minutes, a.Minutes) })
		*d = (*d)[:maxEntries]
	}
	return len(*d) < before
}

func (e *entry) expiry() int64 { return e.LastSeen + int64(Retention.Seconds()) }

// expiry is when the last entry's time is up. An empty directory's is up already.
func (d *directory) expiry() int64 {
	latest := int64(1)
	for i := range *d {
		latest = max(latest, (*d)[i].expiry())
	}
	return latest
}
