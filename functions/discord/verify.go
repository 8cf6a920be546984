package discord

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"io"
	"net/http"
	"strconv"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

const (
	maxBody = 64 << 10 // a button's press carries its whole message
	maxSkew = 300      // seconds
)

func (h *handler) ready(w http.ResponseWriter, r *http.Request) error {
	key, err := h.applicationKey(r)
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, protocol.DiscordReadiness{OK: true, PublicKey: hex.EncodeToString(key)})
}

// applicationKey returns the key that Discord signs with, or why the master can accept no interaction from r.
func (h *handler) applicationKey(r *http.Request) (ed25519.PublicKey, error) {
	if err := api.CallerOf(r).RequireTLS(); err != nil {
		return nil, err
	}
	if !h.settings.Discord.Enabled() {
		return nil, protocol.Refuse(protocol.CodeUnavailable,
			"this master has no Discord bot: MASTER_DISCORD_GUILD is not set")
	}
	text, err := h.secrets.Get(r.Context(), config.DiscordPublicKey)
	if err != nil {
		return nil, err
	}
	key, err := protocol.ParsePublicKey("ed25519:" + text)
	if err != nil {
		return nil, protocol.Refuse(protocol.CodeUnavailable,
			`the Discord application's public key is missing or malformed: run "opence-master discord setup"`)
	}
	return key[:], nil
}

// readSignedBody returns the body of a request that Discord signed just now.
func (h *handler) readSignedBody(r *http.Request) ([]byte, error) {
	key, err := h.applicationKey(r)
	if err != nil {
		return nil, err
	}
	body, err := api.ReadBody(r, maxBody)
	if err != nil {
		return nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if !discordgo.VerifyInteraction(r, key) {
		return nil, protocol.Refuse(protocol.CodeBadSignature,
			"the request is not signed by this master's Discord application")
	}
	signed, err := strconv.ParseInt(r.Header.Get("X-Signature-Timestamp"), 10, 64)
	if err != nil || !protocol.Within(signed, h.now().Unix(), maxSkew) {
		return nil, protocol.Refuse(protocol.CodeClock, "the signature's time is over %d s from the master's", maxSkew)
	}
	return body, nil
}

var errReplay = protocol.Refuse(protocol.CodeReplay, "this interaction was answered already")

// markSeen records an interaction's id, or returns errReplay. The record outlasts the signature's validity.
func (h *handler) markSeen(ctx context.Context, id string) error {
	key := store.Interaction.Key("seen/" + id)
	return store.Update(ctx, h.store, key, func(seen store.Record[struct{}]) ([]store.Write, error) {
		if seen.Exists() {
			return nil, errReplay
		}
		return []store.Write{seen.PutUntil(h.now().Unix() + 2*maxSkew + 60)}, nil
	})
}
