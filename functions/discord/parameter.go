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

// completer returns every value that an option could take.
type completer func(*handler, context.Context, *interaction) ([]choice, error)

var (
	userParameter   = required(discordgo.ApplicationCommandOptionUser, "user", "Who, or their id")
	reasonParameter = parameter{ApplicationCommandOption: discordgo.ApplicationCommandOption{
		Type: discordgo.ApplicationCommandOptionString, Name: "reason",
		Description: "Why, in plain ASCII: they will see it", MaxLength: protocol.MaxMessage,
	}}
)

func required(kind discordgo.ApplicationCommandOptionType, name, help string) parameter {
	return parameter{ApplicationCommandOption: discordgo.ApplicationCommandOption{
		Type: kind, Name: name, Description: help, Required: true,
	}}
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
			item := &discordgo.ApplicationCommandOptionChoice{Name: value, Value: value}
			option.Choices = append(option.Choices, item)
		}
	}
	return &option
}

//nolint:revive // a step takes the handler first, as a method does
func (p parameter) suggest(h *handler, ctx context.Context, in *interaction) (response, error) {
	choices, err := p.complete(h, ctx, in)
	return suggest(choices, optionID[string](in, p.Name)), err
}
