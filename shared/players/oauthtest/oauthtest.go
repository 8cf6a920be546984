// Package oauthtest stands in, on loopback, for the part of Discord that a
// player meets: the consent page, the token exchange, and who the token's owner is.
package oauthtest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
)

// The application's credentials, and its guild.
const (
	ClientID     = "1200000000000000001"
	ClientSecret = "stand-in-client-secret"
	BotToken     = "stand-in-bot-token"
	Guild        = "1200000000000000002"
)

// User is a Discord account.
type User struct {
	ID       string `json:"id"`
	Username string `json:"username"`
	InGuild  bool   `json:"-"`
}

// Nelly is the user who is signed in at first.
var Nelly = User{ID: "80351110224678912", Username: "nelly"}

// Discord is the stand-in.
type Discord struct {
	URL string

	mu     sync.Mutex
	user   User
	broken string
	codes  map[string]grant
	tokens map[string]User
}

type grant struct {
	user     User
	redirect string
}

// New starts a stand-in, which stops with the test.
func New(t testing.TB) *Discord {
	d := &Discord{user: Nelly, codes: map[string]grant{}, tokens: map[string]User{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /oauth2/authorize", d.authorize)
	mux.HandleFunc("POST /api/v10/oauth2/token", d.token)
	mux.HandleFunc("GET /api/v10/users/@me", d.me)
	mux.HandleFunc("GET /api/v10/guilds/"+Guild+"/members/{id}", d.member)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.broken != "" && strings.Contains(r.URL.Path, d.broken) {
			// As a careless proxy might, it repeats what it was sent.
			http.Error(w, r.Header.Get("Authorization"), http.StatusBadGateway)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	// By name, which makes it another site to a browser than a master at 127.0.0.1.
	d.URL = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	return d
}

// Settings turn linking on, each as NAME=value without MASTER_. They turn the
// netlist off, which would otherwise come on with its real sources.
func (d *Discord) Settings() []string {
	return []string{"DISCORD_API_URL=" + d.URL + "/api/v10", "DISCORD_CLIENT_ID=" + ClientID, "DISCORD_CLIENT_SECRET=" + ClientSecret, "NETLIST=off"}
}

// SignIn chooses the user who consents from now on.
func (d *Discord) SignIn(u User) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.user = u
}

// Break makes every path that holds the given text fail, or with "", none.
func (d *Discord) Break(path string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.broken = path
}

// Tokens returns every access token issued. Each refresh token is one of them, with a suffix.
func (d *Discord) Tokens() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.tokens))
}

func (d *Discord) authorize(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	if q.Get("client_id") != ClientID || q.Get("response_type") != "code" || q.Get("scope") != "identify" {
		http.Error(w, "not this application's request for a code with the scope identify", http.StatusBadRequest)
		return
	}
	code := rand.Text()
	d.codes[code] = grant{d.user, q.Get("redirect_uri")}
	back := func(name, value string) string {
		return html.EscapeString(q.Get("redirect_uri") + "?" + url.Values{name: {value}, "state": {q.Get("state")}}.Encode())
	}
	fmt.Fprintf(w, `<!doctype html><title>Consent</title><link rel="icon" href="data:,"><a id="authorize" href="%s">Authorize</a> <a id="cancel" href="%s">Cancel</a>`,
		back("code", code), back("error", "access_denied"))
}

func (d *Discord) token(w http.ResponseWriter, r *http.Request) {
	type refusal struct {
		Error string `json:"error"`
	}
	granted, known := d.codes[r.PostFormValue("code")]
	switch id, secret, _ := r.BasicAuth(); {
	case id != ClientID || secret != ClientSecret:
		answer(w, http.StatusUnauthorized, refusal{"invalid_client"})
	case !protocol.Printable(r.PostFormValue("code")): // malformed, by RFC 6749
		answer(w, http.StatusBadRequest, refusal{"invalid_request"})
	case !known || r.PostFormValue("grant_type") != "authorization_code" || r.PostFormValue("redirect_uri") != granted.redirect:
		answer(w, http.StatusBadRequest, refusal{"invalid_grant"})
	default:
		delete(d.codes, r.PostFormValue("code"))
		token := rand.Text()
		d.tokens[token] = granted.user
		answer(w, http.StatusOK, json.RawMessage(fmt.Sprintf(
			`{"access_token":"%s","token_type":"Bearer","expires_in":604800,"refresh_token":"%[1]s-refresh","scope":"identify"}`, token)))
	}
}

var unauthorized = json.RawMessage(`{"message":"401: Unauthorized","code":0}`)

func (d *Discord) me(w http.ResponseWriter, r *http.Request) {
	if user, known := d.tokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]; known {
		answer(w, http.StatusOK, user)
	} else {
		answer(w, http.StatusUnauthorized, unauthorized)
	}
}

func (d *Discord) member(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Authorization") != "Bot "+BotToken:
		answer(w, http.StatusUnauthorized, unauthorized)
	case r.PathValue("id") != d.user.ID || !d.user.InGuild:
		answer(w, http.StatusNotFound, json.RawMessage(`{"message":"Unknown Member","code":10007}`))
	default:
		answer(w, http.StatusOK, json.RawMessage(`{"roles":[]}`))
	}
}

func answer[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller sees a short body
}
