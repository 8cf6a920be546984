package admin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// action is what a form does. It is posted to its page's path, a slash and its name.
type action struct {
	name string
	run  actionFunc
	// unchanged is set if run could overwrite another admin's decision. It refuses a form whose page showed
	// something other than what is stored. It is the check of audit.WithCheck, so it may rely only on what run writes.
	unchanged func(*request) error
	// confirm is set if the action can't be undone, or has effects to show first: run is then called only
	// after the admin has confirmed. It should refuse what run would refuse.
	confirm func(*request) (confirmation, error)
}

type actionFunc func(*request) (audit.Outcome, error)

// actOn returns an action that calls run on what load returns, unless load refuses.
func actOn[T any](load func(*request) (T, error), run func(*request, T) (audit.Outcome, error)) actionFunc {
	return func(req *request) (audit.Outcome, error) {
		subject, err := load(req)
		if err != nil {
			return audit.Outcome{}, err
		}
		return run(req, subject)
	}
}

// confirmation is the text of the page that asks an admin to confirm an action.
type confirmation struct {
	Title       string
	Consequence string
	Items       []string // listed after the consequence
	Warning     string
	Button      string
	Reversible  bool
	HideFields  bool // the texts above say all that the form holds
}

// backToPage redirects a GET of an action's URL to the action's page. A refusal or a confirmation
// is shown at that URL, so a search, a paging link or a reload from there asks for it.
func backToPage(req *request) error {
	page := path.Dir(req.path) + "?" + req.raw.URL.Query().Encode()
	req.handler.mux.Redirect(req.w, strings.TrimSuffix(page, "?"))
	return nil
}

// result is how an action ended. A repeat of its form gets the same one.
type result struct {
	audit.Outcome
	Name string // of what it acted on, if the summary has only an id
	Path string // of the page to show next
}

// runAction runs a posted action. After a success the browser is sent back to the page,
// which shows the outcome; a refusal shows the page with what was typed.
func (h *handler) runAction(req *request, p page, a action) error {
	req.action, req.path = a.name, path.Dir(req.path)
	step := h.carryOut
	if a.confirm != nil && req.field(confirmedField) == "" {
		step = h.askFirst
	}
	err := step(req, a)
	refusal, refused := errors.AsType[*protocol.Error](err)
	if !refused {
		return err
	}
	req.refuse(refusal)
	// The form may no longer be on the page that it was typed into.
	req.notice.ShowInput = req.status != http.StatusBadRequest
	return p.show(req)
}

func (h *handler) askFirst(req *request, a action) error {
	if a.unchanged != nil {
		if err := a.unchanged(req); err != nil {
			return err
		}
	}
	c, err := a.confirm(req)
	if err != nil {
		return err
	}
	req.title, req.seen = c.Title, req.field(seenField)
	return render(req, h.confirmView, c)
}

// carryOut runs an action once, however often its form is sent.
func (h *handler) carryOut(req *request, a action) error {
	outer := req.ctx
	done, err := audit.Once(outer, h.store, req.receiptKey(), func(ctx context.Context) (result, error) {
		req.ctx = ctx
		if a.unchanged != nil {
			req.ctx = audit.WithCheck(ctx, func() error { return a.unchanged(req) })
		}
		outcome, err := a.run(req)
		return result{Outcome: outcome, Name: req.actedOn, Path: req.path}, err
	})
	req.ctx = outer
	if errors.Is(err, audit.ErrNoResult) {
		done, err = result{Path: req.path}, nil
		done.Summary = "this form has been carried out already: the audit trail shows what it did"
	}
	if err == nil {
		req.redirectWith(done)
	}
	return err
}

func (req *request) receiptKey() store.Key {
	return store.Receipt.Key(html.SubmissionID(req.raw.URL.Path, req.form))
}

// redirectWith sends the browser to the page that shows a result.
func (req *request) redirectWith(done result) {
	req.saveOutcome(done)
	if done.Path == sessions.LoginPath {
		req.setCookie(sessionCookie, "", 0)
	} else {
		done.Path += req.keptQuery()
	}
	req.handler.mux.Redirect(req.w, done.Path)
}

// fingerprint returns a short hash of state, which must hold no pointer.
func fingerprint[T any](state T) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", state))
	return fmt.Sprintf("%x", sum[:8])
}

// checkSeen refuses a form unless the present fingerprint is among those that its
// page showed, so that nobody overrules a decision that they haven't seen.
func (req *request) checkSeen(what, present string) error {
	if !slices.Contains(strings.Fields(req.field(seenField)), present) {
		return protocol.Refuse(protocol.CodeConflict,
			"%s has changed since you opened the page, so nothing was done. This page shows its present state", what)
	}
	return nil
}
