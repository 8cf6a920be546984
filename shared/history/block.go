package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/store"
)

// game is a run of samples in which a server was in progress on one map and game type, with players.
type game struct {
	_             struct{} `cbor:",toarray"`
	Server        description
	Start, End    int64
	Minutes       uint32 // that were sampled
	PlayerMinutes uint32
	Peak          uint8
	Interrupted   bool
}

// maxGameGap is the most unknown time that a game goes on through.
const maxGameGap = 2 * aMinute

// matches reports whether a server still shows the game's map and rules.
func (g *game) matches(d *description) bool {
	was := &g.Server
	return was.Setting.Map == d.Setting.Map && was.Setting.Engine == d.Setting.Engine &&
		was.Gametype == d.Gametype && was.Variant == d.Variant && was.Kind == d.Kind
}

// cursor says how far the log has been stored, and holds what the next block needs from the last.
type cursor struct {
	Through        int64  `cbor:"1,keyasint"`           // the start of the first block that is not stored
	Playing        []game `cbor:"2,keyasint,omitempty"` // the games that had not ended
	Listed         int    `cbor:"3,keyasint,omitempty"` // see sample
	SimulatedUntil int64  `cbor:"4,keyasint,omitempty"`
}

// block is the sum of one block's samples.
type block struct {
	totals  day
	servers map[servers.Ref]*activity
	after   cursor // its Through is the block's end
}

// activity is what one dedicated server did in a block.
type activity struct {
	description         // its last
	firstSeen, lastSeen int64
	knownBefore         uint8 // see entry
	figures             day
	games               []game // those found to have ended
}

// unstoredBlocks adds up the samples that come after the cursor. The last block may be incomplete.
func (h *History) unstoredBlocks(ctx context.Context, c cursor, before int64) ([]*block, error) {
	choices, err := h.choices(ctx)
	if err != nil {
		return nil, err
	}
	sum := adder{cursor: c, choices: choices, playing: map[servers.Ref]*game{}}
	for _, g := range c.Playing {
		if choices[g.Server.Publisher].records(g.Start) {
			sum.playing[g.Server.ref()] = &g
		}
	}
	for it, err := range store.Each(ctx, h.store, store.Query{Kind: store.HistorySample, After: blockPrefix(c.Through)}) {
		if err != nil {
			return nil, err
		}
		s, err := decode[sample](h, it)
		if err != nil {
			return nil, err
		}
		if s.Time >= before {
			break
		}
		if s.Time != 0 {
			sum.add(s)
		}
	}
	sum.finishBlock()
	return sum.blocks, nil
}

// adder turns samples into blocks.
type adder struct {
	cursor  cursor
	choices choices
	log     replay
	playing map[servers.Ref]*game
	block   *block // the one being added up
	blocks  []*block
}

func (a *adder) finishBlock() {
	if a.block == nil {
		return
	}
	a.cursor.Playing = nil
	for _, g := range slices.SortedFunc(maps.Values(a.playing), func(x, y *game) int {
		return cmp.Or(cmp.Compare(x.Server.Publisher, y.Server.Publisher), cmp.Compare(x.Server.ID, y.Server.ID))
	}) {
		a.cursor.Playing = append(a.cursor.Playing, *g)
	}
	a.block.after = a.cursor
	a.blocks = append(a.blocks, a.block)
	a.block = nil
}

func (a *adder) add(s sample) {
	if !a.log.apply(s) || !s.Counts {
		return
	}
	minute := startOf(aMinute, s.Time)
	if minute >= a.cursor.Through {
		a.finishBlock()
		a.cursor.Through = startOf(aBlock, minute) + aBlock
		a.block = &block{totals: day{Start: startOf(aDay, minute)}, servers: map[servers.Ref]*activity{}}
	}
	a.cursor.Listed = s.Listed
	for _, g := range a.playing {
		if minute-g.End > maxGameGap {
			g.Interrupted = true
			a.endGame(g)
		}
	}

	totals := a.block.totals.hourAt(minute)
	var players uint32
	count := func(where setting, games, playing uint32) {
		totals.ServerMinutes += games
		players += playing
		a.block.totals.addPlay(where, playing)
	}
	for _, u := range s.Unnamed {
		count(u.Setting, u.Games, u.Players)
	}
	for slot, state := range s.States {
		d := &a.log.slots[slot]
		if state == absent || !a.choices[d.Publisher].records(s.Time) {
			continue
		}
		count(d.Setting, 1, uint32(s.Players[slot]))
		a.addServer(d, minute, s.Players[slot])
		if state == inProgress && s.Players[slot] > 0 {
			a.addToGame(d, minute, s.Players[slot])
		}
	}
	for _, g := range a.playing {
		if g.End <= minute {
			a.endGame(g)
		}
	}
	totals.Known++
	totals.PlayerMinutes += players
	if players > totals.Peak {
		totals.Peak = players
		for ref, server := range a.block.servers {
			server.figures.hourAt(minute).AtPeak = 0
			if server.lastSeen == minute {
				server.figures.hourAt(minute).AtPeak = s.Players[a.log.slotOf[ref]]
			}
		}
	}
}

func (a *adder) activityOf(d *description, seen int64) *activity {
	server := a.block.servers[d.ref()]
	if server == nil {
		server = &activity{description: *d, firstSeen: seen, lastSeen: seen, figures: day{Start: a.block.totals.Start}}
		a.block.servers[d.ref()] = server
	}
	return server
}

func (a *adder) addServer(d *description, minute int64, players uint8) {
	server := a.activityOf(d, minute)
	if server.firstSeen == minute {
		server.knownBefore = a.block.totals.hourAt(minute).Known
	}
	server.description, server.lastSeen = *d, minute
	figures := server.figures.hourAt(minute)
	figures.ServerMinutes++
	figures.PlayerMinutes += uint32(players)
	figures.Peak = max(figures.Peak, uint32(players))
	server.figures.addPlay(d.Setting, uint32(players))
}

func (a *adder) addToGame(d *description, minute int64, players uint8) {
	g := a.playing[d.ref()]
	if g != nil && !g.matches(d) {
		a.endGame(g)
		g = nil
	}
	if g == nil {
		g = &game{Server: *d, Start: minute}
		a.playing[d.ref()] = g
	}
	g.End = minute + aMinute
	g.Minutes++
	g.PlayerMinutes += uint32(players)
	g.Peak = max(g.Peak, players)
}

func (a *adder) endGame(g *game) {
	server := a.activityOf(&g.Server, g.End-aMinute)
	server.games = append(server.games, *g)
	delete(a.playing, g.Server.ref())
}
