package gamesim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/protocol"
)

var (
	names = []string{
		"Blood Gulch 24/7", "Snipers' Rest", "Friday Night CTF", "The Library", "Warthog Derby", "Pillar of Autumn",
		"No Shields", "Rookies Welcome", "Hang 'Em High", "Clan Practice", "King of the Ring", "Late Shift",
	}
	mapNames = []string{
		"bloodgulch", "sidewinder", "hangemhigh", "beavercreek", "damnation", "prisoner", "chillout", "ratrace",
	}
	gametypes = []string{"CTF", "Slayer", "Oddball", "King of the Hill", "Race"}
	regions   = []string{"eu", "na-east", "na-west", "oce", "sa"}
)

// Vary gives the game the nth of many combinations of name, map, region and players.
func (g *Game) Vary(n int) {
	g.Region = regions[n%len(regions)]
	g.Change(func(l *protocol.Listing) {
		l.Name = names[n%len(names)]
		if n >= len(names) {
			l.Name += fmt.Sprintf(" %d", 1+n/len(names))
		}
		l.Map, l.Gametype, l.Engine = mapNames[n%len(mapNames)], gametypes[n%len(gametypes)], uint8(1+n%len(gametypes))
		l.Players = uint8(n * 7 % (int(l.MaxPlayers) + 1))
		if n%6 == 3 {
			l.Kind = uint8(1 + n/6%3)
		}
		if n%10 == 9 {
			l.Flags |= protocol.FlagPassword
		}
		if l.Players > 1 {
			l.Flags |= protocol.FlagInProgress
		}
	})
}

// Play publishes until ctx ends, with players coming and going, and then sends
// a tombstone. It reports each change of outcome once, as the game's log does.
func (g *Game) Play(ctx context.Context, report func(outcome string)) {
	var last string
	for ctx.Err() == nil {
		answer, err := g.Publish(ctx)
		if outcome := describe(answer, err); outcome != last && ctx.Err() == nil {
			report(outcome)
			last = outcome
		}
		wait := protocol.PublishInterval * time.Second
		switch refusal, _ := errors.AsType[*protocol.Error](err); protocol.CodeOf(err) {
		case protocol.CodeKeyRevoked, protocol.CodePublisherRevoked:
			return
		case protocol.CodeUnknownKey:
			wait = time.Minute
		case protocol.CodeRateLimited:
			wait = cmp.Or(time.Duration(refusal.RetryAfter)*time.Second, wait)
		case "":
			if rand.N(2) == 0 { // a player comes or goes, which is published early
				wait = wait/3 + rand.N(wait/2)
				g.Change(func(l *protocol.Listing) {
					l.Players = uint8(min(max(int(l.Players)+2*rand.N(2)-1, 0), int(l.MaxPlayers)))
				})
			}
		default:
		}
		sleep.For(ctx, wait)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_, _ = g.Close(ctx) // the game never retries a tombstone
}

func describe(answer protocol.PublishAnswer, err error) string {
	switch {
	case err != nil:
		return "not published: " + err.Error()
	case answer.Listed:
		return "listed"
	case answer.Hidden:
		return "not listed: hidden: " + answer.Reason
	case answer.Reason != "":
		return "not listed: " + answer.Reason
	default:
		return "published, probe " + string(answer.Probe)
	}
}
