package history

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// SimulatedServer is a server to make up a history for. Its publisher must exist, or it will be hidden.
type SimulatedServer struct {
	Publisher      protocol.PublisherID
	Key            protocol.PublicKey // the publisher's
	Instance       protocol.Instance
	Name, Region   string
	NetworkVersion uint16
	From, Until    time.Time // when it ran; zero for all the time
}

// Simulate fills an empty history with made-up play, from span ago until now. Every answer then says that it is
// simulated. The same seed gives the same history. It includes an outage of the master, and some of servers.
// It makes up hours and games directly, and not samples, so a year of 512 servers takes seconds.
func Simulate(ctx context.Context, h *History, fleet []SimulatedServer, span time.Duration, seed uint64) error {
	c, _, err := load[cursor](ctx, h, cursorKey)
	if err != nil {
		return err
	}
	if c.Through != 0 {
		return errors.New("this master has history already, and simulated history must not be mixed into it")
	}
	now := startOf(aMinute, h.now().Unix())
	s := simulation{
		store: h.store, random: rand.New(rand.NewPCG(seed, 0)), now: now,
		from: startOf(anHour, now-int64(span.Seconds())), directory: map[store.Key]directory{},
	}
	for t := s.from; t < now; t += anHour {
		if outage := startOf(aDay, now) - 3*aDay + 9*anHour; t < outage || t >= outage+5*anHour {
			s.totals.ensure(t).hourAt(t).Known = uint8(min(anHour, now-t) / aMinute)
		}
	}
	for _, server := range fleet {
		s.addServer(server)
		if err := s.commit(ctx, store.MaxWrites); err != nil {
			return err
		}
	}
	s.putMonths(totalsKey, s.totals)
	for key, d := range s.directory {
		s.put(put(store.Item{Key: key}, d, d.expiry()))
	}
	s.put(put(store.Item{Key: cursorKey}, cursor{Through: startOf(aBlock, now), SimulatedUntil: now}, 0))
	return s.commit(ctx, 1)
}

type simulation struct {
	store     store.Store
	random    *rand.Rand
	from, now int64
	totals    series
	directory map[store.Key]directory
	writes    []store.Write
}

func (s *simulation) put(w store.Write) { s.writes = append(s.writes, w) }

// commit stores the waiting writes, in order, while there are at least so many.
func (s *simulation) commit(ctx context.Context, atLeast int) error {
	for len(s.writes) >= atLeast {
		count := min(len(s.writes), store.MaxWrites)
		if err := store.Apply(ctx, s.store, s.writes[:count]...); err != nil {
			return err
		}
		s.writes = s.writes[count:]
	}
	return nil
}

func (s *simulation) putMonths(key func(int64) store.Key, all series) {
	for days := all.Days; len(days) > 0; {
		start := days[0].Start
		end, _ := (&series{Days: days}).search(nextMonth(start))
		// The open block's real samples are added to what is made up of it.
		month := series{Through: min(nextMonth(start), startOf(aBlock, s.now)), Days: days[:end]}
		s.put(put(store.Item{Key: key(start)}, month, monthExpiry(start)))
		days = days[end:]
	}
}

var (
	simulatedMaps = []string{"bloodgulch", "sidewinder", "hangemhigh", "beavercreek", "damnation", "chillout", "wizard",
		"prisoner", "ratrace", "dangercanyon"}
	simulatedGametypes = []string{1: "CTF", 2: "Slayer", 3: "Oddball", 4: "King", 5: "Race"} // by engine
	// utcOffsets put each region's evening at its own time. Any other region has UTC's.
	utcOffsets = map[string]int64{"eu": 1, "na-east": -5, "na-west": -8, "sa": -3, "asia": 8, "oce": 10}
)

func (s *simulation) addServer(server SimulatedServer) {
	d := description{
		Publisher: server.Publisher, ID: protocol.NewServerID(server.Key.ID(), server.Instance), Key: server.Key,
		Name: server.Name, Setting: setting{Region: server.Region, NetworkVersion: server.NetworkVersion},
	}
	from, until := max(s.from, server.From.Unix()), s.now
	if !server.Until.IsZero() {
		until = min(until, server.Until.Unix())
	}
	taste := taste{popularity: 3 + 11*s.random.Float64(), maps: s.random.IntN(3), engines: s.random.IntN(2)}
	e := entry{Through: startOf(aBlock, s.now)}
	var figures series
	for i := range s.totals.Days {
		totals := &s.totals.Days[i]
		a := activity{description: d, figures: day{Start: totals.Start}}
		for t := totals.Start; t < totals.Start+aDay; t += anHour {
			down := s.random.IntN(200) == 0
			if known := totals.hourAt(t).Known; known > 0 && t >= startOf(anHour, from) && t < until && !down {
				s.playHour(&a, taste, t, int64(known))
			}
		}
		if a.lastSeen == 0 {
			continue
		}
		e.add(&a)
		figures.Days = append(figures.Days, a.figures)
		for hour, played := range a.figures.Hours {
			totals.Hours[hour].ServerMinutes += played.ServerMinutes
			totals.Hours[hour].PlayerMinutes += played.PlayerMinutes
			totals.Hours[hour].Peak += uint32(played.AtPeak)
		}
		totals.add(&day{Shares: a.figures.Shares})
		if len(a.games) > 0 {
			s.put(put(store.Item{Key: gamesKey(d.ref(), totals.Start)}, gameList(a.games), gamesExpiry(totals.Start)))
		}
	}
	if e.LastSeen != 0 {
		s.putMonths(func(t int64) store.Key { return serverKey(d.ref(), t) }, figures)
		s.directory[directoryKey(d.ID)] = append(s.directory[directoryKey(d.ID)], e)
	}
}

// taste is how busy a simulated server gets, and where its favourite maps and game types start in their lists.
type taste struct {
	popularity    float64
	maps, engines int
}

// playHour makes up an hour: busy in the local evening, and more so at the weekend.
func (s *simulation) playHour(a *activity, likes taste, start, minutes int64) {
	local := time.Unix(start+utcOffsets[a.Setting.Region]*anHour, 0).UTC()
	busy := math.Pow((1+math.Cos(float64(local.Hour()-20)*math.Pi/12))/2, 2)
	if weekday := local.Weekday(); weekday == time.Saturday || weekday == time.Sunday {
		busy = 0.15 + 1.1*busy
	}
	players := uint8(min(14, likes.popularity*busy*(0.5+s.random.Float64())))
	favourite := func(first, count int) int { return (first + min(s.random.IntN(count), s.random.IntN(count))) % count }
	a.Setting.Map = simulatedMaps[favourite(likes.maps, len(simulatedMaps))]
	a.Setting.Engine = uint8(1 + favourite(likes.engines, len(simulatedGametypes)-1))
	a.Gametype = simulatedGametypes[a.Setting.Engine]

	if a.firstSeen == 0 {
		a.firstSeen = start
	}
	a.lastSeen = start + (minutes-1)*aMinute
	peak := players + min(players, uint8(s.random.IntN(3)))
	playerMinutes := uint32(players) * uint32(minutes)
	*a.figures.hourAt(start) = hour{
		ServerMinutes: uint32(minutes), PlayerMinutes: playerMinutes, Peak: uint32(peak), AtPeak: (players + peak) / 2,
	}
	a.figures.addPlay(a.Setting, playerMinutes)
	if players < 2 || start < s.now-int64(GameRetention.Seconds()) {
		return
	}
	for begin := s.random.Int64N(5); ; {
		length := 12 + s.random.Int64N(16)
		if begin+length >= minutes {
			return
		}
		a.games = append(a.games, game{
			Server: a.description, Start: start + begin*aMinute, End: start + (begin+length)*aMinute,
			Minutes: uint32(length), PlayerMinutes: uint32(players) * uint32(length), Peak: peak,
		})
		begin += length + 2
	}
}
