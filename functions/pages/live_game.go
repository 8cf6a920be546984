package pages

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
)

// liveGame is a listed server as the pages show it. It has no address, so that no template can show one.
type liveGame struct {
	ID                  protocol.ServerID
	Publisher           protocol.PublisherInfo
	Name, Map, Region   string
	Type, Mode          string
	Players, MaxPlayers int
	NetworkVersion      uint16

	Password, Dedicated, Open, InProgress, Reachable bool

	Doubt servers.Doubt // why its numbers can't be true, if they can't

	listing    []byte
	searchText string // what a search looks in, in lower case
}

func newLiveGame(e *protocol.Entry) liveGame {
	g := liveGame{
		ID: e.ID, Publisher: e.Publisher, Name: protocol.ServerTitle(e.Name),
		Map: protocol.MapTitle(e.Map), Region: e.Region,
		Type: protocol.GametypeTitle(e.Variant, e.Gametype, e.Engine), Mode: modeOf(e.Kind),
		Players: int(e.Players), MaxPlayers: int(e.MaxPlayers), NetworkVersion: e.NetworkVersion,
		Password: e.Password, Dedicated: e.Dedicated, Open: e.Open, InProgress: e.InProgress, Reachable: e.Reachable,
		listing: e.Listing,
	}
	g.searchText = strings.ToLower(strings.Join([]string{g.Name, g.Map, e.Map, g.Type, e.Gametype,
		protocol.EngineOf(e.Engine).Title, g.Mode, g.Region, g.Publisher.Name}, "\n"))
	return g
}

// Full reports whether the game has no place left.
func (g liveGame) Full() bool { return g.Players >= g.MaxPlayers }

// HasRoom reports whether the game takes another player.
func (g liveGame) HasRoom() bool { return g.Open && !g.Full() }

// State says in a word or two what someone who joins would find.
func (g liveGame) State() string {
	switch {
	case g.Full():
		return "Full"
	case !g.Open:
		return "Closed"
	case g.InProgress:
		return "In game"
	}
	return "Lobby"
}

// JoinLink returns the link that opens the game, or "". It is safe in a page, being a fixed prefix and hex digits.
func (g liveGame) JoinLink() (template.URL, error) {
	listing, err := protocol.ParseListing(g.listing)
	return template.URL(listing.JoinLink()), err
}

// engineNamed returns the zero Engine for an unknown name.
func engineNamed(name string) protocol.Engine {
	for _, engine := range protocol.Engines {
		if engine.Name == name {
			return engine
		}
	}
	return protocol.Engine{}
}

// modeOf names a listing's kind.
func modeOf(kind uint8) string {
	const hardcore = 0x80
	modes := []string{"", "SWAT", "Infection", "Gun Game"}
	var mode string
	if base := int(kind &^ hardcore); base < len(modes) {
		mode = modes[base]
	} else {
		mode = fmt.Sprintf("Mode %d", base)
	}
	if kind&hardcore != 0 {
		return strings.TrimSpace("Hardcore " + mode)
	}
	return mode
}

// typeOnMap names a game in a sentence or a title. A host may leave either part empty.
func typeOnMap(gameType, mapTitle string) string {
	return cmp.Or(gameType, "A game") + " on " + cmp.Or(mapTitle, "an unnamed map")
}
