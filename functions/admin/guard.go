package admin

import (
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
	"github.com/opence-serverless/master/shared/web/sessions"
)

const maxForm = 64 << 10

var (
	errCrossSite    = protocol.Refuse(protocol.CodeUnauthorized, "this form was sent by another site, so nothing was done")
	errOtherSession = protocol.Refuse(protocol.CodeUnauthorized, "this form is not from your present session, so nothing was done: open the page again")
)

// guard lets only an admin's own requests reach handle, which is under the given tab.
func (s *site) guard(tab string, handle func(*visit) error) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		v := s.newVisit(w, r)
		if err := s.screenRequest(v); err != nil {
			return err
		}
		token := sessions.Token(v.cookie(sessionCookie))
		session, err := s.sessions.Check(r.Context(), token, s.isAdmin)
		switch {
		case errors.Is(err, sessions.ErrNoSession):
			return s.turnAway(v, token, err)
		case err != nil:
			return s.fail(v, err)
		case r.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(v.field(formKeyField)), []byte(token.FormKey())) != 1:
			return s.fail(v, errOtherSession)
		}
		v.session, v.formKey, v.tab = session, token.FormKey(), tab
		if err := handle(v); err != nil {
			return s.fail(v, err)
		}
		return nil
	}
}

// screenRequest refuses plain HTTP and another site's form, and reads any other form.
func (s *site) screenRequest(v *visit) error {
	if err := api.CallerOf(v.r).RequireTLS(); err != nil || v.r.Method != http.MethodPost {
		return err
	}
	line, err := s.Line(v.ctx)
	if err != nil {
		return err
	}
	// A browser too old for Sec-Fetch-Site is judged by its Origin, which
	// behind CloudFront or a proxy is the master's URL and not Host.
	protection := http.NewCrossOriginProtection()
	if err := protection.AddTrustedOrigin(originOf(line.URL)); err != nil {
		return err
	}
	if protection.Check(v.r) != nil {
		return errCrossSite
	}
	body, err := api.ReadBody(v.r, maxForm)
	if err != nil {
		return err
	}
	if v.form, err = url.ParseQuery(string(body)); err != nil {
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
