package discordtest

import (
	"crypto/rand"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// ClientSecret is the application's OAuth secret. Its client id is ApplicationID.
const ClientSecret = "stand-in-client-secret"

// Account is a Discord user, as the API shows one.
type Account struct {
	ID       string `json:"id"`
	Username string `json:"username"`
}

// Nelly is the account that is signed in at first. It is not in the guild.
var Nelly = Account{ID: "80351110224678912", Username: "nelly"}

// grant is what an authorization code stands for.
type grant struct {
	account  Account
	redirect string
}

// LinkSettings turn linking on, each as NAME=value without MASTER_. They turn the
// netlist off, which would otherwise come on with its real sources.
func (d *Discord) LinkSettings() []string {
	return []string{
		"DISCORD_API_URL=" + d.Site + apiPath, "NETLIST=off",
		"DISCORD_CLIENT_ID=" + ApplicationID, "DISCORD_CLIENT_SECRET=" + ClientSecret,
	}
}

// SignIn chooses the account that consents from now on.
func (d *Discord) SignIn(a Account) { d.change(func() { d.signedIn = a }) }

// Tokens returns every access token issued. Each refresh token is one of them, with a suffix.
func (d *Discord) Tokens() (tokens []string) {
	d.change(func() { tokens = slices.Collect(maps.Keys(d.tokens)) })
	return tokens
}

const consentPage = `<!doctype html><title>Consent</title><link rel="icon" href="data:,">` +
	`<a id="authorize" href="%s">Authorize</a> <a id="cancel" href="%s">Cancel</a>`

func (d *Discord) askConsent(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	if q.Get("client_id") != ApplicationID || q.Get("response_type") != "code" || q.Get("scope") != "identify" {
		http.Error(w, "not this application's request for a code with the scope identify", http.StatusBadRequest)
		return
	}
	code, redirect := rand.Text(), q.Get("redirect_uri")
	d.grants[code] = grant{account: d.signedIn, redirect: redirect}
	link := func(name, value string) string {
		return html.EscapeString(redirect + "?" + url.Values{name: {value}, "state": {q.Get("state")}}.Encode())
	}
	fmt.Fprintf(w, consentPage, link("code", code), link("error", "access_denied"))
}

type oauthError struct {
	Error string `json:"error"`
}

type oauthTokens struct {
	Access    string `json:"access_token"`
	Type      string `json:"token_type"`
	ExpiresIn int    `json:"expires_in"`
	Refresh   string `json:"refresh_token"`
	Scope     string `json:"scope"`
}

func (d *Discord) exchangeCode(w http.ResponseWriter, r *http.Request) {
	code := r.PostFormValue("code")
	granted, known := d.grants[code]
	switch id, secret, _ := r.BasicAuth(); {
	case id != ApplicationID || secret != ClientSecret:
		answer(w, http.StatusUnauthorized, oauthError{"invalid_client"})
	case !protocol.Printable(code): // malformed, by RFC 6749
		answer(w, http.StatusBadRequest, oauthError{"invalid_request"})
	case !known, r.PostFormValue("grant_type") != "authorization_code",
		r.PostFormValue("redirect_uri") != granted.redirect:
		answer(w, http.StatusBadRequest, oauthError{"invalid_grant"})
	default:
		delete(d.grants, code)
		token := rand.Text()
		d.tokens[token] = granted.account
		answer(w, http.StatusOK, oauthTokens{
			Access: token, Type: "Bearer", ExpiresIn: 604800, Refresh: token + "-refresh", Scope: "identify",
		})
	}
}

func (d *Discord) tokenOwner(w http.ResponseWriter, r *http.Request) {
	if account, known := d.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]; known {
		answer(w, http.StatusOK, account)
	} else {
		refuse(w, http.StatusUnauthorized, 0, "401: Unauthorized")
	}
}
