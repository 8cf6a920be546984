package discord

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/status"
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

// maxChoices is the most that Discord shows.
const maxChoices = 25

func (c choice) holds(typed string) bool { return strings.Contains(strings.ToLower(c.Name), typed) }

// suggest answers with the first choices that contain what has been typed.
func suggest(choices []choice, typed string) response {
	matches := []choice{}
	for _, c := range choices {
		if len(matches) < maxChoices && c.holds(typed) {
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

func (h *handler) ownPublishers(ctx context.Context, in *interaction, _ string) ([]choice, error) {
	owned, err := h.applications.Owned(ctx, in.user())
	return h.publisherChoices(owned, protocol.Approved, protocol.Suspended), err
}

func (h *handler) ownKeys(ctx context.Context, in *interaction, _ string) ([]choice, error) {
	owned, err := h.applications.Owned(ctx, in.user())
	return h.keyChoices(owned), err
}

// candidates returns the publishers among which to look for the typed text.
func (h *handler) candidates(ctx context.Context, status protocol.Status, typed string) ([]registry.Publisher, error) {
	directory, err := h.registry.Directory(ctx)
	if err != nil {
		return nil, err
	}
	return directory.Candidates(ctx, status, typed, 2*maxChoices) // some will have another status
}

func publishersWithStatus(statuses ...protocol.Status) completer {
	var only protocol.Status
	if len(statuses) == 1 {
		only = statuses[0]
	}
	return func(h *handler, ctx context.Context, _ *interaction, typed string) ([]choice, error) {
		found, err := h.candidates(ctx, only, typed)
		return h.publisherChoices(found, statuses...), err
	}
}

func (h *handler) revocableTargets(ctx context.Context, _ *interaction, typed string) ([]choice, error) {
	found, err := h.candidates(ctx, "", typed)
	return slices.Concat(h.publisherChoices(found, protocol.Approved, protocol.Suspended), h.keyChoices(found)), err
}

func isHidden(f registry.Flags) bool   { return f.Hidden }
func isUnranked(f registry.Flags) bool { return f.Unranked }

// serverChoices returns the choices of the reports that pass a test and hold the typed text.
func serverChoices(reports []status.Report, typed string, test func(*status.Report) bool) (choices []choice) {
	for i := range reports {
		r := &reports[i]
		c := newChoice(r.Server.ID, cmp.Or(r.Server.Game.Name, "not running"), r.PublisherName, string(r.Server.Instance))
		if test(r) && c.holds(typed) {
			choices = append(choices, c)
		}
	}
	return choices
}

// searchServers reads batches of servers until it has enough choices. Any publish
// can rename a server, so nothing indexes their names.
func (h *handler) searchServers(ctx context.Context, typed string, test func(*status.Report) bool) (choices []choice, err error) {
	for after := protocol.PublisherID(""); ; {
		batch, err := h.reporter.Batch(ctx, after, servers.BatchSize)
		choices = append(choices, serverChoices(batch.Records, typed, test)...)
		if err != nil || batch.Next == "" || len(choices) >= maxChoices {
			return choices, err
		}
		after = protocol.PublisherID(batch.Next)
	}
}

func serversWithout(flag func(registry.Flags) bool) completer {
	return func(h *handler, ctx context.Context, _ *interaction, typed string) ([]choice, error) {
		// A server whose every publish was refused has no record to flag.
		return h.searchServers(ctx, typed, func(r *status.Report) bool { return !flag(r.Flags) && r.Server.Updated != 0 })
	}
}

func serversWith(flag func(registry.Flags) bool) completer {
	test := func(r *status.Report) bool { return flag(r.Flags) }
	return func(h *handler, ctx context.Context, _ *interaction, typed string) ([]choice, error) {
		flagged, err := h.registry.Flagged(ctx, registry.Span{})
		if err != nil {
			return nil, err
		}
		if len(flagged) > maxChoices { // each takes two round trips, and Discord waits 3 seconds
			return h.searchServers(ctx, typed, test)
		}
		reports, err := h.reporter.ReportsOf(ctx, flagged)
		return serverChoices(reports, typed, test), err
	}
}

func (h *handler) pendingApplications(ctx context.Context, _ *interaction, _ string) (choices []choice, err error) {
	pending, err := h.applications.Pending(ctx)
	for _, a := range pending {
		choices = append(choices, newChoice(a.ID, a.Name, "from "+cmp.Or(a.Contact.DiscordName, "outside Discord")))
	}
	return choices, err
}
