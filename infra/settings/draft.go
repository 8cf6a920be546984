package settings

import (
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"
)

// Draft is the text of a settings file that a program is editing. Its comments are kept.
type Draft string

var anyHeader = regexp.MustCompile(`(?m)^[ \t]*\[`)

// With returns the draft with a field set. Parse the result: a file that spells its
// table in an unusual way, such as stack.name = "eu", may not take the field.
func (d Draft) With(table, key, value string) Draft {
	encoded, _ := toml.Marshal(map[string]string{key: value}) // a string always encodes
	text, line, newline := string(d), strings.TrimSpace(string(encoded)), "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}
	header := regexp.MustCompile(`(?im)^\x{feff}?[ \t]*\[[ \t]*` + table + `[ \t]*\][^\r\n]*`).FindStringIndex(text)
	if header == nil {
		return Draft(text + newline + "[" + table + "]" + newline + line + newline)
	}
	before, fields, after := text[:header[1]], text[header[1]:], ""
	if next := anyHeader.FindStringIndex(fields); next != nil {
		fields, after = fields[:next[0]], fields[next[0]:]
	}
	// The field's own line if it has one, or else the comment that shows its default.
	for _, start := range []string{`[ \t]*`, `#`} {
		if at := regexp.MustCompile(`(?im)^` + start + key + `[ \t]*=[^\r\n]*`).FindStringIndex(fields); at != nil {
			return Draft(before + fields[:at[0]] + line + fields[at[1]:] + after)
		}
	}
	return Draft(before + newline + line + fields + after)
}
