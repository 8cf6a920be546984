package discordtest

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/bwmarrin/discordgo"
)

func within(what string, n, least, most int) error {
	if n < least || n > most {
		return fmt.Errorf("%s: %d is not from %d to %d", what, n, least, most)
	}
	return nil
}

func length(what, text string, least, most int) error {
	return within("the length of "+what, utf8.RuneCountInString(text), least, most)
}

func require(holds bool, rule string) error {
	if !holds {
		return errors.New(rule)
	}
	return nil
}

// check holds a message to Discord's limits, and to the master's own rule that it pings nobody.
func (m *Message) check() error {
	mentions := m.AllowedMentions
	pingsNobody := mentions != nil && mentions.Parse != nil && len(mentions.Parse)+len(mentions.Users)+len(mentions.Roles) == 0
	faults := []error{
		length("content", m.Content, 0, 2000),
		length("nonce", m.Nonce, 0, 25),
		within("embeds", len(m.Embeds), 0, 10),
		within("rows", len(m.Components), 0, 5),
		length("the embeds", Message{Embeds: m.Embeds}.Text(), 0, 6000),
		require(m.Content != "" || len(m.Embeds) > 0, "the message is empty"),
		require(pingsNobody, "the message may ping"),
	}
	for _, e := range m.Embeds {
		faults = append(faults, length("a title", e.Title, 0, 256), length("a description", e.Description, 0, 4096),
			within("fields", len(e.Fields), 0, 25))
		for _, field := range e.Fields {
			faults = append(faults, length("a field's name", field.Name, 1, 256),
				length("the field "+field.Name, field.Value, 1, 1024))
		}
	}
	seen := map[string]bool{}
	for _, row := range m.Components {
		faults = append(faults, require(row.Type == discordgo.ActionsRowComponent, "a component is outside a row"),
			within("a row", len(row.Components), 1, 5))
		for _, b := range row.Components {
			faults = append(faults, length("a button's label", b.Label, 1, 80), length("custom_id", b.CustomID, 1, 100),
				within("a button's style", b.Style, 1, 4), require(!seen[b.CustomID], "two buttons have one custom_id"))
			seen[b.CustomID] = true
		}
	}
	return errors.Join(faults...)
}

func (m *Message) checkForm() error {
	faults := []error{
		length("custom_id", m.CustomID, 1, 100),
		length("the title", m.Title, 1, 45),
		within("inputs", len(m.Components), 1, 5),
		require(len(m.Inputs()) == len(m.Components), "each input needs a label and an id of its own"),
	}
	for _, label := range m.Components {
		faults = append(faults, require(label.Type == labelComponent, "an input is outside a label"),
			length("a label", label.Label, 1, 45), length("a label's description", label.Description, 0, 100))
	}
	for id, input := range m.Inputs() {
		isBareInput := input.Type == discordgo.TextInputComponent && input.Label == ""
		faults = append(faults, require(isBareInput, "a label holds one text input, with no label of its own"),
			length("custom_id", id, 1, 100), length("a placeholder", input.Placeholder, 0, 100),
			within("an input's style", input.Style, 1, 2), within("max_length", input.MaxLength, 0, 4000))
		if input.Value != "" {
			faults = append(faults, length("the value of "+id, input.Value, input.MinLength, cmp.Or(input.MaxLength, 4000)))
		}
	}
	return errors.Join(faults...)
}

func checkChoices(choices []Choice) error {
	faults := []error{within("choices", len(choices), 0, 25)}
	for _, c := range choices {
		faults = append(faults, length("a choice's name", c.Name, 1, 100), length("a choice's value", c.Value, 1, 100))
	}
	return errors.Join(faults...)
}

var commandName = regexp.MustCompile(`^[-_a-z0-9]{1,32}$`)

func checkCommands(commands []Command, most int) error {
	faults, seen := []error{within("commands or options", len(commands), 0, most)}, map[string]bool{}
	for i, c := range commands {
		faults = append(faults, require(commandName.MatchString(c.Name) && !seen[c.Name], "a bad or repeated name: "+c.Name),
			length("the description of "+c.Name, c.Description, 1, 100),
			require(i == 0 || !c.Required || commands[i-1].Required, "a required option follows an optional one: "+c.Name),
			require(!c.Autocomplete || len(c.Choices) == 0, "an option has both choices and completion: "+c.Name),
			checkChoices(c.Choices), checkCommands(c.Options, 25))
		seen[c.Name] = true
	}
	return errors.Join(faults...)
}

// check refuses an answer that may not follow an interaction of the given type.
func (a *Answer) check(to discordgo.InteractionType, onMessage bool) error {
	if to == discordgo.InteractionApplicationCommandAutocomplete {
		hasChoices := a.Type == discordgo.InteractionApplicationCommandAutocompleteResult && a.Choices != nil
		return errors.Join(checkChoices(a.Choices), require(hasChoices, "a completion needs a list of choices"))
	}
	switch a.Type {
	case discordgo.InteractionResponseChannelMessageWithSource:
		return a.Message.check()
	case discordgo.InteractionResponseUpdateMessage:
		return errors.Join(a.Message.check(), require(onMessage, "there is no message to update"))
	case discordgo.InteractionResponseModal:
		return errors.Join(a.checkForm(), require(to != discordgo.InteractionModalSubmit, "a form can't follow a form"))
	default:
		return fmt.Errorf("an answer of type %d leaves the user waiting", a.Type)
	}
}
