package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/opence-serverless/master/shared/audit"
)

// printable keeps other people's text from moving the cursor or forging a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsPrint(r):
			return r
		case unicode.IsSpace(r):
			return ' '
		}
		return '?'
	}, text)
}

func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = printable(lines[i])
	}
	return strings.Join(lines, "\n")
}

// output is where a command prints.
type output struct{ stdout, stderr io.Writer }

// printf prints one line of output.
func (out *output) printf(format string, args ...any) {
	fmt.Fprintln(out.stdout, printable(fmt.Sprintf(format, args...)))
}

func (out *output) warnf(format string, args ...any) {
	fmt.Fprintln(out.stderr, "warning:", printable(fmt.Sprintf(format, args...)))
}

// printOutcome prints what a decision did, or returns its error.
func (out *output) printOutcome(outcome audit.Outcome, err error) error {
	if err != nil {
		return err
	}
	out.printf("%s", outcome.Summary)
	if outcome.Warning != "" {
		out.warnf("%s", outcome.Warning)
	}
	return nil
}

func printJSON[T any](out *output, value T) error {
	return newJSONEncoder(out.stdout, "").Encode(value)
}

// newJSONEncoder returns an encoder that begins each line but the first with a margin.
func newJSONEncoder(w io.Writer, margin string) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetIndent(margin, "  ")
	encoder.SetEscapeHTML(false)
	return encoder
}

// formatTime formats a Unix time, in UTC.
func formatTime(unix int64) string {
	if unix == 0 {
		return "-"
	}
	return time.Unix(unix, 0).UTC().Format("2006-01-02 15:04:05Z")
}

func yesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// examples formats the examples in a command's help.
func examples(lines ...string) string {
	return "Examples:\n\n  " + strings.Join(lines, "\n  ")
}
