package discordtest

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"
)

// Message is a message, or the data of any other answer to an interaction.
type Message struct {
	ID              string                            `json:"id,omitempty"`
	Channel         string                            `json:"channel_id,omitempty"`
	Content         string                            `json:"content"`
	Embeds          []discordgo.MessageEmbed          `json:"embeds"`
	Components      []Component                       `json:"components"`
	AllowedMentions *discordgo.MessageAllowedMentions `json:"allowed_mentions,omitempty"`
	Flags           discordgo.MessageFlags            `json:"flags"`
	Nonce           string                            `json:"nonce,omitempty"`
	EnforceNonce    bool                              `json:"enforce_nonce,omitempty"`

	CustomID string   `json:"custom_id,omitempty"` // of a form
	Title    string   `json:"title,omitempty"`     // of a form
	Choices  []Choice `json:"choices,omitempty"`   // of a completion

	posted time.Time
}

// Component is a row, a button, a label or a text input.
type Component struct {
	Type        discordgo.ComponentType `json:"type"`
	ID          int                     `json:"id,omitempty"`
	CustomID    string                  `json:"custom_id,omitempty"`
	Label       string                  `json:"label,omitempty"`
	Description string                  `json:"description,omitempty"`
	Placeholder string                  `json:"placeholder,omitempty"`
	Value       string                  `json:"value,omitempty"`
	Style       int                     `json:"style,omitempty"`
	Required    bool                    `json:"required,omitempty"`
	MinLength   int                     `json:"min_length,omitempty"`
	MaxLength   int                     `json:"max_length,omitempty"`
	Components  []Component             `json:"components,omitempty"` // of a row
	Component   *Component              `json:"component,omitempty"`  // of a label
}

const labelComponent discordgo.ComponentType = 18

// Choice is one entry of a menu or a completion.
type Choice struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Command is a registered command, or one of its subcommands or options.
type Command struct {
	Type         discordgo.ApplicationCommandOptionType `json:"type"`
	Name         string                                 `json:"name"`
	Description  string                                 `json:"description"`
	Required     bool                                   `json:"required"`
	Autocomplete bool                                   `json:"autocomplete"`
	Choices      []Choice                               `json:"choices"`
	Options      []Command                              `json:"options"`
}

// Option is what a user gives a command.
type Option struct {
	Type    discordgo.ApplicationCommandOptionType `json:"type"`
	Name    string                                 `json:"name"`
	Value   json.RawMessage                        `json:"value,omitempty"`
	Focused bool                                   `json:"focused,omitempty"`
	Options []Option                               `json:"options,omitempty"`
}

// Text returns a string option.
func Text(name, value string) Option {
	return option(discordgo.ApplicationCommandOptionString, name, value)
}

// Number returns an integer option.
func Number(name string, value int) Option {
	return option(discordgo.ApplicationCommandOptionInteger, name, value)
}

// Person returns a user option.
func Person(name, id string) Option { return option(discordgo.ApplicationCommandOptionUser, name, id) }

func option[T string | int](kind discordgo.ApplicationCommandOptionType, name string, value T) Option {
	data, _ := json.Marshal(value) // strings and numbers always encode
	return Option{Type: kind, Name: name, Value: data}
}

// Text returns all that a reader sees of the message, but its buttons.
func (m Message) Text() string {
	parts := []string{m.Content}
	for _, e := range m.Embeds {
		parts = append(parts, e.Title, e.Description)
		for _, field := range e.Fields {
			parts = append(parts, field.Name, field.Value)
		}
		if e.Footer != nil {
			parts = append(parts, e.Footer.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// Buttons returns the message's buttons.
func (m Message) Buttons() (buttons []Component) {
	for _, row := range m.Components {
		buttons = append(buttons, row.Components...)
	}
	return buttons
}

// Inputs returns a form's text inputs, by their ids.
func (m Message) Inputs() map[string]Component {
	inputs := map[string]Component{}
	for _, label := range m.Components {
		if label.Component != nil {
			inputs[label.Component.CustomID] = *label.Component
		}
	}
	return inputs
}
