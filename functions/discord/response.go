package discord

import (
	"context"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/discord"
)

// response answers an interaction.
type response struct {
	Type discordgo.InteractionResponseType `json:"type"`
	Data responseData                      `json:"data,omitempty"`
}

// responseData is a message, a modal or a completion.
type responseData interface{ isResponseData() }

type (
	message    discord.Body
	completion struct {
		Choices []choice `json:"choices"`
	}
)

func (message) isResponseData() {}

func (modal) isResponseData() {}

func (completion) isResponseData() {}

// private answers with a new message that only the user sees.
func private(m discord.Message) response {
	body := m.Body()
	body.Flags |= discordgo.MessageFlagsEphemeral
	return response{Type: discordgo.InteractionResponseChannelMessageWithSource, Data: message(body)}
}

// replace answers in place of the message whose button was pressed, or for a command, privately.
func (in *interaction) replace(m discord.Message) response {
	if in.Message == nil {
		return private(m)
	}
	// Without flags of its own an edit keeps the old ones, which may suppress its embed.
	body := m.Body()
	body.Flags |= in.Message.Flags & discordgo.MessageFlagsEphemeral
	return response{Type: discordgo.InteractionResponseUpdateMessage, Data: message(body)}
}

// report answers with an operation's outcome.
func (in *interaction) report(outcome audit.Outcome, err error) (response, error) {
	text := "**No change:** "
	if outcome.Changed {
		text = "**Done:** "
	}
	text += discord.Escape(outcome.Summary) + "."
	if outcome.Warning != "" {
		text += "\n⚠️ Note that " + discord.Escape(outcome.Warning) + "."
	}
	return in.replace(discord.Message{Text: text}), err
}

// confirm asks before something that can't be undone.
func (in *interaction) confirm(question, label string, action discord.Action) response {
	return private(discord.Message{Text: question, Buttons: []discordgo.Button{
		in.button(label, discordgo.DangerButton, action),
		in.button("Cancel", discordgo.SecondaryButton, discord.NewAction(verbCancel)),
	}})
}

func (*handler) cancel(_ context.Context, in *interaction) (response, error) {
	return in.replace(discord.Message{Text: "Cancelled. Nothing has changed."}), nil
}
