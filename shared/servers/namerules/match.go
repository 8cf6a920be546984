package namerules

import (
	"slices"
	"strings"
)

// lookAlikes holds the letters that a digit or a symbol may stand for.
var lookAlikes = [256]string{
	'0': "o", '1': "il", '2': "z", '3': "e", '4': "a", '5': "s", '6': "g", '7': "t", '8': "b", '9': "g",
	'@': "a", '$': "s", '!': "i", '|': "il", '+': "t",
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func inWord(c byte) bool { return isLetter(c) || isDigit(c) }

// lower returns a letter in lower case, and a digit as it is.
func lower(c byte) byte { return c | 0x20 }

// Fold returns the letters and digits of a rule's words, in lower case. Two rules
// that fold alike are the same rule. Word lists spell with symbols too, as in "to@d".
func Fold(words string) string {
	folded := make([]byte, 0, len(words))
	for i := range len(words) {
		c := words[i]
		switch {
		case inWord(c):
			folded = append(folded, lower(c))
		case c == '@' || c == '$', c == '!' && i > 0 && i+1 < len(words) && inWord(words[i-1]) && inWord(words[i+1]):
			folded = append(folded, lookAlikes[c][0])
		}
	}
	return string(folded)
}

// sameLetters gives each look-alike one letter. No two digits get the same, so "Owl 6" is not "Owl 9".
var sameLetters = strings.NewReplacer("0", "o", "1", "i", "l", "i", "3", "e", "4", "a", "5", "s", "7", "t", "8", "b")

// SameName reports whether two names differ only in case, spacing, punctuation and look-alike digits.
func SameName(a, b string) bool {
	foldedA := Fold(a)
	if foldedA == "" {
		return a != "" && a == b
	}
	return sameLetters.Replace(foldedA) == sameLetters.Replace(Fold(b))
}

// node is a place in the trie of the rules' folded words.
type node struct {
	chars    string // the character that leads to each of children
	children []*node
	rule     *Rule // the rule that ends here, if any
}

func (n *node) child(c byte) *node {
	if i := strings.IndexByte(n.chars, c); i >= 0 {
		return n.children[i]
	}
	return nil
}

func (n *node) insert(rule *Rule) {
	for _, c := range []byte(Fold(rule.Words)) {
		next := n.child(c)
		if next == nil {
			next = &node{}
			n.chars, n.children = n.chars+string(c), append(n.children, next)
		}
		n = next
	}
	n.rule = rule
}

// partial is a match under way: where it began in the text, and how far into the trie it has come.
type partial struct {
	start int
	at    *node
}

func addPartial(partials []partial, start int, at *node) []partial {
	if at == nil || slices.Contains(partials, partial{start, at}) {
		return partials
	}
	return append(partials, partial{start, at})
}

// find returns the first rule that text shows and that applies. It reads the text
// once, so the time that it takes does not depend on how many rules there are.
func (n *node) find(text string, applies func(*Rule) bool) *Rule {
	var buffers [2][16]partial
	partials, next := buffers[0][:0], buffers[1][:0]
	for i := range len(text) {
		c := text[i]
		if (inWord(c) || lookAlikes[c] != "") && beginsWord(text, i) {
			partials = append(partials, partial{i, n})
		}
		for _, p := range partials {
			if inWord(c) {
				next = addPartial(next, p.start, p.at.child(lower(c)))
			} else if p.at != n {
				next = addPartial(next, p.start, p.at) // spacing or punctuation
			}
			for _, letter := range []byte(lookAlikes[c]) {
				next = addPartial(next, p.start, p.at.child(letter))
			}
		}
		partials, next = next, partials[:0]
		for _, p := range partials {
			rule := p.at.rule
			if rule != nil && endsWord(text, i) && readsAs(text[p.start:i+1], rule) && applies(rule) {
				return rule
			}
		}
	}
	return nil
}

// beginsWord reports whether a word can begin at text[i]: after no letter or digit, or after a
// number that itself begins a word. The "s" of "Bob's" and the "t" of "don't" begin none.
func beginsWord(text string, i int) bool {
	before := i
	for isLetter(text[i]) && before > 0 && isDigit(text[before-1]) {
		before--
	}
	if before > 0 && inWord(text[before-1]) {
		return false
	}
	isContraction := i >= 2 && text[i-1] == '\'' && inWord(text[i-2]) && strings.IndexByte("stdm", lower(text[i])) >= 0 &&
		i+1 < len(text) && text[i+1] == ' '
	return !isContraction
}

// endsWord reports whether a word can end at text[i]: before no letter or digit, or before a number that ends a word.
func endsWord(text string, i int) bool {
	after := i + 1
	for isLetter(text[i]) && after < len(text) && isDigit(text[after]) {
		after++
	}
	return after == len(text) || !inWord(text[after])
}

// readsAs reports whether a person would read the matched text as the rule's words. Digits stand for letters
// only among letters: "7040" is a number, and so is the 7 of "7 oad", though not that of "7 0 a d".
func readsAs(matched string, rule *Rule) bool {
	hasLetter := func(text string) bool { return slices.ContainsFunc([]byte(text), isLetter) }
	isNumberBeside := func(piece, neighbour string) bool { return !hasLetter(piece) && len(neighbour) > 1 }
	pieces := strings.Fields(matched)
	last := len(pieces) - 1
	disguised := hasLetter(matched) &&
		(last == 0 || !isNumberBeside(pieces[0], pieces[1]) && !isNumberBeside(pieces[last], pieces[last-1]))
	return disguised || Fold(matched) == Fold(rule.Words)
}
