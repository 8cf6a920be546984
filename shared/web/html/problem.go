package html

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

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
	refusal, refused := errors.AsType[*protocol.Error](err)
	// The pattern and not the URL, which may hold a sign-in link.
	log := mux.m.Log.With("route", r.Pattern)
	if mux.m.Settings.LogAddresses {
		log = log.With("address", api.CallerOf(r).Address)
	}
	if refused {
		log.Debug("a page was refused", "code", refusal.Code)
	} else {
		log.Error("a request failed", "error", err)
		refusal = protocol.Refuse(protocol.CodeInternal, "the fault is on our side: try again in a moment")
	}
	if refusal.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.FormatInt(refusal.RetryAfter, 10))
	}
	mux.explain(w, refusal.Code.Status(), Sentence(refusal))
}

// Sentence returns a refusal's message with a capital and a full stop. A
// field's name or an id keeps its case.
func Sentence(refusal *protocol.Error) string {
	text := refusal.Message
	word, _, _ := strings.Cut(text, " ")
	if first, size := utf8.DecodeRuneInString(text); size > 0 && refusal.Field == "" && !strings.ContainsAny(word, "_:0123456789") {
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

func (mux *Mux) explain(w http.ResponseWriter, status int, message string) {
	title := cmp.Or(problemTitles[status], http.StatusText(status))
	if err := mux.problem.Render(w, Page{Title: title, Status: status}, problem{status, title, message}); err != nil {
		mux.m.Log.Error("the error page failed", "error", err)
		http.Error(w, message, status)
	}
}
