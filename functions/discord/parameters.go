package discord

import (
	"context"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
)

// parameter is an option of a command.
type parameter struct {
	discordgo.ApplicationCommandOption
	menu     func(*config.Discord) []string
	complete completer
}

// completer returns values that an option could take. It may leave out those that lack the typed text.
type completer func(h *handler, ctx context.Context, in *interaction, typed string) ([]choice, error)

var (
	userParameter   = required(discordgo.ApplicationCommandOptionUser, "user", "The user, or their Discord id")
	reasonParameter = textParameter("reason", "The reason, which they will see. No accents or emoji",
		protocol.MaxMessage).optional()
	lengthParameter = textParameter("for", "End it automatically after this long, such as 12h, 7d or 2w", 20).optional()
)

func required(kind discordgo.ApplicationCommandOptionType, name, help string) parameter {
	return parameter{ApplicationCommandOption: discordgo.ApplicationCommandOption{
		Type: kind, Name: name, Description: help, Required: true,
	}}
}

func textParameter(name, help string, maxLength int) parameter {
	p := required(discordgo.ApplicationCommandOptionString, name, help)
	p.MaxLength = maxLength
	return p
}

func number(name, help string, maxValue float64) parameter {
	p := required(discordgo.ApplicationCommandOptionInteger, name, help)
	p.MinValue, p.MaxValue = new(1.0), maxValue
	return p
}

// menu is a parameter with a fixed list of values.
func menu(name, help string, values func(*config.Discord) []string) parameter {
	p := required(discordgo.ApplicationCommandOptionString, name, help)
	p.menu = values
	return p
}

// autocomplete is a parameter whose values are suggested as the user types.
func autocomplete(name, help string, complete completer) parameter {
	p := required(discordgo.ApplicationCommandOptionString, name, help)
	p.Autocomplete, p.complete = true, complete
	return p
}

func (p parameter) optional() parameter {
	p.Required = false
	return p
}

func (p parameter) describe(s *config.Discord) *discordgo.ApplicationCommandOption {
	option := p.ApplicationCommandOption
	if p.menu != nil {
		for _, value := range p.menu(s) {
			option.Choices = append(option.Choices, &discordgo.ApplicationCommandOptionChoice{Name: value, Value: value})
		}
	}
	return &option
}

//nolint:revive // a step takes the handler first, as a method does
func (p parameter) suggest(h *handler, ctx context.Context, in *interaction) (response, error) {
	typed := optionID[string](in, p.Name)
	choices, err := p.complete(h, ctx, in, typed)
	return suggest(choices, typed), err
}
