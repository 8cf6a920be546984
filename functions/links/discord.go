package links

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
)

// Two calls with this client and one of the bot's must fit in a request's 20 s.
var httpClient = &http.Client{
	Transport:     botTransport{},
	Timeout:       5 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// botTransport sets the User-Agent that Discord requires on every request.
type botTransport struct{}

func (botTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("User-Agent", "DiscordBot (opence-master, "+master.Version+")")
	return http.DefaultTransport.RoundTrip(r)
}

// oauthConfig returns the master's OAuth2 client, or an error that names the missing settings.
func (h *handler) oauthConfig(ctx context.Context) (*oauth2.Config, error) {
	line, err := h.identity.Line(ctx)
	if err != nil {
		return nil, err
	}
	secret, err := h.secrets.Get(ctx, config.DiscordClientSecret)
	if err != nil {
		return nil, err
	}
	settings, callback := h.settings.Discord, line.URL+players.CallbackPath
	if settings.ClientID == "" || secret == "" {
		return nil, protocol.Refuse(protocol.CodeUnavailable,
			"this master doesn't link players. To turn that on, its owner sets "+
				"MASTER_DISCORD_CLIENT_ID and MASTER_DISCORD_CLIENT_SECRET, "+
				"and adds %s to the Discord application's redirects", callback)
	}
	consent, err := url.Parse(settings.APIURL)
	if err != nil {
		return nil, err
	}
	consent.Path = "/oauth2/authorize" // a page of the site, and not of its API
	return &oauth2.Config{
		ClientID: settings.ClientID, ClientSecret: secret, RedirectURL: callback, Scopes: []string{"identify"},
		Endpoint: oauth2.Endpoint{
			AuthURL: consent.String(), TokenURL: h.discordURL("/oauth2/token"), AuthStyle: oauth2.AuthStyleInHeader,
		},
	}, nil
}

func (h *handler) discordURL(path string) string {
	return strings.TrimSuffix(h.settings.Discord.APIURL, "/") + path
}

// discordFailed logs a fault for the operator, and returns what to tell the player.
func (h *handler) discordFailed(step string, err error) error {
	h.log.Error("Discord failed a player's sign-in", "step", step, "error", err)
	return protocol.Refuse(protocol.CodeUnavailable, "the master could not get an answer from Discord: try again in a moment")
}

// exchangeCode returns the player that an OAuth code belongs to. The access token is not
// kept, and no error quotes an answer's body, which might hold it.
func (h *handler) exchangeCode(ctx context.Context, client *oauth2.Config, code string) (players.Player, error) {
	token, err := client.Exchange(context.WithValue(ctx, oauth2.HTTPClient, httpClient), code)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Anyone can bring a made-up code, so that must not log an error, which is an alarm.
		if refused.ErrorCode == "invalid_grant" || refused.ErrorCode == "invalid_request" {
			h.log.Info("Discord refused a player's code", "error", refused.ErrorCode)
			return players.Player{}, protocol.Refuse(protocol.CodeSchema, "Discord no longer knows this sign-in")
		}
		err = fmt.Errorf("HTTP %d %s", refused.Response.StatusCode, protocol.Sanitize(refused.ErrorCode, 32))
		if refused.Response.StatusCode == http.StatusUnauthorized {
			err = fmt.Errorf("%w: check MASTER_DISCORD_CLIENT_ID and MASTER_DISCORD_CLIENT_SECRET", err)
		}
	}
	if err != nil {
		return players.Player{}, h.discordFailed("token", err)
	}
	player, err := h.fetchUser(ctx, token)
	if err != nil {
		return players.Player{}, h.discordFailed("user", err)
	}
	return player, nil
}

func (h *handler) fetchUser(ctx context.Context, token *oauth2.Token) (players.Player, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.discordURL("/users/@me"), nil)
	if err != nil {
		return players.Player{}, err
	}
	token.SetAuthHeader(request)
	response, err := httpClient.Do(request)
	if err != nil {
		return players.Player{}, err
	}
	defer response.Body.Close()
	var user struct {
		ID       protocol.DiscordID `json:"id"`
		Username string             `json:"username"`
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&user)
	if response.StatusCode != http.StatusOK || err != nil || user.ID == 0 {
		return players.Player{}, fmt.Errorf("HTTP %d, without a user", response.StatusCode)
	}
	return players.Player{ID: user.ID, Name: user.Username}, nil
}

// inGuild asks the bot whether a player is in the master's guild. If Discord doesn't
// answer, they count as no member, unless membership is required: then it is an error.
func (h *handler) inGuild(ctx context.Context, id protocol.DiscordID) (bool, error) {
	if !h.settings.Discord.Enabled() {
		return false, nil
	}
	client, err := discord.Open(ctx, h.settings.Discord, h.secrets)
	if err == nil {
		_, err = client.MemberRoles(ctx, id.String())
	}
	switch {
	case err == nil || errors.Is(err, discord.ErrNotMember):
		return err == nil, nil
	case h.settings.Links.RequireGuild:
		return false, h.discordFailed("member", err)
	}
	h.log.Warn("Discord did not say whether a player is in the guild, so their passes won't say so", "error", err)
	return false, nil
}
