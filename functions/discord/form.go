package discord

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// field is an input's id, and the name that the registry's refusals give it.
type field string

const (
	fieldName   field = "name"
	fieldKey    field = "public_key"
	fieldProof  field = "proof"
	fieldNote   field = "note"
	fieldReason field = "reason"
)

// input is one text box of a form.
type input struct {
	field
	label, help         string
	maxLength           int // in characters
	multiline, optional bool
}

type form struct {
	title  string
	inputs []input
}

// draft is what someone typed into a form, without anything that may be a secret.
type draft map[field]string

// read returns what was typed, and refuses an input that is over its limit.
func (f form) read(in *interaction) (typed draft, err error) {
	typed = draft{}
	for _, i := range f.inputs {
		if text := in.inputText(i.field); utf8.RuneCountInString(text) <= i.maxLength {
			typed[i.field] = text
		} else {
			err = protocol.BadField(string(i.field), "must be %d characters at most", i.maxLength)
		}
	}
	return typed, err
}

// modal is a form as Discord takes it. discordgo has no label, and its text input always has one of its own.
type (
	modal struct {
		CustomID   string  `json:"custom_id"`
		Title      string  `json:"title"`
		Components []label `json:"components"`
	}
	label struct {
		Type        discordgo.ComponentType `json:"type"`
		Label       string                  `json:"label"`
		Description string                  `json:"description"`
		Component   textInput               `json:"component"`
	}
	textInput struct {
		Type      discordgo.ComponentType  `json:"type"`
		CustomID  field                    `json:"custom_id"`
		Style     discordgo.TextInputStyle `json:"style"`
		Required  bool                     `json:"required"`
		MaxLength int                      `json:"max_length"`
		Value     string                   `json:"value,omitempty"`
	}
)

const labelComponent discordgo.ComponentType = 18

// draftSeparator separates a form's custom_id from the version of its draft. The id must change with each draft,
// because Discord on a phone keeps showing the first form that it saw with an id.
const draftSeparator = "#"

// openForm answers a button with its form, filled in with the draft that was refused last time, if any.
func (h *handler) openForm(ctx context.Context, in *interaction, f form) (response, error) {
	saved, err := store.Load[draft](ctx, h.store, draftKey(in, in.action))
	shown := modal{CustomID: in.Data.CustomID, Title: f.title}
	if saved.Exists() {
		shown.CustomID += fmt.Sprintf("%s%.8s", draftSeparator, saved.Version)
	}
	for _, i := range f.inputs {
		style := discordgo.TextInputShort
		if i.multiline {
			style = discordgo.TextInputParagraph
		}
		shown.Components = append(shown.Components, label{
			Type: labelComponent, Label: i.label, Description: i.help,
			Component: textInput{
				Type: discordgo.TextInputComponent, CustomID: i.field, Style: style,
				Required: !i.optional, MaxLength: i.maxLength, Value: saved.Value[i.field],
			},
		})
	}
	return response{Type: discordgo.InteractionResponseModal, Data: shown}, err
}

// offerAgain answers a refusal that the user can put right. It says what is wrong, saves the draft, and shows a button
// that reopens the form, since Discord doesn't let a form be answered with a form. Other errors are returned.
func (h *handler) offerAgain(ctx context.Context, in *interaction, f form, typed draft, cause error) (response, error) {
	refusal, refused := errors.AsType[*protocol.Error](cause)
	if !refused {
		return response{}, cause
	}
	at := slices.IndexFunc(f.inputs, func(i input) bool { return string(i.field) == refusal.Field })
	if at < 0 && refusal.Code != protocol.CodeRateLimited {
		return response{}, cause
	}
	text := refusalText(refusal)
	if at >= 0 {
		text = fmt.Sprintf("**Check “%s”:** %s.", f.inputs[at].label, discord.Escape(refusal.Message))
		if rest, begins := strings.CutPrefix(refusal.Message, refusal.Field+" "); begins {
			text = fmt.Sprintf("**%s** %s.", f.inputs[at].label, discord.Escape(rest))
		}
	}
	edit := in.button("Edit the form", discordgo.PrimaryButton, in.action)
	return private(discord.Message{Text: text, Buttons: []discordgo.Button{edit}}), h.saveDraft(ctx, in, in.action, typed)
}

// draftLife is how long a draft, or a question that waits for its confirmation, is saved.
const draftLife = time.Hour

// saveDraft stores a draft for this user's next press of an action's button.
func (h *handler) saveDraft(ctx context.Context, in *interaction, action discord.Action, typed draft) error {
	return store.Update(ctx, h.store, draftKey(in, action), func(record store.Record[draft]) ([]store.Write, error) {
		record.Value = typed
		return []store.Write{record.PutUntil(h.now().Add(draftLife).Unix())}, nil
	})
}

// draftKey is a hash, so that a draft doesn't say whose it is.
func draftKey(in *interaction, action discord.Action) store.Key {
	digest := sha256.Sum256([]byte(in.user() + "\n" + in.actionKey.Sign(action)))
	return store.Interaction.Key(fmt.Sprintf("draft/%x", digest[:16]))
}
