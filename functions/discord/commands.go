package discord

import (
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers/namerules"
)

// command is a slash command, or with a space in its name, a subcommand.
type command struct {
	name, help string
	step
	parameters []parameter
}

var commands = []command{
	{"apply", "Apply to have your game servers listed", step{members, (*handler).apply}, []parameter{
		menu("region", "Where your servers are", func(s *config.Discord) []string { return s.Regions }),
		number("servers", "How many servers you will run at once", applications.MaxServersAsked)}},
	{"withdraw", "Take back your pending application", step{members, (*handler).askWithdraw}, nil},
	{"status", "See your application, keys and servers, and why a server isn't listed", step{members, (*handler).status}, nil},
	{"alerts", "Get a direct message when a server of yours vanishes or stays unreachable",
		step{members, (*handler).alerts}, []parameter{
			menu("turn", "On or off", func(*config.Discord) []string { return []string{"on", "off"} })}},
	{"history", "See whether your servers' history is kept, or turn it off or erase it", step{members, (*handler).askHistory},
		[]parameter{
			menu("change", "Turning it off also erases it", func(*config.Discord) []string {
				return []string{historyOn, historyOff, historyErase}
			}).optional(),
			autocomplete("publisher", "Which publisher, if you own several", (*handler).ownPublishers).optional()}},
	{"key add", "Give your publisher a new key", step{members, (*handler).askNewKey}, []parameter{
		autocomplete("publisher", "Which publisher, if you own several", (*handler).ownPublishers).optional()}},
	{"key revoke", "Revoke a lost or leaked key of yours, for good", step{members, (*handler).askRevokeOwnKey}, []parameter{
		autocomplete("key", "The key's id", (*handler).ownKeys)}},

	{"servers", "See who is playing now", step{members, (*handler).showServers}, nil},
	{"notify start", "Get a direct message when enough people are playing, at most once a day",
		step{members, (*handler).startAlert}, []parameter{
			number("players", "How many players, on all servers together", players.MaxAlertPlayers)}},
	{"notify stop", "Stop those messages, and delete your request", step{members, (*handler).stopAlert}, nil},

	{"review", "Approvers: show a pending application, with its buttons", step{approvers, (*handler).review}, []parameter{
		autocomplete("application", "Which application, if not the oldest", (*handler).pendingApplications).optional()}},

	{"admin", "Admins: get a link that signs you in to the admin pages", step{admins, (*handler).signIn}, nil},
	{"mod suspend", "Unlist a publisher's servers, for a time or until resumed", step{admins, (*handler).suspend}, []parameter{
		autocomplete("publisher", "Its name or id", publishersWithStatus(protocol.Approved, protocol.Suspended)),
		reasonParameter, lengthParameter}},
	{"mod resume", "Lift this master's suspension of a publisher", step{admins, (*handler).resume}, []parameter{
		autocomplete("publisher", "Its name or id", publishersWithStatus(protocol.Suspended))}},
	{"mod revoke", "Revoke a publisher, or one key, for good", step{admins, (*handler).askRevoke}, []parameter{
		autocomplete("target", "A publisher, or a key's id", (*handler).revocableTargets), reasonParameter}},
	{"mod quota", "Set how many live servers a publisher may have", step{admins, (*handler).quota}, []parameter{
		autocomplete("publisher", "Its name or id", publishersWithStatus(protocol.Approved, protocol.Suspended)),
		number("servers", "The new quota", registry.MaxQuota)}},
	{"mod hide", "Keep a server off the list, under any instance or key", step{admins, (*handler).hide}, []parameter{
		autocomplete("server", "Its name or id", serversWithout(isHidden)), reasonParameter, lengthParameter}},
	{"mod unhide", "Let a hidden server be listed again", step{admins, (*handler).unhide}, []parameter{
		autocomplete("server", "Its name or id", serversWith(isHidden))}},
	{"mod unrank", "Leave a server out of the rankings, but on the list", step{admins, (*handler).unrank}, []parameter{
		autocomplete("server", "Its name or id", serversWithout(isUnranked))}},
	{"mod rank", "Put a server back in the rankings", step{admins, (*handler).rank}, []parameter{
		autocomplete("server", "Its name or id", serversWith(isUnranked))}},
	{"mod add-rule", "Block or reserve words in the list", step{admins, (*handler).askNameRule}, []parameter{
		textParameter("words", "A word, or several that go together", namerules.MaxWords), reasonParameter,
		autocomplete("reserve-for", "The one publisher that may show them", publishersWithStatus(protocol.Approved)).optional()}},
	{"mod remove-rule", "Remove the rule for some words", step{admins, (*handler).removeNameRule}, []parameter{
		autocomplete("words", "The rule's words", (*handler).nameRules)}},
	{"mod note", "Show the private notes on a publisher, or add one", step{admins, (*handler).note}, []parameter{
		autocomplete("publisher", "Its name or id",
			publishersWithStatus(protocol.Approved, protocol.Suspended, protocol.Revoked)),
		textParameter("text", "A note to add, which only admins see", registry.MaxNote).optional()}},
	{"mod block", "Keep a user from applying", step{admins, (*handler).block}, []parameter{userParameter, reasonParameter}},
	{"mod unblock", "Let a blocked user apply again", step{admins, (*handler).unblock}, []parameter{userParameter}},
}

var groupHelp = map[string]string{
	"key":    "Replace your publisher's keys",
	"notify": "Be told when people are playing",
	"mod":    "Admins: moderate publishers, servers and applicants",
}

// Commands returns the commands to register. Every member sees them all:
// Discord can hide a command by permission, but only a guild's admin can by role.
func Commands(s *config.Discord) []discordgo.ApplicationCommand {
	var all []discordgo.ApplicationCommand
	for _, c := range commands {
		options := []*discordgo.ApplicationCommandOption{}
		for _, p := range c.parameters {
			options = append(options, p.describe(s))
		}
		group, name, nested := strings.Cut(c.name, " ")
		if !nested {
			all = append(all, discordgo.ApplicationCommand{Name: c.name, Description: c.help, Options: options})
			continue
		}
		i := slices.IndexFunc(all, func(other discordgo.ApplicationCommand) bool { return other.Name == group })
		if i < 0 {
			i = len(all)
			all = append(all, discordgo.ApplicationCommand{Name: group, Description: groupHelp[group]})
		}
		all[i].Options = append(all[i].Options, &discordgo.ApplicationCommandOption{
			Type: discordgo.ApplicationCommandOptionSubCommand, Name: name, Description: c.help, Options: options})
	}
	return all
}
