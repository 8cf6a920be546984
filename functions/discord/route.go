package discord

import (
	"context"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
)

// audience is who may take a step.
type audience int

const (
	members audience = iota + 1
	approvers
	admins
)

func (a audience) check(s *config.Discord, roles []string) error {
	switch {
	case a == members, a == approvers && s.IsApprover(roles), a == admins && s.IsAdmin(roles):
		return nil
	case a == approvers:
		return forbid("only a member with an approver's role may do this (the master's MASTER_DISCORD_APPROVER_ROLES)")
	default:
		return forbid("only a member with an admin's role may do this (the master's MASTER_DISCORD_ADMIN_ROLES)")
	}
}

// step is one thing that a member can do.
type step struct {
	who audience
	run func(*handler, context.Context, *interaction) (response, error)
}

// The verbs of the buttons and forms that only this package makes, with their arguments.
const (
	verbApply        discord.Verb = "apply"      // nonce, region, servers
	verbAddKey       discord.Verb = "addkey"     // nonce, publisher
	verbRevokeOwnKey discord.Verb = "revokemine" // key
	verbWithdraw     discord.Verb = "withdraw"   // application
	verbStatus       discord.Verb = "status"     // page
	verbRevoke       discord.Verb = "revoke"     // publisher or key, the id of the interaction that asked
	verbNameRule     discord.Verb = "namerule"   // the id of the interaction that asked
	verbHistory      discord.Verb = "history"    // off or erase, publisher
	verbServers      discord.Verb = "servers"
	verbCancel       discord.Verb = "cancel"
)

// buttons and forms give the step for a pressed button and for a submitted form.
var buttons = map[discord.Verb]step{
	verbApply:        {members, (*handler).openApplication},
	verbAddKey:       {members, (*handler).openNewKey},
	verbRevokeOwnKey: {members, (*handler).revokeOwnKey},
	verbWithdraw:     {members, (*handler).withdraw},
	verbStatus:       {members, (*handler).status},
	verbHistory:      {members, (*handler).confirmHistory},
	verbServers:      {members, (*handler).showServers},
	verbCancel:       {members, (*handler).cancel},
	discord.Approve:  {approvers, (*handler).approve},
	discord.Deny:     {approvers, (*handler).openDenial},
	verbRevoke:       {admins, (*handler).revoke},
	verbNameRule:     {admins, (*handler).addNameRule},
}

var forms = map[discord.Verb]step{
	verbApply:    {members, (*handler).submitApplication},
	verbAddKey:   {members, (*handler).submitNewKey},
	discord.Deny: {approvers, (*handler).deny},
}

var errUnknownCommand = refuse(`this master has no such command: whoever runs it should run "opence-master discord setup"`)

// route finds the step that an interaction asks for.
func route(in *interaction) (step, error) {
	switch in.Type {
	case discordgo.InteractionMessageComponent:
		return routeAction(in, buttons)
	case discordgo.InteractionModalSubmit:
		return routeAction(in, forms)
	}
	name, options := in.command()
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	if i < 0 {
		return step{}, errUnknownCommand
	}
	c := commands[i]
	if in.Type == discordgo.InteractionApplicationCommand {
		return c.step, nil
	}
	for _, p := range c.parameters {
		focused := slices.ContainsFunc(options, func(o option) bool { return o.Focused && o.Name == p.Name })
		if focused && p.complete != nil {
			return step{c.who, p.suggest}, nil
		}
	}
	return step{}, errUnknownCommand
}

func routeAction(in *interaction, steps map[discord.Verb]step) (step, error) {
	var signed bool
	id, _, _ := strings.Cut(in.Data.CustomID, draftSeparator)
	in.action, signed = in.actionKey.Verify(id)
	next, known := steps[in.action.Verb]
	if !signed || !known {
		return step{}, refuse("this master did not make that button or form: run the command again")
	}
	return next, nil
}
