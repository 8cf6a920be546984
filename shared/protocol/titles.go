package protocol

import (
	"cmp"
	"strings"
	"unicode"
)

// ServerTitle is a server's name, or what people are shown for one that has none.
func ServerTitle(name string) string { return cmp.Or(strings.TrimSpace(name), "Unnamed game") }

// MapTitle returns what players call a stock map, which a listing names by its file. Any other name is unchanged.
func MapTitle(file string) string { return cmp.Or(mapTitles[strings.ToLower(file)], file) }

// IsStockMap reports whether a map comes with the game.
func IsStockMap(file string) bool { return mapTitles[strings.ToLower(file)] != "" }

var mapTitles = map[string]string{
	"beavercreek": "Battle Creek", "bloodgulch": "Blood Gulch", "boardingaction": "Boarding Action", "carousel": "Derelict",
	"chillout": "Chill Out", "damnation": "Damnation", "dangercanyon": "Danger Canyon", "deathisland": "Death Island",
	"gephyrophobia": "Gephyrophobia", "hangemhigh": "Hang 'Em High", "icefields": "Ice Fields", "infinity": "Infinity",
	"longest": "Longest", "prisoner": "Prisoner", "putput": "Chiron TL-34", "ratrace": "Rat Race",
	"sidewinder": "Sidewinder", "timberland": "Timberland", "wizard": "Wizard",

	"a10": "The Pillar of Autumn", "a30": "Halo", "a50": "The Truth and Reconciliation", "b30": "The Silent Cartographer",
	"b40": "Assault on the Control Room", "c10": "343 Guilty Spark", "c20": "The Library", "c40": "Two Betrayals",
	"d20": "Keyes", "d40": "The Maw",
}

// Engine is what a game plays, whatever its host calls it.
type Engine struct {
	Name  string // in URLs and statistics
	Title string // as players say it
}

// Engines are in the order of a listing's engine byte.
var Engines = []Engine{
	{"coop", "Co-op"}, {"ctf", "Capture the Flag"}, {"slayer", "Slayer"},
	{"oddball", "Oddball"}, {"king", "King of the Hill"}, {"race", "Race"},
}

// EngineOf returns the zero Engine for one that is newer than this code.
func EngineOf(engine uint8) Engine {
	if int(engine) < len(Engines) {
		return Engines[engine]
	}
	return Engine{}
}

// GametypeTitle is the host's name for the game type, and what is played if that name doesn't say: "Team Pro (CTF)".
func GametypeTitle(variant, gametype string, engine uint8) string {
	name, played := cmp.Or(variant, gametype), EngineOf(engine)
	if name == "" || played.Title == "" {
		return cmp.Or(name, played.Title)
	}
	words := func(text string) string {
		between := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
		return " " + strings.Join(strings.FieldsFunc(strings.ToLower(text), between), " ") + " "
	}
	if said := words(name); strings.Contains(said, words(played.Name)) || strings.Contains(said, words(played.Title)) {
		return name
	}
	if played.Name == "ctf" {
		return name + " (CTF)"
	}
	return name + " (" + played.Title + ")"
}
