package discord

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

type choice struct {
	Name  string `json:"name"` // shown as plain text
	Value string `json:"value"`
}

// newChoice shows an id after the words that describe it.
func newChoice[ID ~string](id ID, words ...string) choice {
	const longest = 100
	return choice{protocol.Sanitize(strings.Join(words, ", "), longest-len(id)-3) + " (" + string(id) + ")", string(id)}
}

// suggest answers with the first choices that hold what has been typed.
func suggest(choices []choice, typed string) response {
	const most = 25
	matches := []choice{}
	for _, c := range choices {
		if len(matches) < most && strings.Contains(strings.ToLower(c.Name), typed) {
			matches = append(matches, c)
		}
	}
	return response{discordgo.InteractionApplicationCommandAutocompleteResult, completion{matches}}
}

func (d *desk) publisherChoices(publishers []registry.Publisher, statuses ...protocol.Status) (choices []choice) {
	for _, p := range publishers {
		if status := d.Registry.Standing(p).Status; slices.Contains(statuses, status) {
			choices = append(choices, newChoice(p.ID, p.Name, string(status)))
		}
	}
	slices.SortFunc(choices, func(a, b choice) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return choices
}

func (d *desk) keyChoices(publishers []registry.Publisher) (choices []choice) {
	for _, p := range publishers {
		for _, id := range d.Registry.ActiveKeys(p) {
			choices = append(choices, newChoice(id, "a key of "+p.Name))
		}
	}
	return choices
}

func (d *desk) ownPublishers(ctx context.Context, in *interaction) ([]choice, error) {
	owned, err := d.Registry.Owned(ctx, in.user())
	return d.publisherChoices(owned, protocol.Approved, protocol.Suspended), err
}

func (d *desk) ownKeys(ctx context.Context, in *interaction) ([]choice, error) {
	owned, err := d.Registry.Owned(ctx, in.user())
	return d.keyChoices(owned), err
}

func publishersThatAre(statuses ...protocol.Status) completer {
	return func(d *desk, ctx context.Context, _ *interaction) ([]choice, error) {
		all, err := d.Registry.Publishers(ctx)
		return d.publisherChoices(all, statuses...), err
	}
}

func (d *desk) revocable(ctx context.Context, _ *interaction) ([]choice, error) {
	all, err := d.Registry.Publishers(ctx)
	return slices.Concat(d.publisherChoices(all, protocol.Approved, protocol.Suspended), d.keyChoices(all)), err
}

func serversThatAre(hidden bool) completer {
	return func(d *desk, ctx context.Context, _ *interaction) (choices []choice, err error) {
		reports, err := d.Status.Reports(ctx, "")
		for _, r := range reports {
			// A server whose every publish was refused has no record to hide.
			if r.Flags.Hidden == hidden && (hidden || r.Server.Updated != 0) {
				choices = append(choices, newChoice(r.Server.ID, cmp.Or(r.Server.Game.Name, "not running"), r.PublisherName, string(r.Server.Instance)))
			}
		}
		return choices, err
	}
}

func (d *desk) pendingApplications(ctx context.Context, _ *interaction) (choices []choice, err error) {
	all, err := d.Registry.Applications(ctx)
	for _, a := range all {
		if a.Status == protocol.Pending {
			choices = append(choices, newChoice(a.ID, a.Name, "from "+cmp.Or(a.Contact.DiscordName, "outside Discord")))
		}
	}
	return choices, err
}
