package admin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/html"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// maxForm has room for a pasted list of as many words as there may be name rules.
const maxForm = 512 << 10

var (
	errCrossSite    = protocol.Refuse(protocol.CodeUnauthorized, "this form was sent by another site, so nothing was done")
	errOtherSession = protocol.Refuse(protocol.CodeUnauthorized,
		"this form is not from your present session, so nothing was done: open the page again")
)

// guard lets only an admin's own requests reach handle, and marks tab as the current one.
func (h *handler) guard(tab string, handle func(*request) error) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		req := h.newRequest(w, r)
		if err := h.checkAndReadForm(req); err != nil {
			return err
		}
		token := sessions.Token(req.cookie(sessionCookie))
		var session sessions.Session
		err := h.tokens.check(req, token, func() (err error) {
			session, err = h.sessions.Check(r.Context(), token, h.roleCheckFor(req))
			return err
		})
		switch {
		case errors.Is(err, sessions.ErrNoSession):
			if h.endedItsOwnSession(req) {
				return nil
			}
			return h.askToSignIn(req, token, err)
		case errors.Is(err, sessions.ErrRoleUnknown):
			req.formKey = html.FormToken(string(token)) // so that the page offers to sign out
			return h.fail(req, err)
		case protocol.CodeOf(err) == protocol.CodeRateLimited:
			return err
		case err != nil:
			return h.fail(req, err)
		case r.Method == http.MethodPost && !html.ValidFormToken(string(token), req.field(formKeyField)):
			return h.fail(req, errOtherSession)
		}
		req.session, req.formKey, req.tab = session, html.FormToken(string(token)), tab
		if err := handle(req); err != nil {
			return h.fail(req, err)
		}
		return nil
	}
}

// roleCheckFor returns nil for signing out, which must work while Discord is down.
func (h *handler) roleCheckFor(req *request) sessions.RoleCheck {
	if req.raw.Pattern == http.MethodPost+" "+sessionsPath+"/"+signOutAction {
		return nil
	}
	return h.isAdmin
}

// endedItsOwnSession answers the repeat of a form that signed its sender out, and reports whether it was one.
func (h *handler) endedItsOwnSession(req *request) bool {
	formKey := sessions.Token(req.field(formKeyField))
	if !formKey.Valid() || !strings.HasPrefix(req.path, sessionsPath+"/") {
		return false
	}
	var first result
	err := h.tokens.check(req, formKey, func() (err error) {
		first, _, err = audit.ResultOf[result](req.ctx, h.store, req.receiptKey())
		if first.Path != sessions.LoginPath {
			return cmp.Or(err, sessions.ErrNoSession)
		}
		return err
	})
	if err == nil {
		req.redirectWith(first)
	}
	return err == nil
}

// checkAndReadForm refuses plain HTTP and another site's form, and reads a posted form into req.form.
func (h *handler) checkAndReadForm(req *request) error {
	if err := api.CallerOf(req.raw).RequireTLS(); err != nil || req.raw.Method != http.MethodPost {
		return err
	}
	line, err := h.identity.Line(req.ctx)
	if err != nil {
		return err
	}
	// A browser too old for Sec-Fetch-Site is judged by its Origin, which
	// behind CloudFront or a proxy is the master's URL and not Host.
	protection := http.NewCrossOriginProtection()
	if err := protection.AddTrustedOrigin(originOf(line.URL)); err != nil {
		return err
	}
	if protection.Check(req.raw) != nil {
		return errCrossSite
	}
	body, err := api.ReadBody(req.raw, maxForm)
	if err != nil {
		return err
	}
	req.form, err = url.ParseQuery(string(body))
	if err != nil {
		return protocol.Refuse(protocol.CodeSchema, "the form is not URL-encoded")
	}
	return nil
}

// originOf returns a URL's origin as a browser spells it.
func originOf(masterURL string) string {
	u, err := url.Parse(masterURL)
	if err != nil {
		return "" // which AddTrustedOrigin refuses
	}
	usualPort := ":443"
	if u.Scheme == "http" {
		usualPort = ":80"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}

// isAdmin asks Discord whether a user has an admin role. An error means that the answer is unknown.
func (h *handler) isAdmin(ctx context.Context, discordID string) (bool, error) {
	settings := &h.settings.Discord
	if !settings.Enabled() || len(settings.AdminRoles) == 0 {
		return false, nil
	}
	client, err := discord.Open(ctx, h.settings.Discord, h.secrets)
	if err != nil {
		return false, err
	}
	roles, err := client.MemberRoles(ctx, discordID)
	if errors.Is(err, discord.ErrNotMember) {
		return false, nil
	}
	return err == nil && settings.IsAdmin(roles), err
}
