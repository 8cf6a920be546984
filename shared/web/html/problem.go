package html

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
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
