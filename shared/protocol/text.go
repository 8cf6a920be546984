package protocol

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"
)

// Sanitize cleans text as the game does, and cuts it to limit bytes: a zero
// ends it, and any other byte outside printable ASCII becomes '?'.
func Sanitize(text string, limit int) string {
	text, _, _ = strings.Cut(text, "\x00")
	text = text[:min(len(text), limit)]
	if Printable(text) {
		return text
	}
	clean := []byte(text)
	for i, c := range clean {
		if c < ' ' || c > '~' {
			clean[i] = '?'
		}
	}
	return string(clean)
}

// Printable reports whether text is all printable ASCII.
func Printable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

const (
	digits       = "0123456789"
	hexDigits    = digits + "abcdef"
	alphanumeric = digits + "abcdefghijklmnopqrstuvwxyz"
)

// madeOf reports whether text is from shortest to longest characters of alphabet.
func madeOf(text, alphabet string, shortest, longest int) bool {
	return len(text) >= shortest && len(text) <= longest && strings.Trim(text, alphabet) == ""
}

// decodeHex fills dst from exactly enough lowercase hexadecimal digits.
func decodeHex(dst []byte, text string) bool {
	if !madeOf(text, hexDigits, 2*len(dst), 2*len(dst)) {
		return false
	}
	_, err := hex.Decode(dst, []byte(text))
	return err == nil
}

// parseTime reads Unix seconds in the one spelling that may be signed.
func parseTime(text string) (int64, bool) {
	t, err := strconv.ParseInt(text, 10, 64)
	return t, err == nil && t >= 0 && strconv.FormatInt(t, 10) == text
}

// TimeLayout is how a message or a page writes a time.
const TimeLayout = "2006-01-02 15:04 UTC"

// FormatTime writes a Unix time for people to read.
func FormatTime(unix int64) string { return time.Unix(unix, 0).UTC().Format(TimeLayout) }

// Within reports whether the time t is at most skew seconds from now.
func Within(t, now, skew int64) bool {
	return t >= now-skew && t <= now+skew
}

var regionSeparators = strings.NewReplacer(" ", "-", "_", "-")

// ParseRegion reads a region as operators type it: "US East" is "us-east".
// The empty region is valid.
func ParseRegion(text string) (string, bool) {
	region := regionSeparators.Replace(strings.ToLower(strings.TrimSpace(text)))
	return region, madeOf(region, alphanumeric+"-", 0, 16)
}
