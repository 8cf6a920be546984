package admin

import (
	"errors"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// fail answers with a page that says what went wrong, and keeps what was typed.
func (h *handler) fail(req *request, err error) error {
	refusal, refused := errors.AsType[*protocol.Error](err)
	title := "That didn't work"
	switch {
	case errors.Is(err, sessions.ErrRoleUnknown):
		h.log.Warn("an admin's request was refused", "error", err)
		title = "Discord can't be reached"
		refusal = protocol.Refuse(protocol.CodeUnavailable,
			`your admin role could not be confirmed, so nothing was done. `+
				`You are still signed in: reload in a moment, or sign in with "opence-master login"`)
	case !refused:
		h.log.Error("a request failed", "route", req.raw.Pattern, "error", err)
		title = "The master failed"
		refusal = protocol.Refuse(protocol.CodeInternal, "the fault is the master's, and its log says more")
		if req.action != "" {
			refusal.Message += ". The audit trail shows whether your change was made"
		}
	case refusal.Code == protocol.CodeNotFound:
		title = "Nothing here"
	}
	req.refuse(refusal)
	req.title, req.notice.ShowInput = title, true
	return render(req, h.failureView, title)
}
