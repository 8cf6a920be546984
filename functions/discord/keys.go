package discord

import (
	"context"
	"fmt"
	"slices"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

var newKeyForm = form{title: "Add a key", inputs: []input{keyInput, proofInput}}

// askNewKey answers /key add.
func (h *handler) askNewKey(ctx context.Context, in *interaction) (response, error) {
	owned, err := h.applications.Owned(ctx, in.user())
	if err != nil {
		return response{}, err
	}
	owned = slices.DeleteFunc(owned, func(p registry.Publisher) bool { return h.registry.Standing(p).Status == protocol.Revoked })
	p, err := in.chosenPublisher(owned, "you own no such publisher, or it is revoked: see /status, or /apply")
	if err != nil {
		return response{}, err
	}
	nonce, err := h.applications.Challenge(ctx, in.user())
	return private(discord.Message{
		Text: "**Adding a key to** " + discord.Quote(p.Name) + "\n" +
			signingSteps("Move the old key file away, if you still have it, and make a new key:", nonce),
		Buttons: []discordgo.Button{
			in.button("Open the form", discordgo.PrimaryButton, discord.NewAction(verbAddKey, nonce, string(p.ID))),
		},
	}), err
}

// chosenPublisher returns the one of a user's publishers that the command names, or their only one.
func (in *interaction) chosenPublisher(owned []registry.Publisher, ifNone string) (registry.Publisher, error) {
	if wanted := optionID[protocol.PublisherID](in, "publisher"); wanted != "" {
		owned = slices.DeleteFunc(owned, func(p registry.Publisher) bool { return p.ID != wanted })
	}
	switch len(owned) {
	case 0:
		return registry.Publisher{}, refuse("%s", ifNone)
	case 1:
		return owned[0], nil
	}
	return registry.Publisher{}, refuse("you own %d publishers: choose one with the command's publisher option", len(owned))
}

func (h *handler) openNewKey(ctx context.Context, in *interaction) (response, error) {
	if err := h.checkNonce(ctx, in, "/key add"); err != nil {
		return response{}, err
	}
	return h.openForm(ctx, in, newKeyForm)
}

func (h *handler) submitNewKey(ctx context.Context, in *interaction) (response, error) {
	if err := h.checkNonce(ctx, in, "/key add"); err != nil {
		return response{}, err
	}
	typed, tooLong := newKeyForm.read(in)
	key, proof, err := readKeyAndProof(typed, in.arg(0), tooLong)
	if err == nil {
		_, err = h.applications.AddOwnKey(ctx, in.user(), protocol.PublisherID(in.arg(1)), key, proof)
	}
	if err != nil {
		return h.offerAgain(ctx, in, newKeyForm, typed, err)
	}
	return in.replace(discord.Message{Text: fmt.Sprintf("**Key `%s` is active.** Restart your servers with it. "+
		"If it replaces a lost or leaked key, revoke that one with `/key revoke`.", key.ID())}), nil
}

// askRevokeOwnKey answers /key revoke.
func (h *handler) askRevokeOwnKey(ctx context.Context, in *interaction) (response, error) {
	owned, err := h.applications.Owned(ctx, in.user())
	if err != nil {
		return response{}, err
	}
	id := optionID[protocol.KeyID](in, "key")
	for _, p := range owned {
		if slices.Contains(h.registry.ActiveKeys(p), id) {
			action := discord.NewAction(verbRevokeOwnKey, string(id))
			return in.confirm(h.revokeKeyQuestion(p, id), "Revoke the key", action), nil
		}
	}
	return response{}, refuse("that is not the id of an active key of yours: choose one from the list, or see /status")
}

func (h *handler) revokeKeyQuestion(p registry.Publisher, id protocol.KeyID) string {
	question := fmt.Sprintf("Revoke key `%s` of %s? Servers that use it are unlisted at once, "+
		"here and on this master's peers. **This can't be undone.**", id, discord.Quote(p.Name))
	if slices.Equal(h.registry.ActiveKeys(p), []protocol.KeyID{id}) {
		question += "\nIt is the last active key: nothing can be listed until `/key add` gives another."
	}
	return question
}

func (h *handler) revokeOwnKey(ctx context.Context, in *interaction) (response, error) {
	return in.report(h.applications.RevokeOwnKey(ctx, in.user(), protocol.KeyID(in.arg(0))))
}
