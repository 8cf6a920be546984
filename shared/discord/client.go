// Package discord is the bot's client of Discord's REST API. It also builds what more than one function needs: an
// application's message, who is playing, signed ids for buttons, and users' text made safe to show.
package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
)

const (
	// CallTimeout bounds one call to Discord.
	CallTimeout = 8 * time.Second

	maxErrorBody    = 64 << 10 // bytes that are read of an error's body
	maxErrorMessage = 200      // bytes that are kept of its message
)

// Client calls Discord's REST API. It never sleeps, and never tries again.
type Client struct {
	settings config.Discord
	token    string
}

// New returns a client that calls with the given token.
func New(settings config.Discord, token string) *Client {
	return &Client{settings: settings, token: token}
}

// ErrNoToken means that the master has no bot token yet.
var ErrNoToken = errors.New(`the Discord bot has no token: run "opence-master discord setup"`)

// Open returns a client with the stored token, or ErrNoToken.
func Open(ctx context.Context, settings config.Discord, secrets *config.Secrets) (*Client, error) {
	token, err := secrets.Get(ctx, config.DiscordToken)
	if err != nil {
		return nil, err
	}
	if token == "" {
		return nil, ErrNoToken
	}
	return New(settings, token), nil
}

// Error is an answer of Discord's other than success.
type Error struct {
	Status     int
	Code       int // Discord's own, or 0
	Message    string
	RetryAfter time.Duration // with status 429
	Global     bool          // that wait is for every call, not only this route's
}

func (e Error) Error() string {
	return fmt.Sprintf("Discord answered %d (code %d): %s", e.Status, e.Code, e.Message)
}

// RefusesContent reports whether Discord refused one message for what it says, and would take another.
func (e Error) RefusesContent() bool {
	const autoModBlocked, harmfulLink = 200000, 240000 // discordgo has no names for them
	return e.Code == autoModBlocked || e.Code == harmfulLink || e.Code == discordgo.ErrCodeInvalidFormBody
}

// ErrorOf returns the Error that err wraps, or the zero Error.
func ErrorOf(err error) Error {
	if answer, ok := errors.AsType[*Error](err); ok {
		return *answer
	}
	return Error{}
}

// errorTransport turns every answer but success into an Error before discordgo sees it. discordgo would drop a rate
// limit's scope, fail on the HTML of a ban by Discord's proxy, and quote a 502's page, which may repeat the token.
type errorTransport struct{ token string }

func (t errorTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(r)
	if err != nil || response.StatusCode/100 == 2 {
		return response, err
	}
	defer response.Body.Close()
	var body struct {
		Code    int     `json:"code"`
		Message string  `json:"message"`
		Seconds float64 `json:"retry_after"`
		Global  bool    `json:"global"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorBody)).Decode(&body) // a proxy's page leaves it empty
	message := cmp.Or(strings.ReplaceAll(body.Message, t.token, "(the token)"), http.StatusText(response.StatusCode))
	answer := &Error{Status: response.StatusCode, Code: body.Code, Message: protocol.Sanitize(message, maxErrorMessage)}
	if answer.Status == http.StatusTooManyRequests {
		if body.Seconds == 0 {
			// Not a route's limit, but a ban of our address.
			seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
			body.Seconds, body.Global = float64(cmp.Or(seconds, 60)), true
		}
		const maxSeconds = 24 * 60 * 60
		answer.RetryAfter = time.Duration(min(max(body.Seconds, 0), maxSeconds) * float64(time.Second))
		answer.Global = body.Global
	}
	return nil, answer
}

// call sends body, unless it is nil, and returns the decoded answer.
func call[T any](ctx context.Context, c *Client, method, path string, body any) (answer T, err error) {
	// A session that has reached a rate limit sleeps until it ends, and ignores ctx.
	// So each call has a new session, and callers decide how long to wait.
	session, err := discordgo.New("Bot " + c.token)
	if err != nil {
		return answer, err
	}
	session.Client = &http.Client{Transport: errorTransport{c.token}, Timeout: CallTimeout}
	endpoint := strings.TrimSuffix(c.settings.APIURL, "/") + path
	data, err := session.Request(method, endpoint, body, discordgo.WithContext(ctx))
	if err != nil {
		return answer, withoutURL(err)
	}
	if err := json.Unmarshal(data, &answer); err != nil {
		return answer, fmt.Errorf("reading Discord's answer: %w", err)
	}
	return answer, nil
}

// withoutURL drops an error's URL, which may name a user.
func withoutURL(err error) error {
	if answer, ok := errors.AsType[*Error](err); ok {
		return answer
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("calling Discord: %w", err)
}

// ErrNotMember means that Discord says that a user is not in the master's guild.
var ErrNotMember = errors.New("the user is not in the master's Discord server")

// MemberRoles returns the ids of a user's roles in the master's guild, or
// ErrNotMember. Any other error says nothing of the user.
func (c *Client) MemberRoles(ctx context.Context, userID string) ([]string, error) {
	path := "/guilds/" + c.settings.Guild + "/members/" + url.PathEscape(userID)
	member, err := call[discordgo.Member](ctx, c, http.MethodGet, path, nil)
	if code := ErrorOf(err).Code; code == discordgo.ErrCodeUnknownMember || code == discordgo.ErrCodeUnknownUser {
		return nil, ErrNotMember
	}
	return member.Roles, err
}
