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

// choice is one suggestion for an option that is being typed.
type choice struct {
	Name  string `json:"name"` // shown as plain text
	Value string `json:"value"`
}

// newChoice shows an id after the labels that describe it.
func newChoice[ID ~string](id ID, labels ...string) choice {
	const maxLength = 100
	name := protocol.Sanitize(strings.Join(labels, ", "), maxLength-len(id)-3)
	return choice{Name: name + " (" + string(id) + ")", Value: string(id)}
}

// suggest answers with the first choices that contain what has been typed.
func suggest(choices []choice, typed string) response {
	const maxChoices = 25
	matches := []choice{}
	for _, c := range choices {
		if len(matches) < maxChoices && strings.Contains(strings.ToLower(c.Name), typed) {
			matches = append(matches, c)
		}
	}
	return response{Type: discordgo.InteractionApplicationCommandAutocompleteResult, Data: completion{matches}}
}

func (h *handler) publisherChoices(publishers []registry.Publisher, statuses ...protocol.Status) (choices []choice) {
	for _, p := range publishers {
		if status := h.registry.Standing(p).Status; slices.Contains(statuses, status) {
			choices = append(choices, newChoice(p.ID, p.Name, string(status)))
		}
	}
	slices.SortFunc(choices, func(a, b choice) int { return cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)) })
	return choices
}

func (h *handler) keyChoices(publishers []registry.Publisher) (choices []choice) {
	for _, p := range publishers {
		for _, id := range h.registry.ActiveKeys(p) {
			choices = append(choices, newChoice(id, "a key of "+p.Name))
		}
	}
	return choices
}

func (h *handler) ownPublishers(ctx context.Context, in *interaction) ([]choice, error) {
	owned, err := h.applications.Owned(ctx, in.user())
	return h.publisherChoices(owned, protocol.Approved, protocol.Suspended), err
}

func (h *handler) ownKeys(ctx context.Context, in *interaction) ([]choice, error) {
	owned, err := h.applications.Owned(ctx, in.user())
	return h.keyChoices(owned), err
}

func publishersWithStatus(statuses ...protocol.Status) completer {
	return func(h *handler, ctx context.Context, _ *interaction) ([]choice, error) {
		all, err := h.registry.Publishers(ctx)
		return h.publisherChoices(all, statuses...), err
	}
}

func (h *handler) revocableTargets(ctx context.Context, _ *interaction) ([]choice, error) {
	all, err := h.registry.Publishers(ctx)
	return slices.Concat(h.publisherChoices(all, protocol.Approved, protocol.Suspended), h.keyChoices(all)), err
}

func serversWithHidden(hidden bool) completer {
	return serversWithFlag(func(f registry.Flags) bool { return f.Hidden }, hidden)
}

func serversWithUnranked(unranked bool) completer {
	return serversWithFlag(func(f registry.Flags) bool { return f.Unranked }, unranked)
}

func serversWithFlag(flag func(registry.Flags) bool, set bool) completer {
	return func(h *handler, ctx context.Context, _ *interaction) (choices []choice, err error) {
		reports, err := h.reporter.Reports(ctx, "")
		for _, r := range reports {
			// A server whose every publish was refused has no record to flag.
			if flag(r.Flags) == set && (set || r.Server.Updated != 0) {
				name := cmp.Or(r.Server.Game.Name, "not running")
				choices = append(choices, newChoice(r.Server.ID, name, r.PublisherName, string(r.Server.Instance)))
			}
		}
		return choices, err
	}
}

func (h *handler) pendingApplications(ctx context.Context, _ *interaction) (choices []choice, err error) {
	all, err := h.applications.All(ctx)
	for _, a := range all {
		if a.Status == protocol.Pending {
			choices = append(choices, newChoice(a.ID, a.Name, "from "+cmp.Or(a.Contact.DiscordName, "outside Discord")))
		}
	}
	return choices, err
}
