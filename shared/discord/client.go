// Package discord speaks to Discord as the master's bot: its REST calls, and the
// messages that more than one function sends.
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
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
)

const (
	// CallTimeout bounds one call to Discord.
	CallTimeout = 8 * time.Second

	maxRefusal = 64 << 10 // bytes of its body that are read
	maxMessage = 200      // and of its message that are kept
)

// Client calls Discord's REST API. It never sleeps, and never tries again.
type Client struct {
	settings config.Discord
	token    string
}

// New returns a client that calls with the given token.
func New(settings config.Discord, token string) *Client { return &Client{settings, token} }

// ErrNoToken means that the master has no bot's token yet.
var ErrNoToken = errors.New(`the Discord bot has no token: run "opence-master discord setup"`)

// Open returns the master's client, or ErrNoToken.
func Open(ctx context.Context, m *master.Master) (*Client, error) {
	token, err := m.Stored(ctx, config.DiscordToken)
	if err != nil {
		return nil, err
	}
	if token == "" {
		return nil, ErrNoToken
	}
	return New(m.Settings.Discord, token), nil
}

// Error is an answer of Discord's other than success.
type Error struct {
	Status     int
	Code       int // Discord's own, or 0
	Message    string
	RetryAfter time.Duration // with status 429
	Global     bool          // that wait is for every call, not only this route's
}

func (e *Error) Error() string {
	return fmt.Sprintf("Discord answered %d (code %d): %s", e.Status, e.Code, e.Message)
}

// ErrorOf returns Discord's answer that err holds, or the zero Error.
func ErrorOf(err error) Error {
	if answer, ok := errors.AsType[*Error](err); ok {
		return *answer
	}
	return Error{}
}

// refusals turns every answer but success into an Error before discordgo sees
// it. That would drop a limit's scope, fail on the HTML of a ban by Discord's
// edge, and quote a 502's page, which may repeat the request's token.
type refusals struct{ token string }

func (t refusals) RoundTrip(r *http.Request) (*http.Response, error) {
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
	fromEdge := json.NewDecoder(io.LimitReader(response.Body, maxRefusal)).Decode(&body) != nil
	message := cmp.Or(strings.ReplaceAll(body.Message, t.token, "(the token)"), http.StatusText(response.StatusCode))
	answer := &Error{Status: response.StatusCode, Code: body.Code, Message: protocol.Sanitize(message, maxMessage)}
	if answer.Status == http.StatusTooManyRequests {
		if fromEdge {
			seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
			body.Seconds, body.Global = float64(cmp.Or(seconds, 60)), true
		}
		const longest = 24 * 60 * 60
		answer.RetryAfter, answer.Global = time.Duration(min(max(body.Seconds, 0), longest)*float64(time.Second)), body.Global
	}
	return nil, answer
}

// call sends body, unless it is nil, and returns the decoded answer.
func call[T any](ctx context.Context, c *Client, method, path string, body any) (answer T, err error) {
	// A session that has seen a spent rate limit sleeps it out, whatever ctx
	// says. So each call has a new one, and callers decide how long to wait.
	session, err := discordgo.New("Bot " + c.token)
	if err != nil {
		return answer, err
	}
	session.Client = &http.Client{Transport: refusals{c.token}, Timeout: CallTimeout}
	data, err := session.Request(method, strings.TrimSuffix(c.settings.APIURL, "/")+path, body, discordgo.WithContext(ctx))
	if err != nil {
		return answer, explain(err)
	}
	if err := json.Unmarshal(data, &answer); err != nil {
		return answer, fmt.Errorf("reading Discord's answer: %w", err)
	}
	return answer, nil
}

// explain drops an error's URL, which may name a user.
func explain(err error) error {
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
	member, err := call[discordgo.Member](ctx, c, http.MethodGet, "/guilds/"+c.settings.Guild+"/members/"+url.PathEscape(userID), nil)
	if code := ErrorOf(err).Code; code == discordgo.ErrCodeUnknownMember || code == discordgo.ErrCodeUnknownUser {
		return nil, ErrNotMember
	}
	return member.Roles, err
}
