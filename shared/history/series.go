package history

import (
	"cmp"
	"slices"
)

// hour holds the sums of an hour's samples, for one server or for all.
type hour struct {
	_             struct{} `cbor:",toarray"`
	ServerMinutes uint32
	PlayerMinutes uint32
	Peak          uint32 // the most players at once
	Known         uint8  // the minutes that were sampled; only in the totals
	AtPeak        uint8  // a server's players when the totals had their Peak, so that it can be taken out of that
}

// aspect is a way to divide up play.
type aspect uint8

const (
	byMap aspect = iota
	byGameType
	byRegion
	byNetworkVersion
)

// share is how much was played on one map, in one region, and so on. The empty Name stands for the rest.
type share struct {
	_             struct{} `cbor:",toarray"`
	Aspect        aspect
	Name          string
	PlayerMinutes uint32
}

// maxShares bounds a day's shares, whose names operators choose freely.
const maxShares = 256

// day is one day of one server, or of all.
type day struct {
	_      struct{} `cbor:",toarray"`
	Start  int64
	Hours  [24]hour
	Shares []share
}

func (d *day) hourAt(t int64) *hour { return &d.Hours[(t-d.Start)/anHour] }

func (d *day) share(of aspect, name string) *share {
	for i := range d.Shares {
		if d.Shares[i].Aspect == of && d.Shares[i].Name == name {
			return &d.Shares[i]
		}
	}
	d.Shares = append(d.Shares, share{Aspect: of, Name: name})
	return &d.Shares[len(d.Shares)-1]
}

// addPlay counts player-minutes under each aspect of a game.
func (d *day) addPlay(s setting, playerMinutes uint32) {
	if playerMinutes == 0 {
		return
	}
	for of, name := range s.names() {
		d.share(aspect(of), name).PlayerMinutes += playerMinutes
	}
	d.trimShares()
}

// addUnnamedPlay counts player-minutes in the rest, under each aspect.
func (d *day) addUnnamedPlay(playerMinutes uint32) {
	for of := byMap; of <= byNetworkVersion && playerMinutes > 0; of++ {
		d.share(of, "").PlayerMinutes += playerMinutes
	}
}

// trimShares moves the smallest shares into the rest, if there are too many.
func (d *day) trimShares() {
	if len(d.Shares) <= maxShares {
		return
	}
	slices.SortStableFunc(d.Shares, func(a, b share) int { return cmp.Compare(b.PlayerMinutes, a.PlayerMinutes) })
	const kept = maxShares * 3 / 4
	smallest := slices.Clone(d.Shares[kept:])
	d.Shares = d.Shares[:kept]
	for _, s := range smallest {
		d.share(s.Aspect, "").PlayerMinutes += s.PlayerMinutes
	}
}

// add adds other minutes of the same day.
func (d *day) add(other *day) {
	for i, o := range other.Hours {
		h := &d.Hours[i]
		h.Known += o.Known
		h.ServerMinutes += o.ServerMinutes
		h.PlayerMinutes += o.PlayerMinutes
		h.Peak, h.AtPeak = max(h.Peak, o.Peak), max(h.AtPeak, o.AtPeak)
	}
	for _, s := range other.Shares {
		d.share(s.Aspect, s.Name).PlayerMinutes += s.PlayerMinutes
	}
	d.trimShares()
}

// remove takes one server's day out of the totals. An hour's peak is then the other servers'
// players at the minute of the old peak: there were that many, though another minute may have had more.
func (d *day) remove(server *day) {
	for i, o := range server.Hours {
		h := &d.Hours[i]
		subtract(&h.ServerMinutes, o.ServerMinutes)
		subtract(&h.PlayerMinutes, o.PlayerMinutes)
		subtract(&h.Peak, uint32(o.AtPeak))
	}
	for _, s := range server.Shares {
		if missing := subtract(&d.share(s.Aspect, s.Name).PlayerMinutes, s.PlayerMinutes); missing > 0 {
			subtract(&d.share(s.Aspect, "").PlayerMinutes, missing) // trimShares moved it there
		}
	}
	d.Shares = slices.DeleteFunc(d.Shares, func(s share) bool { return s.PlayerMinutes == 0 })
}

// subtract takes as much of amount as there is, and returns what was missing.
func subtract(from *uint32, amount uint32) (missing uint32) {
	taken := min(*from, amount)
	*from -= taken
	return amount - taken
}

// series is a run of days, in order. It is stored a month to an item.
type series struct {
	Through int64 `cbor:"1,keyasint"` // the end of the last block that it holds
	Days    []day `cbor:"2,keyasint"`
}

func (s *series) search(t int64) (int, bool) {
	return slices.BinarySearchFunc(s.Days, startOf(aDay, t), func(d day, start int64) int {
		return cmp.Compare(d.Start, start)
	})
}

// find returns the day that holds t, or nil.
func (s *series) find(t int64) *day {
	if i, found := s.search(t); found {
		return &s.Days[i]
	}
	return nil
}

// ensure returns the day that holds t, which it adds if need be.
func (s *series) ensure(t int64) *day {
	i, found := s.search(t)
	if !found {
		s.Days = slices.Insert(s.Days, i, day{Start: startOf(aDay, t)})
	}
	return &s.Days[i]
}

// at returns the hour that holds t.
func (s *series) at(t int64) hour {
	if d := s.find(t); d != nil {
		return *d.hourAt(t)
	}
	return hour{}
}

// addBlock adds the figures of the block that ends at the given time, unless it has them.
func (s *series) addBlock(end int64, figures *day) (added bool) {
	if end <= s.Through {
		return false
	}
	s.Through = end
	s.ensure(figures.Start).add(figures)
	return true
}

// remove takes one server out of the totals.
func (s *series) remove(server *series) {
	for i := range server.Days {
		if d := s.find(server.Days[i].Start); d != nil {
			d.remove(&server.Days[i])
		}
	}
}
