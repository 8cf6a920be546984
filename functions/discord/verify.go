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

// Readiness is the answer to a GET of Path: whose interactions the master would take.
type Readiness struct {
	OK        bool   `json:"ok"`
	PublicKey string `json:"public_key"`
}

func (d *desk) ready(w http.ResponseWriter, r *http.Request) error {
	key, err := d.applicationKey(r)
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, Readiness{true, hex.EncodeToString(key)})
}

// applicationKey returns the key that Discord signs with, or why r could not be an interaction.
func (d *desk) applicationKey(r *http.Request) (ed25519.PublicKey, error) {
	if err := api.CallerOf(r).RequireTLS(); err != nil {
		return nil, err
	}
	if !d.Settings.Discord.Enabled() {
		return nil, protocol.Refuse(protocol.CodeUnavailable, "this master has no Discord bot: MASTER_DISCORD_GUILD is not set")
	}
	text, err := d.Stored(r.Context(), config.DiscordPublicKey)
	if err != nil {
		return nil, err
	}
	key, err := protocol.ParsePublicKey("ed25519:" + text)
	if err != nil {
		return nil, protocol.Refuse(protocol.CodeUnavailable, `the Discord application's public key is missing or malformed: run "opence-master discord setup"`)
	}
	return key[:], nil
}

// verified returns the body of a request that Discord signed just now.
func (d *desk) verified(r *http.Request) ([]byte, error) {
	key, err := d.applicationKey(r)
	if err != nil {
		return nil, err
	}
	body, err := api.ReadBody(r, maxBody)
	if err != nil {
		return nil, err
	}
	if r.Body = io.NopCloser(bytes.NewReader(body)); !discordgo.VerifyInteraction(r, key) {
		return nil, protocol.Refuse(protocol.CodeBadSignature, "the request is not signed by this master's Discord application")
	}
	signed, err := strconv.ParseInt(r.Header.Get("X-Signature-Timestamp"), 10, 64)
	if err != nil || !protocol.Within(signed, d.Now().Unix(), maxSkew) {
		return nil, protocol.Refuse(protocol.CodeClock, "the signature's time is over %d s from the master's", maxSkew)
	}
	return body, nil
}

var errReplay = protocol.Refuse(protocol.CodeReplay, "this interaction was answered already")

// claim takes an interaction's id, for longer than its signature can be fresh.
func (d *desk) claim(ctx context.Context, id string) error {
	return store.Update(ctx, d.Store, store.Interaction.Key("seen/"+id), func(seen store.Record[struct{}]) ([]store.Write, error) {
		if seen.Exists() {
			return nil, errReplay
		}
		return []store.Write{seen.PutUntil(d.Now().Unix() + 2*maxSkew + 60)}, nil
	})
}
