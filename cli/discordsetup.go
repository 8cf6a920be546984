package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"

	interactions "github.com/opence-serverless/master/functions/discord"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
)

type discordSetupCmd struct {
	TokenStdin   bool          `xor:"token" help:"Read the bot's token from standard input. By default it is the one that the master has."`
	CommandsOnly bool          `xor:"token" help:"Only register the commands. With no token stored, do nothing."`
	Wait         time.Duration `default:"30s" help:"How long to wait for the master to answer at its public URL."`

	stdinToken string // set by prepare
}

func (discordSetupCmd) Help() string {
	return "It checks the token and stores it, prints the bot's invite link, registers the commands, " +
		"sets the interactions URL, and checks the roles and the channels. " +
		"The master must be running. It is safe to run again.\n\n" + examples(
		"opence-master discord setup --token-stdin < token.txt",
		"opence-master --stack main discord setup --commands-only")
}

// botSetup is one run of discord setup, once the token is known to be good.
type botSetup struct {
	*output
	settings *config.Settings
	vault    config.Vault
	identity *config.Identity
	client   *discord.Client
	app      discord.Application
}

func (c *discordSetupCmd) Run(
	ctx context.Context, settings *config.Settings, secrets *config.Secrets, vault config.Vault,
	identity *config.Identity, out *output,
) error {
	token, err := c.token(ctx, secrets)
	switch enabled := settings.Discord.Enabled(); {
	case err != nil:
		return err
	case c.CommandsOnly && (token == "" || !enabled):
		out.printf(`no Discord bot is set up, so there are no commands to register: see "opence-master discord setup --help"`)
		return nil
	case !enabled:
		return &config.Error{Setting: "DISCORD_GUILD",
			Problem: "must be the id of the master's Discord server, here and in the running master"}
	case token == "":
		return usageError("there is no token: copy it from the Bot page of Discord's developer portal, " +
			"and give it with --token-stdin < FILE")
	case strings.Contains(token, " ") || !protocol.Printable(token):
		return usageError("the token has a space or another wrong character in it: copy it again")
	}

	s := botSetup{
		output: out, settings: settings, vault: vault, identity: identity, client: discord.New(settings.Discord, token),
	}
	s.app, err = s.client.Application(ctx)
	if discord.ErrorOf(err).Status == http.StatusUnauthorized {
		return errors.New("the token is not one that Discord knows: " +
			"reset it on the Bot page of the developer portal, and give it with --token-stdin")
	}
	if err != nil {
		return fmt.Errorf("checking the token: %w", err)
	}
	if c.CommandsOnly {
		return s.register(ctx)
	}
	if err := s.save(ctx, token); err != nil {
		return err
	}
	out.printf("invite link: %s", s.client.InviteLink(s.app))
	// The two halves are independent, so one run names all that is left to do.
	if err := errors.Join(s.setUpGuild(ctx), s.setEndpoint(ctx, c.Wait)); err != nil {
		return fmt.Errorf("%w\nThen run \"opence-master discord setup\" again: the token is stored", err)
	}
	out.printf("the bot is ready: try /apply")
	return nil
}

func (c *discordSetupCmd) token(ctx context.Context, secrets *config.Secrets) (string, error) {
	if c.TokenStdin {
		return c.stdinToken, nil
	}
	return secrets.Get(ctx, config.DiscordToken)
}

func (c *discordSetupCmd) prepare(_ context.Context, e *env) error {
	if !c.TokenStdin {
		return nil
	}
	const maxToken = 1024
	line, err := bufio.NewReader(io.LimitReader(e.stdin, maxToken)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("reading the token: %w", err)
	}
	c.stdinToken = strings.TrimPrefix(strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")), "Bot ")
	return nil
}

// save stores the token and the application's key where the master reads them.
func (s botSetup) save(ctx context.Context, token string) error {
	for _, setting := range []struct {
		name  config.Name
		value string
	}{{config.DiscordPublicKey, s.app.PublicKey}, {config.DiscordToken, token}} {
		if err := s.vault.Put(ctx, setting.name, setting.value); err != nil {
			return fmt.Errorf("storing %s: %w", setting.name.Variable(), err)
		}
		if given := s.settings.Given(setting.name); given != "" && given != setting.value {
			s.warnf("the variable %s has another value, and overrides the stored one: unset it",
				setting.name.Variable())
		}
	}
	s.printf("stored the token and the public key of %s (application %s)", s.app.Name, s.app.ID)
	return nil
}

func (s botSetup) register(ctx context.Context) error {
	commands := interactions.Commands(&s.settings.Discord)
	err := s.client.SetCommands(ctx, s.app, commands)
	if code := discord.ErrorOf(err).Code; code == discordgo.ErrCodeMissingAccess || code == discordgo.ErrCodeUnknownGuild {
		return fmt.Errorf("the bot is not in Discord server %s: add it with %s", s.settings.Discord.Guild,
			s.client.InviteLink(s.app))
	}
	if err != nil {
		return fmt.Errorf("registering the commands: %w", err)
	}
	s.printf("registered %d commands", len(commands))
	return nil
}

// setUpGuild registers the commands, and checks the roles and the channels.
func (s botSetup) setUpGuild(ctx context.Context) error {
	if err := s.register(ctx); err != nil {
		return err
	}
	guild, err := s.client.Guild(ctx)
	if err != nil {
		return fmt.Errorf("reading the Discord server's roles: %w", err)
	}
	settings := s.settings.Discord
	problems := errors.Join(
		s.checkRoles(guild, "DISCORD_APPROVER_ROLES", settings.ApproverRoles, "approve"),
		s.checkRoles(guild, "DISCORD_ADMIN_ROLES", settings.AdminRoles, "moderate"),
		s.checkPlayersChannel(ctx, guild, "DISCORD_LIVE_CHANNEL", settings.LiveChannel, "the live message"),
		s.checkPlayersChannel(ctx, guild, "DISCORD_DIGEST_CHANNEL", settings.DigestChannel, "the "+settings.Digest+" digest"))
	if settings.DigestChannel != "" && !s.settings.History {
		s.warnf("MASTER_HISTORY is off, so no digest is posted")
	}
	if settings.Channel == "" {
		return errors.Join(problems,
			errors.New("MASTER_DISCORD_CHANNEL is not set, so no application is posted: "+
				"set it to a channel that only approvers see"))
	}
	channel, err := s.client.CheckChannel(ctx, s.app, guild, "DISCORD_CHANNEL", settings.Channel)
	if err == nil {
		s.printf("the bot can post in #%s", channel.Name)
	}
	if channel.Public {
		s.warnf("every member can read #%s, where applicants' names and notes are posted: "+
			"take View Channel there from @everyone", channel.Name)
	}
	return errors.Join(problems, err)
}

// checkPlayersChannel checks a channel that is meant for players to read, if it is set.
func (s botSetup) checkPlayersChannel(ctx context.Context, guild *discordgo.Guild, setting config.Name, id, what string) error {
	if id == "" {
		return nil
	}
	channel, err := s.client.CheckChannel(ctx, s.app, guild, setting, id)
	if err != nil {
		return err
	}
	s.printf("%s goes to #%s", what, channel.Name)
	if !channel.Public {
		s.warnf("a member with no role can't read %s in #%s", what, channel.Name)
	}
	return nil
}

func (s botSetup) checkRoles(guild *discordgo.Guild, setting config.Name, ids []string, action string) error {
	if len(ids) == 0 {
		s.warnf("%s is not set, so nobody may %s in Discord", setting.Variable(), action)
		return nil
	}
	var names []string
	for _, id := range ids {
		// The guild's own id is @everyone's, which Discord lists among no member's roles.
		i := slices.IndexFunc(guild.Roles, func(r *discordgo.Role) bool { return r.ID == id && id != guild.ID })
		if i < 0 {
			return fmt.Errorf("%s has %s, which is not a role that a member of %s can be given: "+
				"copy the role's id again", setting.Variable(), id,
				guild.Name)
		}
		names = append(names, guild.Roles[i].Name)
	}
	s.printf("who may %s: %s", action, strings.Join(names, ", "))
	return nil
}

// setEndpoint sets the interactions URL, once the master there has the application's key.
func (s botSetup) setEndpoint(ctx context.Context, wait time.Duration) error {
	line, err := s.identity.Line(ctx)
	if err != nil {
		return err
	}
	endpoint := line.URL + interactions.Path
	if !strings.HasPrefix(endpoint, "https://") && strings.HasPrefix(s.settings.Discord.APIURL, "https://") {
		return fmt.Errorf("the master is at %s, and Discord calls only a public https:// URL: set MASTER_PUBLIC_URL",
			line.URL)
	}
	deadline := time.Now().Add(wait)
	for {
		err := s.checkReady(ctx, line)
		if err == nil {
			break
		}
		if !time.Now().Before(deadline) {
			return fmt.Errorf("the interactions URL is not set, because %s is not ready: %w", endpoint, err)
		}
		if !sleep.For(ctx, time.Second) {
			return ctx.Err()
		}
	}
	if s.app.Endpoint != endpoint {
		if err := s.client.SetEndpoint(ctx, endpoint); err != nil {
			return fmt.Errorf("%s answers here, but Discord did not take it: check that the internet can reach it, "+
				"and the master's clock (%w)", endpoint, err)
		}
		if s.app.Endpoint != "" {
			s.warnf("the interactions URL was %s, which will no longer get the bot's commands", s.app.Endpoint)
		}
	}
	s.printf("interactions go to %s", endpoint)
	return nil
}

// checkReady returns nil if the master answers, and has this application's key.
func (s botSetup) checkReady(ctx context.Context, line protocol.Master) error {
	answer, err := client.New(line, protocol.SecretKey{}).Get(ctx, interactions.Path)
	if err != nil {
		return err
	}
	ready, err := client.Decode[protocol.DiscordReadiness](answer)
	if err == nil && ready.PublicKey != s.app.PublicKey {
		err = errors.New("it has another application's key: unset its MASTER_DISCORD_PUBLIC_KEY, " +
			"or give it 5 minutes to read the stored one")
	}
	return err
}
