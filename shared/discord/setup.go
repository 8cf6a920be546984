package discord

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/bwmarrin/discordgo"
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

// permissions are what the bot needs in the log channel, by the names that Discord shows.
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

// LogChannel is the channel that applications are posted in.
type LogChannel struct {
	Name   string
	Public bool // a member with no role can read it
}

// CheckChannel returns the log channel, or what keeps the bot from posting there. It posts nothing.
func (c *Client) CheckChannel(ctx context.Context, app Application, guild *discordgo.Guild) (LogChannel, error) {
	channel, err := call[discordgo.Channel](ctx, c, http.MethodGet, "/channels/"+c.settings.Channel, nil)
	isText := channel.Type == discordgo.ChannelTypeGuildText || channel.Type == discordgo.ChannelTypeGuildNews
	switch code := ErrorOf(err).Code; {
	case code == discordgo.ErrCodeMissingAccess:
		return LogChannel{}, fmt.Errorf(
			"the bot can't see channel %s: give it View Channel, Send Messages and Embed Links there", c.settings.Channel)
	case code == discordgo.ErrCodeUnknownChannel || err == nil && (channel.GuildID != guild.ID || !isText):
		return LogChannel{}, fmt.Errorf(
			"MASTER_DISCORD_CHANNEL is %s, which is no text channel of the Discord server", c.settings.Channel)
	case err != nil:
		return LogChannel{}, err
	}
	roles, err := c.MemberRoles(ctx, app.Bot.ID)
	if err != nil {
		return LogChannel{}, err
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
		return LogChannel{}, err
	}
	granted, err := state.UserChannelPermissions(app.Bot.ID, channel.ID)
	if err != nil {
		return LogChannel{}, err
	}
	var missing []string
	for _, p := range permissions {
		if granted&p.bit == 0 {
			missing = append(missing, p.name)
		}
	}
	if len(missing) > 0 {
		return LogChannel{}, fmt.Errorf("the bot can't post in #%s: give it %s there",
			channel.Name, strings.Join(missing, " and "))
	}
	granted, err = state.UserChannelPermissions(anyone.ID, channel.ID)
	return LogChannel{Name: channel.Name, Public: granted&discordgo.PermissionViewChannel != 0}, err
}
