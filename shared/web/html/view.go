package html

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

//go:embed templates
var templates embed.FS

const htmlType = "text/html; charset=utf-8"

// Page is what the layout needs to know of a page.
type Page struct {
	Title       string
	Description string // for search engines and link previews; a page without one is not indexed
	Unindexed   bool   // it has a preview, but search engines must not keep it
	Status      int    // 0 is 200
	Section     string // the path of the header's link that the page belongs under
	Tabs        []Tab  // secondary navigation
}

// Tab is one link of the secondary navigation.
type Tab struct {
	Label   string
	Path    string // without the base path
	Current bool
}

// View is a template that shows a T inside the layout.
type View[T any] struct {
	mux      *Mux
	template func() *template.Template
}

// layoutData is what the layout is executed with.
type layoutData[T any] struct {
	Page
	Master, Operator, Version  string
	KeepsHistory, LinksPlayers bool
	Content                    T
}

// Funcs adds functions for the views that are parsed from now on.
func (mux *Mux) Funcs(funcs template.FuncMap) { maps.Copy(mux.funcs, funcs) }

// Parse returns the view whose "content" the named files define. They are parsed when the view is first
// shown, since a process shows few of its views. They are embedded, so that panics if they don't parse.
func Parse[T any](mux *Mux, files fs.FS, patterns ...string) *View[T] {
	funcs := maps.Clone(mux.funcs)
	return &View[T]{mux, sync.OnceValue(func() *template.Template {
		layout := template.Must(template.New("layout.html").Funcs(funcs).ParseFS(templates, "templates/layout.html"))
		return template.Must(layout.ParseFS(files, patterns...))
	})}
}

// Render answers with a page that no cache may keep. It is not compressed,
// since its length would then help to guess any secret in it.
func (v *View[T]) Render(w http.ResponseWriter, page Page, content T) error {
	html, err := v.execute(page, content)
	if err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	api.Write(w, cmp.Or(page.Status, http.StatusOK), htmlType, html)
	return nil
}

// Public returns a page that is the same for everyone, to be served many times.
func (v *View[T]) Public(page Page, content T) (*api.Body, error) {
	html, err := v.execute(page, content)
	return api.NewBody(htmlType, html), err
}

// Fragment returns the view's content without the layout, to be kept and put into other pages.
func (v *View[T]) Fragment(content T) (*api.Body, error) {
	var html bytes.Buffer
	err := v.template().ExecuteTemplate(&html, "content", content)
	return api.NewBody(htmlType, html.Bytes()), err
}

func (v *View[T]) execute(page Page, content T) ([]byte, error) {
	var html bytes.Buffer
	settings := v.mux.env.Settings
	err := v.template().ExecuteTemplate(&html, "layout", layoutData[T]{
		Page: page, Master: settings.Name, Operator: settings.Operator, Version: v.mux.env.Version,
		KeepsHistory: settings.History, LinksPlayers: settings.Discord.ClientID != "", Content: content,
	})
	return html.Bytes(), err
}

func (mux *Mux) builtins() template.FuncMap {
	return template.FuncMap{
		"url":    mux.link,
		"static": mux.staticURL,
		"ago":    func(unix int64) template.HTML { return timeElement(unix, relative(mux.env.Now().Unix()-unix)) },
		"date":   func(unix int64) template.HTML { return timeElement(unix, protocol.FormatTime(unix)) },
		"span":   Span,
		"number": number,
		"count":  Count,
	}
}

// link joins a path to an id of any type, escaped so that it stays within its segment.
func (mux *Mux) link(path string, id ...any) string {
	return mux.URL(path) + url.PathEscape(fmt.Sprint(id...))
}

// timeElement is safe to mark as HTML because its callers make text from numbers alone.
func timeElement(unix int64, text string) template.HTML {
	if unix == 0 {
		return "never"
	}
	exact := time.Unix(unix, 0).UTC().Format(time.RFC3339)
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, exact, protocol.FormatTime(unix), text))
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
