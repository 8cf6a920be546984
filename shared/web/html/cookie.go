package html

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"time"
)

// Cookie describes a cookie that scripts can't read. It is SameSite=Lax, so a
// browser sends it when it follows a link from Discord, but not with another site's form.
type Cookie struct {
	Name, Path string
	Secure     bool
}

// Get returns the value that came with r, or "".
func (c Cookie) Get(r *http.Request) string {
	sent, err := r.Cookie(c.Name)
	if err != nil {
		return ""
	}
	return sent.Value
}

// Set sets the cookie, or with an empty value, removes it.
func (c Cookie) Set(w http.ResponseWriter, value string, life time.Duration) {
	maxAge := int(life.Seconds())
	if value == "" {
		maxAge = -1
	}
	http.SetCookie(w, &http.Cookie{
		Name: c.Name, Value: value, Path: c.Path, MaxAge: maxAge,
		Secure: c.Secure, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	})
}

// FormToken returns the CSRF token of a session: what its forms carry, to show
// that its own pages sent them. The token does not reveal the session's secret.
func FormToken(session string) string {
	mac := hmac.New(sha256.New, []byte(session))
	mac.Write([]byte("form"))
	return hex.EncodeToString(mac.Sum(nil))
}

// ValidFormToken reports, in constant time, whether sent is the session's FormToken.
func ValidFormToken(session, sent string) bool {
	return hmac.Equal([]byte(sent), []byte(FormToken(session)))
}
