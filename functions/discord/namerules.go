package discord

import (
	"context"
	"fmt"
	"strings"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/servers/namerules"
)

// The fields of the draft that holds a rule until it is confirmed.
const (
	fieldWords     field = "words"
	fieldPublisher field = "publisher"
)

func ruleOf(typed draft) []namerules.Rule {
	return []namerules.Rule{{
		Words: typed[fieldWords], ReservedFor: protocol.PublisherID(typed[fieldPublisher]), Reason: typed[fieldReason],
	}}
}

// askNameRule answers /mod add-rule with the live servers that the rule would hide.
func (h *handler) askNameRule(ctx context.Context, in *interaction) (response, error) {
	owner, err := h.names.OptionalPublisher(ctx, optionID[string](in, "reserve-for"))
	if err != nil {
		return response{}, err
	}
	typed := draft{
		fieldWords: optionValue[string](in, "words"), fieldPublisher: string(owner),
		fieldReason: in.reason(),
	}
	preview, err := h.servers.PreviewRules(ctx, ruleOf(typed))
	if err != nil {
		return response{}, err
	}
	if len(preview.New) == 0 {
		return response{}, refuse("there is a rule for those words already")
	}
	rule := preview.New[0]
	lines := []string{"Block " + discord.Quote(rule.Words) + "?", "This would hide no live server."}
	if rule.ReservedFor != "" {
		lines[0] = fmt.Sprintf("Reserve %s for `%s`?", discord.Quote(rule.Words), rule.ReservedFor)
	}
	if len(preview.Hides) > 0 {
		lines[1] = "This would hide:"
	}
	const shown = 12 // so that the message fits Discord's limit
	for _, b := range preview.Hides[:min(shown, len(preview.Hides))] {
		lines = append(lines, fmt.Sprintf("- %s of %s, for its %s",
			discord.Quote(b.Server.Game.Name), discord.Quote(b.PublisherName), b.Match.Field))
	}
	if len(preview.Hides) > shown {
		lines = append(lines, fmt.Sprintf("- and %d more, which the admin pages show", len(preview.Hides)-shown))
	}
	action := discord.NewAction(verbNameRule, in.ID)
	return in.confirm(strings.Join(lines, "\n"), "Save the rule", action), h.saveDraft(ctx, in, action, typed)
}

func (h *handler) addNameRule(ctx context.Context, in *interaction) (response, error) {
	typed, err := h.confirmed(ctx, in, "/mod add-rule")
	if err != nil {
		return response{}, err
	}
	return in.report(h.servers.AddRules(ctx, in.actor(), ruleOf(typed)))
}

func (h *handler) removeNameRule(ctx context.Context, in *interaction) (response, error) {
	return in.report(h.servers.RemoveRules(ctx, in.actor(), []string{optionValue[string](in, "words")}))
}

func (h *handler) nameRules(ctx context.Context, _ *interaction, _ string) (choices []choice, err error) {
	set, err := h.servers.NameRules(ctx)
	if err != nil {
		return nil, err
	}
	for _, rule := range set.Sorted() {
		choices = append(choices, choice{Name: rule.Words, Value: rule.Words})
	}
	return choices, nil
}
