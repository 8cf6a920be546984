package pages

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers"
)

// game is a listed server as the pages show it. It has no address, so that no template can show one.
type game struct {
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

func newGame(e *protocol.Entry) game {
	g := game{
		ID: e.ID, Publisher: e.Publisher, Name: serverName(e.Name),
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
func (g game) Full() bool { return g.Players >= g.MaxPlayers }

// HasRoom reports whether the game takes another player.
func (g game) HasRoom() bool { return g.Open && !g.Full() }

// State says in a word or two what someone who joins would find.
func (g game) State() string {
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
func (g game) JoinLink() (template.URL, error) {
	listing, err := protocol.ParseListing(g.listing)
	return template.URL(listing.JoinLink()), err
}

func serverName(name string) string { return cmp.Or(strings.TrimSpace(name), "Unnamed game") }

// engines are the choices of game type.
var engines = func() (options []option) {
	for _, engine := range protocol.Engines {
		options = append(options, option{Value: engine.Name, Label: engine.Title})
	}
	return options
}()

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
