package namerules

import (
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// MaxListBytes bounds a word list.
const MaxListBytes = 1 << 20

// List is a word list, as read.
type List struct {
	Words []string
	// Skipped are the entries that can't be rules. Published lists have some, such as emoji, which no server can show.
	Skipped []string
}

// ParseList reads a word list. Its entries are separated by line ends, commas,
// semicolons or tabs. A line that begins with # is a comment.
func ParseList(text string) (list List, err error) {
	if len(text) > MaxListBytes {
		return list, protocol.BadField("the word list", "is over %d MB", MaxListBytes>>20)
	}
	if strings.ContainsRune(text, 0) {
		return list, protocol.BadField("the word list", "is not text: save it as plain text, in UTF-8")
	}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for entry := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' || r == ';' || r == '\t' }) {
			entry = strings.Trim(strings.TrimSpace(entry), `"`) // as a spreadsheet quotes it
			if words, err := CleanWords(entry); err == nil {
				list.Words = append(list.Words, words)
			} else if strings.TrimSpace(entry) != "" {
				list.Skipped = append(list.Skipped, entry)
			}
		}
	}
	if len(list.Words) == 0 {
		return list, protocol.BadField("the word list", "has no entry that can be a rule: each needs %s", whatWordsNeed)
	}
	return list, nil
}

var whatWordsNeed = fmt.Sprintf("%d to %d characters of ASCII, which is all that the game shows", minWords, MaxWords)

// Rules returns a rule for each entry of the list, which is otherwise like the given one.
func (l List) Rules(like Rule) []Rule {
	rules := make([]Rule, len(l.Words))
	for i, words := range l.Words {
		rules[i], rules[i].Words = like, words
	}
	return rules
}

// Warning names the entries that were skipped, if any were.
func (l List) Warning() string {
	if len(l.Skipped) == 0 {
		return ""
	}
	const named = 5
	var quoted []string
	for _, entry := range l.Skipped[:min(named, len(l.Skipped))] {
		quoted = append(quoted, fmt.Sprintf("%.40q", entry))
	}
	if len(l.Skipped) > named {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(l.Skipped)-named))
	}
	return fmt.Sprintf("skipped %s: a rule needs %s", strings.Join(quoted, ", "), whatWordsNeed)
}
