package html

import (
	"fmt"
	"html/template"
	"net/url"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

func (mux *Mux) builtins() template.FuncMap {
	return template.FuncMap{
		"url":    mux.link,
		"static": mux.staticURL,
		"ago":    func(unix int64) template.HTML { return timeElement(unix, relative(mux.env.Now().Unix()-unix)) },
		"date":   func(unix int64) template.HTML { return timeElement(unix, date(unix)) },
		"span":   Span,
		"number": number,
		"count":  Count,
	}
}

// link joins a path to an id of any type, escaped so that it stays within its segment.
func (mux *Mux) link(path string, id ...any) string {
	return mux.URL(path) + url.PathEscape(fmt.Sprint(id...))
}

func date(unix int64) string { return time.Unix(unix, 0).UTC().Format("2006-01-02 15:04 UTC") }

// timeElement is safe to mark as HTML because its callers make text from numbers alone.
func timeElement(unix int64, text string) template.HTML {
	if unix == 0 {
		return "never"
	}
	exact := time.Unix(unix, 0).UTC().Format(time.RFC3339)
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, exact, date(unix), text))
}

func relative(elapsed int64) string {
	const minute, hour, day = 60, 3600, 86400
	var text string
	switch seconds := max(elapsed, -elapsed); {
	case seconds == 0:
		return "just now"
	case seconds < 2*minute:
		text = fmt.Sprintf("%d s", seconds)
	case seconds < 2*hour:
		text = fmt.Sprintf("%d min", seconds/minute)
	case seconds < 2*day:
		text = fmt.Sprintf("%d h", seconds/hour)
	default:
		text = fmt.Sprintf("%d days", seconds/day)
	}
	if elapsed < 0 {
		return "in " + text
	}
	return text + " ago"
}

// Span returns a duration in the largest unit that states it exactly.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d > day && d%day == 0:
		return Count(int(d/day), "day")
	case d >= time.Hour && d%time.Hour == 0:
		return Count(int(d/time.Hour), "hour")
	case d >= time.Minute && d%time.Minute == 0:
		return Count(int(d/time.Minute), "minute")
	}
	return Count(int(d/time.Second), "second")
}

// Count returns a number with its noun, such as "1 server" or "1,200 servers".
func Count(n int, noun string) string { return number(n) + " " + english.PluralWord(n, noun, "") }

func number(n int) string { return humanize.Comma(int64(n)) }
