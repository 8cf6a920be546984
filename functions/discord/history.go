package discord

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
)

// What an owner can do with /history.
const (
	historyOn    = "on"
	historyOff   = "off"
	historyErase = "erase"
)

// askHistory answers /history. Whatever erases asks first.
func (h *handler) askHistory(ctx context.Context, in *interaction) (response, error) {
	owned, err := h.applications.Owned(ctx, in.user())
	if err != nil {
		return response{}, err
	}
	p, err := in.chosenPublisher(owned, "you own no such publisher: see /status")
	if err != nil {
		return response{}, err
	}
	id, name, change := p.ID, discord.Quote(p.Name), optionValue[string](in, "change")
	action := discord.NewAction(verbHistory, change, string(id))
	const erases = "This deletes its servers' figures, games and places in the rankings. **This can't be undone.**"
	switch change {
	case historyOff:
		return in.confirm(fmt.Sprintf("Erase the history of %s, and keep no more? %s", name, erases),
			"Erase and turn off", action), nil
	case historyErase:
		return in.confirm(fmt.Sprintf("Erase the history of %s? %s", name, erases), "Erase", action), nil
	case historyOn:
		return h.changeHistory(ctx, in, change, id)
	case "":
		choice, err := h.history.Choice(ctx, id)
		state := historyOn
		if choice.Off || !h.history.Enabled() {
			state = historyOff
		}
		return private(discord.Message{Text: fmt.Sprintf("The history of %s is **%s**.", name, state)}), err
	}
	return response{}, protocol.BadField("change", "must be on, off or erase")
}

func (h *handler) confirmHistory(ctx context.Context, in *interaction) (response, error) {
	return h.changeHistory(ctx, in, in.arg(0), protocol.PublisherID(in.arg(1)))
}

func (h *handler) changeHistory(ctx context.Context, in *interaction, change string, id protocol.PublisherID,
) (response, error) {
	owner, err := h.applications.AsOwner(ctx, in.user(), id)
	if err != nil {
		return response{}, err
	}
	switch change {
	case historyOff:
		return in.report(h.history.TurnOff(ctx, owner, id))
	case historyErase:
		return in.report(h.history.Erase(ctx, owner, id))
	}
	return in.report(h.history.TurnOn(ctx, owner, id))
}
