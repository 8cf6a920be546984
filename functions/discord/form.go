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

type input struct {
	field
	label, help    string
	most           int // characters
	long, optional bool
}

type form struct {
	title  string
	inputs []input
}

// draft is what someone typed into a form, less anything that may be a secret.
type draft map[field]string

// read returns what was typed, and refuses an input that is over its limit.
func (f form) read(in *interaction) (typed draft, err error) {
	typed = draft{}
	for _, i := range f.inputs {
		if text := in.typed(i.field); utf8.RuneCountInString(text) <= i.most {
			typed[i.field] = text
		} else {
			err = protocol.BadField(string(i.field), "must be %d characters at most", i.most)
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

// draftMark begins the end of a form's custom_id that differs with each draft.
// Discord on a phone shows the first form that it saw with an id, whatever it is sent later.
const draftMark = "#"

// open answers a button with its form, holding what was refused last time.
func (d *desk) open(ctx context.Context, in *interaction, f form) (response, error) {
	kept, err := store.Load[draft](ctx, d.Store, draftKey(in, in.action))
	shown := modal{CustomID: in.Data.CustomID, Title: f.title}
	if kept.Exists() {
		shown.CustomID += fmt.Sprintf("%s%.8s", draftMark, kept.Version)
	}
	for _, i := range f.inputs {
		style := discordgo.TextInputShort
		if i.long {
			style = discordgo.TextInputParagraph
		}
		shown.Components = append(shown.Components, label{labelComponent, i.label, i.help,
			textInput{discordgo.TextInputComponent, i.field, style, !i.optional, i.most, kept.Value[i.field]}})
	}
	return response{discordgo.InteractionResponseModal, shown}, err
}

// offerAgain answers a refusal that another try can cure with its cure, and a
// button back to the form: Discord lets no form follow a form.
func (d *desk) offerAgain(ctx context.Context, in *interaction, f form, typed draft, cause error) (response, error) {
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
	return private(discord.Message{Text: text, Buttons: []discordgo.Button{in.button("Edit the form", discordgo.PrimaryButton, in.action)}}),
		d.keep(ctx, in, in.action, typed)
}

// draftLife is how long a draft, or a question that waits for its confirmation, is kept.
const draftLife = time.Hour

// keep stores a draft for this user's next press of an action's button.
func (d *desk) keep(ctx context.Context, in *interaction, action discord.Action, typed draft) error {
	return store.Update(ctx, d.Store, draftKey(in, action), func(record store.Record[draft]) ([]store.Write, error) {
		record.Value = typed
		return []store.Write{record.PutUntil(d.Now().Add(draftLife).Unix())}, nil
	})
}

// draftKey is a hash, so that a draft doesn't say whose it is.
func draftKey(in *interaction, action discord.Action) store.Key {
	digest := sha256.Sum256([]byte(in.user() + "\n" + in.seal.Sign(action)))
	return store.Interaction.Key(fmt.Sprintf("draft/%x", digest[:16]))
}
