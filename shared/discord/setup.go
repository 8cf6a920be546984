package discord

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
)

// Application is the Discord application that a bot belongs to.
type Application struct {
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	PublicKey string         `json:"verify_key"`
	Endpoint  string         `json:"interactions_endpoint_url"`
	Bot       discordgo.User `json:"bot"`
}

// Application returns the token's application.
func (c *Client) Application(ctx context.Context) (Application, error) {
	return call[Application](ctx, c, http.MethodGet, "/applications/@me", nil)
}

// SetEndpoint sets the interactions URL. Discord tests the URL before it accepts it.
func (c *Client) SetEndpoint(ctx context.Context, endpoint string) error {
	_, err := call[Application](ctx, c, http.MethodPatch, "/applications/@me", struct {
		Endpoint string `json:"interactions_endpoint_url"`
	}{endpoint})
	return err
}

// SetCommands replaces the application's commands in the master's guild.
func (c *Client) SetCommands(ctx context.Context, app Application, commands []discordgo.ApplicationCommand) error {
	path := "/applications/" + app.ID + "/guilds/" + c.settings.Guild + "/commands"
	_, err := call[[]struct{}](ctx, c, http.MethodPut, path, commands)
	return err
}

// permissions are what the bot needs in a channel, by the names that Discord shows.
var permissions = []struct {
	bit  int64
	name string
}{
	{discordgo.PermissionViewChannel, "View Channel"},
	{discordgo.PermissionSendMessages, "Send Messages"},
	{discordgo.PermissionEmbedLinks, "Embed Links"},
}

// InviteLink returns the link that adds the bot to the master's guild.
func (c *Client) InviteLink(app Application) string {
	var needed int64
	for _, p := range permissions {
		needed |= p.bit
	}
	return "https://discord.com/oauth2/authorize?" + url.Values{
		"client_id": {app.ID}, "guild_id": {c.settings.Guild},
		"scope": {"bot applications.commands"}, "permissions": {strconv.FormatInt(needed, 10)},
	}.Encode()
}

// Guild returns the master's guild, with its roles.
func (c *Client) Guild(ctx context.Context) (*discordgo.Guild, error) {
	guild, err := call[discordgo.Guild](ctx, c, http.MethodGet, "/guilds/"+c.settings.Guild, nil)
	return &guild, err
}

// Channel is a channel that the bot can post in.
type Channel struct {
	Name   string
	Public bool // a member with no role can read it
}

// CheckChannel returns the channel that a setting names, or what keeps the bot from posting there. It posts nothing.
func (c *Client) CheckChannel(ctx context.Context, app Application, guild *discordgo.Guild,
	setting config.Name, id string,
) (Channel, error) {
	channel, err := call[discordgo.Channel](ctx, c, http.MethodGet, "/channels/"+id, nil)
	isText := channel.Type == discordgo.ChannelTypeGuildText || channel.Type == discordgo.ChannelTypeGuildNews
	switch code := ErrorOf(err).Code; {
	case code == discordgo.ErrCodeMissingAccess:
		return Channel{}, fmt.Errorf(
			"the bot can't see channel %s: give it View Channel, Send Messages and Embed Links there", id)
	case code == discordgo.ErrCodeUnknownChannel || err == nil && (channel.GuildID != guild.ID || !isText):
		return Channel{}, fmt.Errorf(
			"%s is %s, which is not a text channel of the Discord server", setting.Variable(), id)
	case err != nil:
		return Channel{}, err
	}
	roles, err := c.MemberRoles(ctx, app.Bot.ID)
	if err != nil {
		return Channel{}, err
	}

	// discordgo works out permissions from a gateway's state, so it is given one.
	snapshot, state := *guild, discordgo.NewState()
	snapshot.Channels = []*discordgo.Channel{&channel}
	anyone := discordgo.User{ID: "anyone"}
	snapshot.Members = []*discordgo.Member{
		{GuildID: guild.ID, User: &app.Bot, Roles: roles},
		{GuildID: guild.ID, User: &anyone},
	}
	if err := state.GuildAdd(&snapshot); err != nil {
		return Channel{}, err
	}
	granted, err := state.UserChannelPermissions(app.Bot.ID, channel.ID)
	if err != nil {
		return Channel{}, err
	}
	var missing []string
	for _, p := range permissions {
		if granted&p.bit == 0 {
			missing = append(missing, p.name)
		}
	}
	if len(missing) > 0 {
		return Channel{}, fmt.Errorf("the bot can't post in #%s: give it %s there",
			channel.Name, strings.Join(missing, " and "))
	}
	granted, err = state.UserChannelPermissions(anyone.ID, channel.ID)
	return Channel{Name: channel.Name, Public: granted&discordgo.PermissionViewChannel != 0}, err
}
