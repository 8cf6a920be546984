package discord

import (
	"encoding/json"
	"strings"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/discord"
)

// interaction holds the fields that the master reads from Discord's request.
// discordgo's own type can't decode a form whose inputs are in labels.
type interaction struct {
	ID     string                    `json:"id"`
	Type   discordgo.InteractionType `json:"type"`
	Guild  string                    `json:"guild_id"`
	Member struct {
		User struct {
			ID   string `json:"id"`
			Name string `json:"username"`
		} `json:"user"`
		Roles []string `json:"roles"`
	} `json:"member"` // none in a direct message
	Message *struct {
		Flags discordgo.MessageFlags `json:"flags"`
	} `json:"message"` // that the button is on
	Data struct {
		Name       string      `json:"name"`
		Options    []option    `json:"options"`
		CustomID   string      `json:"custom_id"`
		Components []component `json:"components"`
	} `json:"data"`

	// These two are set after decoding.
	actionKey discord.ActionKey
	action    discord.Action // of a button or a form
}

type option struct {
	Type    discordgo.ApplicationCommandOptionType `json:"type"`
	Name    string                                 `json:"name"`
	Value   json.RawMessage                        `json:"value"`
	Focused bool                                   `json:"focused"`
	Options []option                               `json:"options"`
}

// component is a text input, or the label or row that holds one.
type component struct {
	CustomID string      `json:"custom_id"`
	Value    string      `json:"value"`
	InLabel  *component  `json:"component"`
	InRow    []component `json:"components"`
}

func (in *interaction) user() string { return in.Member.User.ID }

// actor names an approver or an admin, for the audit trail.
func (in *interaction) actor() audit.Actor {
	return audit.Actor{Via: audit.Discord, Name: in.Member.User.Name, DiscordID: in.user()}
}

// command returns the command's whole name, such as "key add", and its options.
func (in *interaction) command() (string, []option) {
	if options := in.Data.Options; len(options) == 1 && options[0].Type == discordgo.ApplicationCommandOptionSubCommand {
		return in.Data.Name + " " + options[0].Name, options[0].Options
	}
	return in.Data.Name, in.Data.Options
}

// optionValue returns an option's value. One that is absent, or of another type, is zero.
func optionValue[T string | int](in *interaction, name string) (value T) {
	_, options := in.command()
	for _, o := range options {
		if o.Name == name && json.Unmarshal(o.Value, &value) == nil {
			break
		}
	}
	return value
}

// optionID returns an option that is an id, however it was pasted.
func optionID[ID ~string](in *interaction, name string) ID {
	return ID(strings.ToLower(strings.Trim(optionValue[string](in, name), " `")))
}

// inputText returns what a form's input holds.
func (in *interaction) inputText(id field) string {
	for _, holder := range in.Data.Components {
		inputs := holder.InRow
		if holder.InLabel != nil {
			inputs = []component{*holder.InLabel}
		}
		for _, input := range inputs {
			if input.CustomID == string(id) {
				return input.Value
			}
		}
	}
	return ""
}

// arg returns one of the action's arguments, or "" if it has fewer.
func (in *interaction) arg(i int) string {
	if i >= len(in.action.Args) {
		return ""
	}
	return in.action.Args[i]
}

func (in *interaction) button(label string, style discordgo.ButtonStyle, action discord.Action) discordgo.Button {
	return discordgo.Button{Label: label, Style: style, CustomID: in.actionKey.Sign(action)}
}
