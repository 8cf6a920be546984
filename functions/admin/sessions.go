package admin

import (
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/sessions"
)

const (
	sessionsPath  = home + "/sessions"
	signOutAction = "sign-out"
)

func (h *handler) sessionsSection() section {
	return section{
		label: "Sessions",
		pages: []page{newPage(h, sessionsPath, "Sessions", "sessions.html", h.listSessions,
			action{name: "end", run: h.endChosenSession},
			action{name: signOutAction, run: h.signOut},
			action{name: "end-all", run: h.endAllSessions, confirm: confirmEndAllSessions})},
	}
}

func (h *handler) listSessions(req *request) (l results[sessions.Session], err error) {
	search, err := parseSearch(req.raw.URL.Query())
	if err != nil {
		return l, err
	}
	all, err := h.sessions.List(req.ctx)
	return paginate(search, all), err
}

func (h *handler) endChosenSession(req *request) (audit.Outcome, error) {
	return h.endSession(req, sessions.ID(req.field("session")))
}

func (h *handler) signOut(req *request) (audit.Outcome, error) {
	outcome, err := h.endSession(req, req.session.ID)
	// A refusal would show the sessions to someone whose role has not been checked.
	if protocol.CodeOf(err) == protocol.CodeNotFound {
		return req.signedOut(), nil
	}
	return outcome, err
}

func (h *handler) endSession(req *request, id sessions.ID) (audit.Outcome, error) {
	ended, err := h.sessions.End(req.ctx, req.actor(), id)
	if err != nil {
		return audit.Outcome{}, err
	}
	if id == req.session.ID {
		return req.signedOut(), nil
	}
	return audit.Outcome{Changed: true, Summary: fmt.Sprintf("ended session %s of %s", id, ended.Person.Name)}, nil
}

func confirmEndAllSessions(*request) (confirmation, error) {
	return confirmation{
		Title: "Sign everyone out?",
		Consequence: "Every session ends, yours too, and no sign-in link that is still unused will work. " +
			"Each admin needs a new link.",
		Button: "Sign everyone out",
	}, nil
}

func (h *handler) endAllSessions(req *request) (audit.Outcome, error) {
	ended, err := h.sessions.EndAll(req.ctx, req.actor())
	if err != nil {
		return audit.Outcome{}, err
	}
	req.path = sessions.LoginPath
	return audit.Outcome{
		Changed: true, Summary: "ended " + html.Count(ended, "session") + ", and cancelled every unused sign-in link",
	}, nil
}

func (req *request) signedOut() audit.Outcome {
	req.path = sessions.LoginPath
	return audit.Outcome{Changed: true, Summary: "you are signed out"}
}
