package discord

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// maxTextLength bounds what Quote and Escape show, in characters.
const maxTextLength = 500

// discordLink finds Discord's own links, which its client turns into previews wherever they appear.
var discordLink = regexp.MustCompile(`(?i)discord(?:app)?\.(?:gg|com|gift|new|me|io)`)

// oneLine returns text as one line, cut to limit characters, that holds nothing invisible and none of Discord's own links.
func oneLine(text string, limit int) string {
	visible := []rune(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, strings.Join(strings.Fields(text), " ")))
	if len(visible) > limit {
		visible = append(visible[:limit-1], '…')
	}
	return discordLink.ReplaceAllStringFunc(strings.TrimSpace(string(visible)), func(host string) string {
		return strings.Replace(host, ".", "(.)", 1)
	})
}

// Quote shows a user's text as a code span, in which nothing is formatting, a link or a mention.
func Quote(text string) string { return QuoteUpTo(text, maxTextLength) }

// QuoteUpTo is Quote for a text that may have up to limit characters.
func QuoteUpTo(text string, limit int) string {
	return "`" + cmp.Or(strings.ReplaceAll(oneLine(text, limit), "`", "'"), " ") + "`"
}

// markup finds what may begin formatting, a mention, an emoji or a link in the middle of a line.
var markup = regexp.MustCompile("[\\\\*_~|`<>\\[\\]#@]|:\\B/|:\\b")

// Escape escapes the markup in one of the master's sentences, which may hold a user's text. The result
// must not begin a line, where a dash or a number would begin a list.
func Escape(text string) string { return markup.ReplaceAllString(oneLine(text, maxTextLength), `\$0`) }

// Ago shows a Unix time as each reader's client phrases it, such as "3 days ago".
func Ago(unix int64) string { return fmt.Sprintf("<t:%d:R>", unix) }

// Because returns the end of a sentence that gives a reason, if there is one.
func Because(reason string) string {
	if reason == "" {
		return "."
	}
	return ": " + Quote(reason)
}

// domainEnd finds the dot before what may be the end of a domain name.
var domainEnd = regexp.MustCompile(`\b\.(\pL{2})`)

// QuoteName is Quote for a name in a message that has many operators' names. It also breaks up domain names:
// Discord refuses a whole message for one link that it thinks harmful, and doesn't tell us if that was a command's answer.
func QuoteName(name string) string { return domainEnd.ReplaceAllString(Quote(name), "(.)$1") }
