package discordtest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/bwmarrin/discordgo"
)

// User is someone at a Discord client. What they do goes, signed, to the interactions URL.
type User struct {
	ID, Name string
	Guild    string // where they act; "" is a direct message
	OldForms bool   // submit forms as action rows, not labels
	d        *Discord
	forms    map[string]Message // by custom_id: a phone shows the first that came with it
}

// Join returns a new member of the guild.
func (d *Discord) Join(name string, roles ...string) *User {
	u := &User{Name: name, Guild: Guild, d: d, forms: map[string]Message{}}
	d.change(func() { u.ID = d.newID() })
	d.SetMember(u.ID, roles...)
	return u
}

// Answer is the master's answer to an interaction.
type Answer struct {
	Status  int                               `json:"-"`
	Type    discordgo.InteractionResponseType `json:"type"`
	Message `json:"data"`
	Sent    []byte `json:"-"` // the interaction's body
	Raw     []byte `json:"-"` // the answer's

	opener *Message // whose button opened this form
}

// Private reports whether the answer is a new message that only its user sees.
func (a Answer) Private() bool {
	return a.Type == discordgo.InteractionResponseChannelMessageWithSource && a.Flags&discordgo.MessageFlagsEphemeral != 0
}

type interaction struct {
	ID            string                    `json:"id"`
	ApplicationID string                    `json:"application_id"`
	Type          discordgo.InteractionType `json:"type"`
	Guild         string                    `json:"guild_id,omitempty"`
	Channel       string                    `json:"channel_id"`
	Member        *member                   `json:"member,omitempty"`
	User          *Account                  `json:"user,omitempty"`
	Message       *Message                  `json:"message,omitempty"`
	Token         string                    `json:"token"`
	Version       int                       `json:"version"`
	Data          interactionData           `json:"data"`
}

type interactionData struct {
	Name          string                           `json:"name,omitempty"`
	Type          discordgo.ApplicationCommandType `json:"type,omitempty"`
	Options       []Option                         `json:"options,omitempty"`
	CustomID      string                           `json:"custom_id,omitempty"`
	ComponentType discordgo.ComponentType          `json:"component_type,omitempty"`
	Components    []Component                      `json:"components,omitempty"`
}

func commandData(command string, options []Option) interactionData {
	name, subcommand, nested := strings.Cut(command, " ")
	if nested {
		options = []Option{{Type: discordgo.ApplicationCommandOptionSubCommand, Name: subcommand, Options: options}}
	}
	return interactionData{Name: name, Type: discordgo.ChatApplicationCommand, Options: options}
}

// Run runs a command, such as "status" or "key add".
func (u *User) Run(command string, options ...Option) Answer {
	u.d.t.Helper()
	return u.send(discordgo.InteractionApplicationCommand, commandData(command, options), nil)
}

// Complete asks for suggestions for the option that is being typed.
func (u *User) Complete(command string, typing Option) []Choice {
	u.d.t.Helper()
	typing.Focused = true
	return u.send(discordgo.InteractionApplicationCommandAutocomplete, commandData(command, []Option{typing}), nil).Choices
}

// Press presses the button of m whose label begins with the given text.
func (u *User) Press(m Message, label string) Answer {
	u.d.t.Helper()
	buttons := m.Buttons()
	i := slices.IndexFunc(buttons, func(b Component) bool { return strings.HasPrefix(b.Label, label) })
	if i < 0 {
		u.d.t.Fatalf("no button %q under:\n%s", label, m.Text())
	}
	return u.PressID(m, buttons[i].CustomID)
}

// PressID presses a button by its custom_id, whether or not m has it.
func (u *User) PressID(m Message, customID string) Answer {
	u.d.t.Helper()
	data := interactionData{CustomID: customID, ComponentType: discordgo.ButtonComponent}
	return u.send(discordgo.InteractionMessageComponent, data, &m)
}

// Submit submits a form, with the given values typed over those that it came with.
func (u *User) Submit(form Answer, typed map[string]string) Answer {
	u.d.t.Helper()
	if form.Type != discordgo.InteractionResponseModal {
		u.d.t.Fatalf("this is no form:\n%s", form.Text())
	}
	data := interactionData{CustomID: form.CustomID}
	for id := range typed {
		if _, has := form.Inputs()[id]; !has {
			u.d.t.Fatalf("the form has no input %q", id)
		}
	}
	for i, label := range form.Components {
		shown := label.Component
		input := Component{Type: discordgo.TextInputComponent, ID: 2*i + 2, CustomID: shown.CustomID, Value: shown.Value}
		if value, changed := typed[input.CustomID]; changed {
			input.Value = value
		}
		holder := Component{Type: labelComponent, ID: 2*i + 1, Component: &input}
		if u.OldForms {
			holder = Component{Type: discordgo.ActionsRowComponent, Components: []Component{input}}
		}
		data.Components = append(data.Components, holder)
	}
	return u.send(discordgo.InteractionModalSubmit, data, form.opener)
}

func (u *User) send(kind discordgo.InteractionType, data interactionData, on *Message) Answer {
	d := u.d
	d.t.Helper()
	in := interaction{
		ApplicationID: ApplicationID, Guild: u.Guild, Channel: Channel, Token: "unused", Version: 1,
		Type: kind, Data: data, Message: on,
	}
	d.change(func() {
		in.ID = d.newID()
		if u.Guild == "" {
			in.User = &Account{u.ID, u.Name}
		} else {
			in.Member = &member{Account{u.ID, u.Name}, d.members[u.ID]}
		}
	})
	body, _ := json.Marshal(in) // it holds only what was decoded or encoded before
	a := d.Send(body)
	a.opener = on
	if a.Status != http.StatusOK {
		return a
	}
	if err := a.check(kind, on != nil); err != nil {
		d.t.Errorf("Discord would refuse this answer: %v\n%s", err, a.Raw)
	} else if a.Type == discordgo.InteractionResponseUpdateMessage {
		d.change(func() { d.rewrite(on.ID, &a.Message) })
	} else if a.Type == discordgo.InteractionResponseModal {
		d.change(func() {
			if first, seen := u.forms[a.CustomID]; seen {
				a.Message = first
			}
			u.forms[a.CustomID] = a.Message
		})
	}
	return a
}

// Send signs a body, and sends it to the interactions URL.
func (d *Discord) Send(body []byte) Answer {
	d.t.Helper()
	a, err := d.deliver(d.Endpoint(), body, body)
	if err != nil {
		d.t.Errorf("sending an interaction: %v", err)
	}
	return a
}

func (d *Discord) deliver(url string, body, signed []byte) (Answer, error) {
	a := Answer{Sent: body}
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return a, err
	}
	d.Sign(request, signed)
	response, err := d.HTTP.Do(request)
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	a.Status = response.StatusCode
	a.Raw, err = io.ReadAll(response.Body)
	if err != nil || a.Status != http.StatusOK {
		return a, err
	}
	return a, json.Unmarshal(a.Raw, &a)
}
