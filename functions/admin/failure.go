package admin

import (
	"errors"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// fail answers with a page that says what went wrong, and keeps what was typed.
func (s *site) fail(v *visit, err error) error {
	refusal, refused := errors.AsType[*protocol.Error](err)
	title := "That didn't work"
	switch {
	case errors.Is(err, sessions.ErrRoleUnknown):
		s.Log.Warn("an admin's request was refused", "error", err)
		title = "Discord can't be reached"
		refusal = protocol.Refuse(protocol.CodeUnavailable,
			`your admin role could not be confirmed, so nothing was done. You are still signed in: reload in a moment, or sign in with "opence-master login"`)
	case !refused:
		s.Log.Error("a request failed", "route", v.r.Pattern, "error", err)
		title = "The master failed"
		refusal = protocol.Refuse(protocol.CodeInternal, "the fault is the master's, and its log says more")
		if v.action != "" {
			refusal.Message += ". The audit trail shows whether your change was made"
		}
	case refusal.Code == protocol.CodeNotFound:
		title = "Nothing here"
	}
	v.refuse(refusal)
	v.title, v.notice.Echo = title, true
	return render(v, s.failure, title)
}
