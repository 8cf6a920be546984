package protocol

import (
	"cmp"
	"strings"
)

// MapTitle returns what players call a stock map, which a listing names by its file. Any other name is unchanged.
func MapTitle(file string) string { return cmp.Or(mapTitles[strings.ToLower(file)], file) }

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
