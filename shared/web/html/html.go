// Package html is what the HTML routes share: the layout, the stylesheet, the
// security headers, and the one place where an error becomes a page.
//
// A function makes a Mux, parses its own embedded templates into Views, and
// renders them from its handlers:
//
//	mux := html.NewMux(m.Web)
//	view := html.Parse[card](mux, templates, "templates/card.html")
//	mux.Handle("GET /cards/{id}", func(w http.ResponseWriter, r *http.Request) error {
//		return view.Render(w, html.Page{Title: "A card"}, card{ID: r.PathValue("id")})
//	})
//
// A view's files define the template "content", which writes its own <h1>.
// They may also define "head", to link more static files.
// The policy forbids inline scripts and styles.
//
// # Functions in templates
//
//	{{url "/cards/" .ID}}   a link within the master, under its base path
//	{{ago .Unix}}           <time>: "5 min ago", "in 2 h", or for 0, "never"
//	{{date .Unix}}          <time>: "2026-10-19 18:53 UTC"
//	{{span .Duration}}      "7 days", "90 seconds"
//	{{number 1234}}         "1,234"
//	{{count 2 "server"}}    "2 servers"
//	{{template "copy" .}}   a text in a box, with a button that copies it
//
// # Classes
//
//	heading      a row of an <h1> or <h2> (or a <div> of one and a lead), and actions
//	lead         the paragraph under a heading
//	prose        running text, at a readable width
//	narrow       a slim centred column, for signing in or confirming
//	grid         cards side by side, as many as fit
//	actions      a wrapping row of buttons, links, badges or one-button forms
//	card         a box; with warn or danger, a coloured edge
//	stats        <dl> of <div><dt>label<dd>figure</div>
//	facts        <dl> of <dt><dd> pairs, in two columns
//	steps        <ol> with large numbers
//	rows         <table>; on a phone each row is a card, and each cell shows its
//	             data-label. Cells take num (right-aligned) and nowrap
//	empty        what stands in for a table with no rows
//	field        <label> around a <span>, a control, and maybe a <small> hint
//	check        <label> around a checkbox and its text
//	fields       a wrapping row of fields and buttons; grow widens one field
//	button       <a> that looks like <button>; both take primary, danger and small
//	badge        a short status; takes ok, warn, danger and info
//	notice       a message; takes ok, warn and danger
//	pagination   <nav> of the links to the previous and next pages
//	code-display a short code in large type, to compare by eye
//	muted, small, mono, nowrap, visually-hidden
//
// Secondary navigation comes from Page.Tabs. Forms, <details>, <code>, <pre>
// and <progress> need no class.
package html

import (
	"cmp"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

// Mux routes one function's pages. It makes none of http.ServeMux's redirects:
// behind CloudFront or under a base path, they would name the wrong place.
type Mux struct {
	env      *api.Env
	base     string
	routes   *http.ServeMux
	patterns []string
	funcs    template.FuncMap
	problem  *View[problem]
}

// NewMux returns a mux with no routes.
func NewMux(env *api.Env) *Mux {
	mux := &Mux{env: env, base: env.Settings.BasePath(), routes: http.NewServeMux()}
	mux.funcs = mux.builtins()
	mux.problem = Parse[problem](mux, templates, "templates/problem.html")
	return mux
}

// Handle adds a route. The pattern is http.ServeMux's, without the base path.
func (mux *Mux) Handle(pattern string, handler api.Handler) {
	mux.patterns = append(mux.patterns, pattern)
	mux.routes.Handle(pattern, route{mux, handler})
}

// Patterns returns every route's pattern, so that a test can walk them.
func (mux *Mux) Patterns() []string { return slices.Clone(mux.patterns) }

// URL returns the link to a path of the master.
func (mux *Mux) URL(path string) string { return mux.base + path }

// Redirect answers 303 with a path of the master.
func (mux *Mux) Redirect(w http.ResponseWriter, path string) {
	w.Header().Set("Location", mux.URL(path))
	w.WriteHeader(http.StatusSeeOther)
}

var commonHeaders = http.Header{
	"Content-Security-Policy": {
		"default-src 'self'; base-uri 'none'; object-src 'none'; frame-ancestors 'none'; form-action 'self'",
	},
	"X-Content-Type-Options": {"nosniff"},
	// Not no-referrer, under which a browser sends our own forms with "Origin: null".
	"Referrer-Policy": {"same-origin"},
	"Cache-Control":   {"no-store"},
}

func (mux *Mux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r, cancel := api.Detach(r)
	defer cancel()

	maps.Copy(w.Header(), commonHeaders)
	if mux.serves(r, r.Method) {
		mux.routes.ServeHTTP(w, r)
	} else {
		mux.noRoute(w, r)
	}
	// Here, because a Lambda function is frozen once it has answered.
	mux.env.Metrics.FlushIfDue(r.Context())
}

// AllowFraming lets any site put the answer in a frame. Such a page may submit no form.
func AllowFraming(w http.ResponseWriter) {
	w.Header().Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; object-src 'none'; form-action 'none'")
}

// serves reports whether a route, and not one of ServeMux's own answers, takes r's path.
func (mux *Mux) serves(r *http.Request, method string) bool {
	handler, _ := mux.routes.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL})
	_, ours := handler.(route)
	return ours
}

// withoutSlash returns the page that r would ask for, but for a slash at the end of its path.
func (mux *Mux) withoutSlash(r *http.Request) (target string, found bool) {
	page := &url.URL{Path: strings.TrimSuffix(r.URL.Path, "/"), RawQuery: r.URL.RawQuery}
	found = api.IsGet(r) && strings.HasSuffix(r.URL.EscapedPath(), "/") &&
		mux.serves(&http.Request{Host: r.Host, URL: page}, r.Method)
	return page.RequestURI(), found
}

func (mux *Mux) noRoute(w http.ResponseWriter, r *http.Request) {
	if target, found := mux.withoutSlash(r); found {
		mux.Redirect(w, target)
		return
	}
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost}
	allowed := slices.DeleteFunc(methods, func(method string) bool { return !mux.serves(r, method) })
	if len(allowed) == 0 {
		mux.Fail(w, r, ErrNotFound)
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	mux.renderProblem(w, http.StatusMethodNotAllowed, "This address takes only "+strings.Join(allowed, " and ")+" requests.")
}

type route struct {
	mux     *Mux
	handler api.Handler
}

func (rt route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := rt.handler.Run(w, r); err != nil {
		rt.mux.Fail(w, r, err)
	}
}

// ErrNotFound is the refusal of a path that has no page.
var ErrNotFound = protocol.Refuse(protocol.CodeNotFound, "there is no page at this address")

type problem struct {
	Status         int
	Title, Message string
}

var problemTitles = map[int]string{
	http.StatusBadRequest:            "That didn't work",
	http.StatusUnauthorized:          "Not allowed",
	http.StatusForbidden:             "Not allowed",
	http.StatusNotFound:              "Nothing here",
	http.StatusConflict:              "Something has changed",
	http.StatusRequestEntityTooLarge: "Too much at once",
	http.StatusTooManyRequests:       "Slow down a little",
	http.StatusInternalServerError:   "The master failed",
	http.StatusServiceUnavailable:    "Not available",
}

// Fail answers with an error's page. Only a protocol.Error's message is shown: any other is logged.
func (mux *Mux) Fail(w http.ResponseWriter, r *http.Request, err error) {
	refusal, refused := mux.env.Refusal(r, err, "the fault is on our side: try again in a moment")
	if refused {
		mux.env.RequestLog(r).Debug("a page was refused", "code", refusal.Code)
	}
	if refusal.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatInt(refusal.RetryAfter, 10))
	}
	mux.renderProblem(w, refusal.Code.Status(), Sentence(refusal))
}

// Sentence returns a refusal's message with a capital and a full stop. A
// field's name or an id keeps its case.
func Sentence(refusal *protocol.Error) string {
	text := refusal.Message
	firstWord, _, _ := strings.Cut(text, " ")
	first, size := utf8.DecodeRuneInString(text)
	if size > 0 && refusal.Field == "" && !strings.ContainsAny(firstWord, "_:0123456789") {
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

func (mux *Mux) renderProblem(w http.ResponseWriter, status int, message string) {
	title := cmp.Or(problemTitles[status], http.StatusText(status))
	content := problem{Status: status, Title: title, Message: message}
	if err := mux.problem.Render(w, Page{Title: title, Status: status}, content); err != nil {
		mux.env.Log.Error("the error page failed", "error", err)
		http.Error(w, message, status)
	}
}
