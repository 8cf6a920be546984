package discord

import (
	"cmp"
	"context"
	"fmt"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// typedPublisher returns the publisher whose suggestion was picked, or whose name was typed.
func (h *handler) typedPublisher(ctx context.Context, in *interaction) (protocol.PublisherID, error) {
	return h.names.Publisher(ctx, optionID[string](in, "publisher"))
}

func (in *interaction) reason() string { return optionValue[string](in, "reason") }

func (h *handler) suspend(ctx context.Context, in *interaction) (response, error) {
	id, err := h.typedPublisher(ctx, in)
	if err != nil {
		return response{}, err
	}
	length, err := registry.ParseLength(optionValue[string](in, "for"))
	if err != nil {
		return response{}, err
	}
	return in.report(h.registry.Suspend(ctx, in.actor(), id, in.reason(), length))
}

func (h *handler) resume(ctx context.Context, in *interaction) (response, error) {
	id, err := h.typedPublisher(ctx, in)
	if err != nil {
		return response{}, err
	}
	return in.report(h.registry.Resume(ctx, in.actor(), id))
}

func (h *handler) quota(ctx context.Context, in *interaction) (response, error) {
	id, err := h.typedPublisher(ctx, in)
	if err != nil {
		return response{}, err
	}
	return in.report(h.registry.SetQuota(ctx, in.actor(), id, optionValue[int](in, "servers")))
}

func (h *handler) hide(ctx context.Context, in *interaction) (response, error) {
	ref, err := h.names.Server(ctx, optionID[string](in, "server"))
	if err != nil {
		return response{}, err
	}
	length, err := registry.ParseLength(optionValue[string](in, "for"))
	if err != nil {
		return response{}, err
	}
	return in.report(h.servers.Hide(ctx, in.actor(), ref, in.reason(), length))
}

func (h *handler) unhide(ctx context.Context, in *interaction) (response, error) {
	ref, err := h.names.Server(ctx, optionID[string](in, "server"))
	if err != nil {
		return response{}, err
	}
	return in.report(h.servers.Unhide(ctx, in.actor(), ref))
}

func (h *handler) unrank(ctx context.Context, in *interaction) (response, error) {
	return h.setUnranked(ctx, in, true)
}

func (h *handler) rank(ctx context.Context, in *interaction) (response, error) {
	return h.setUnranked(ctx, in, false)
}

func (h *handler) setUnranked(ctx context.Context, in *interaction, unranked bool) (response, error) {
	ref, err := h.names.Server(ctx, optionID[string](in, "server"))
	if err != nil {
		return response{}, err
	}
	return in.report(h.servers.SetUnranked(ctx, in.actor(), ref, unranked))
}

// note answers /mod note. With no text, it shows the newest notes.
func (h *handler) note(ctx context.Context, in *interaction) (response, error) {
	id, err := h.typedPublisher(ctx, in)
	if err != nil {
		return response{}, err
	}
	if text := optionValue[string](in, "text"); text != "" {
		return in.report(h.registry.AddNote(ctx, in.actor(), id, text))
	}
	notes, err := h.registry.Notes(ctx, id)
	const room = 1800 // of a message's 2,000 characters
	var text string
	for i, n := range notes {
		line := fmt.Sprintf("- %s (%s, %s)\n", discord.QuoteUpTo(n.Text, registry.MaxNote),
			discord.Quote(n.Author), discord.Ago(n.Time))
		if utf8.RuneCountInString(text+line) > room {
			text += fmt.Sprintf("The admin pages show %d more.", len(notes)-i)
			break
		}
		text += line
	}
	return private(discord.Message{Text: cmp.Or(text, "There are no notes on that publisher.")}), err
}

func (h *handler) block(ctx context.Context, in *interaction) (response, error) {
	return in.report(h.applications.Block(ctx, in.actor(), optionValue[string](in, "user"), in.reason()))
}

func (h *handler) unblock(ctx context.Context, in *interaction) (response, error) {
	return in.report(h.applications.Unblock(ctx, in.actor(), optionValue[string](in, "user")))
}

// askRevoke answers /mod revoke. The reason is too long for a custom_id, so it waits in a draft.
func (h *handler) askRevoke(ctx context.Context, in *interaction) (response, error) {
	reason, err := audit.CleanReason(in.reason())
	if err != nil {
		return response{}, err
	}
	target := optionID[string](in, "target")
	var id protocol.PublisherID
	key := protocol.KeyID(target)
	if key.Valid() {
		holder, err := h.registry.KeyHolder(ctx, key)
		if err != nil {
			return response{}, err
		}
		id = holder.Publisher
	} else {
		id, err = h.names.Publisher(ctx, target)
		if err != nil {
			return response{}, err
		}
		target = string(id)
	}
	p, err := h.registry.Publisher(ctx, id)
	if err != nil {
		return response{}, err
	}
	label := "Revoke the publisher"
	question := fmt.Sprintf("Revoke publisher %s (`%s`), with all its keys, here and on this master's peers? "+
		"**This can't be undone.** `/mod suspend` can be.", discord.Quote(p.Name), p.ID)
	if key.Valid() {
		label, question = "Revoke the key", h.revokeKeyQuestion(p, key)
	}
	if reason != "" {
		question += "\nReason: " + discord.Quote(reason)
	}
	action := discord.NewAction(verbRevoke, target, in.ID)
	return in.confirm(question, label, action), h.saveDraft(ctx, in, action, draft{fieldReason: reason})
}

// confirmed returns the draft of the question whose button was pressed.
func (h *handler) confirmed(ctx context.Context, in *interaction, command string) (draft, error) {
	saved, err := store.Load[draft](ctx, h.store, draftKey(in, in.action))
	if err == nil && !saved.Exists() {
		err = refuse("that confirmation is over an hour old, or was meant for someone else: run %s again", command)
	}
	return saved.Value, err
}

func (h *handler) revoke(ctx context.Context, in *interaction) (response, error) {
	typed, err := h.confirmed(ctx, in, "/mod revoke")
	if err != nil {
		return response{}, err
	}
	if key := protocol.KeyID(in.arg(0)); key.Valid() {
		return in.report(h.registry.RevokeKey(ctx, in.actor(), key, typed[fieldReason]))
	}
	return in.report(h.registry.Revoke(ctx, in.actor(), protocol.PublisherID(in.arg(0)), typed[fieldReason]))
}

// signIn answers /admin.
func (h *handler) signIn(ctx context.Context, in *interaction) (response, error) {
	line, err := h.identity.Line(ctx)
	if err != nil {
		return response{}, err
	}
	link, err := sessions.New(h.store, h.now).NewLink(ctx, in.actor(), line.URL)
	text := fmt.Sprintf("This link signs you in to the admin pages, once, within %.0f minutes. Give it to nobody.\n<%s>",
		sessions.LinkLife.Minutes(), link)
	return private(discord.Message{Text: text}), err
}
