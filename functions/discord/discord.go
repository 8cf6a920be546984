// Package discord answers the bot's slash commands, buttons and forms, which Discord calls interactions. Members see
// who is playing, apply and manage their keys, approvers decide applications, and admins moderate.
//
// Discord waits only 3 seconds, so every answer is made from the store alone. Posts and direct messages are queued in
// the outbox, for the notify job. Each step passes its state to the next in a signed custom_id, so any process can
// handle any step.
package discord

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

// Path is where Discord sends interactions.
const Path = "/discord/interactions"

type handler struct {
	settings     *config.Settings
	store        store.Store
	registry     *registry.Registry
	applications *applications.Applications
	servers      *servers.Servers
	list         *list.Cache
	players      *players.Accounts
	history      *history.History
	reporter     *status.Reporter
	names        *lookup.Names
	secrets      *config.Secrets
	identity     *config.Identity
	actionKey    discord.ActionKeyLoader
	now          func() time.Time
	log          *slog.Logger
}

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{
		settings: m.Settings, store: m.Store, registry: m.Registry, applications: m.Applications,
		servers: m.Servers, reporter: m.Status, secrets: m.Secrets, identity: m.Identity,
		names:     lookup.New(m.Store, m.Registry, m.Applications, m.Servers),
		actionKey: discord.ActionKeyLoader{Store: m.Store}, history: m.History, now: m.Now, log: m.Log,
		list: m.List, players: m.Players(),
	}
	mux := api.NewMux(m.Web)
	mux.Handle("GET "+Path, h.ready)
	mux.Handle("POST "+Path, h.serve)
	return master.Function{Handler: mux}
}

// answerWithin leaves time for the answer to travel, within the 3 seconds that Discord waits.
const answerWithin = 2300 * time.Millisecond

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	// On Lambda, a cold start has used some of the time already.
	ctx, cancel := context.WithDeadline(r.Context(), cmp.Or(api.CallerOf(r).Arrived, time.Now()).Add(answerWithin))
	defer cancel()
	r = r.WithContext(ctx)
	body, err := h.readSignedBody(r)
	if err != nil {
		return err
	}
	in := new(interaction)
	if json.Unmarshal(body, in) != nil || in.ID == "" {
		return protocol.Refuse(protocol.CodeSchema, "the body is not an interaction")
	}
	if in.Type == discordgo.InteractionPing {
		return api.WriteJSON(w, http.StatusOK, response{Type: discordgo.InteractionResponsePong})
	}
	answer, err := h.dispatchInTime(r, in)
	if errors.Is(err, errReplay) {
		return err
	}
	if err != nil {
		answer = h.errorResponse(in, err)
	}
	if err := api.WriteJSON(w, http.StatusOK, answer); err != nil {
		return err
	}
	_ = http.NewResponseController(w).Flush() // the mux may yet write metrics to the store, which the answer must not wait for
	return nil
}

// dispatchInTime is dispatch, but returns at the deadline even if a storage call doesn't.
func (h *handler) dispatchInTime(r *http.Request, in *interaction) (response, error) {
	var answer response
	work := api.Handler(func(_ http.ResponseWriter, r *http.Request) (err error) {
		answer, err = h.dispatch(r.Context(), in)
		return err
	})
	done := make(chan error, 1)
	go func() { done <- work.Run(nil, r) }()
	select {
	case err := <-done:
		return answer, err
	case <-r.Context().Done():
		return response{}, r.Context().Err()
	}
}

// dispatch checks where an interaction is from, what it asks and who asks, and only then acts.
func (h *handler) dispatch(ctx context.Context, in *interaction) (response, error) {
	if in.Guild != h.settings.Discord.Guild || in.Member.User.ID == "" {
		return response{}, forbid("this bot works only in its master's own Discord server")
	}
	key, err := h.actionKey.Get(ctx)
	if err != nil {
		return response{}, err
	}
	in.actionKey = key
	next, err := route(in)
	if err != nil {
		return response{}, err
	}
	if err := next.who.check(&h.settings.Discord, in.Member.Roles); err != nil {
		return response{}, err
	}
	if err := h.markSeen(ctx, in.ID); err != nil {
		return response{}, err
	}
	return next.run(h, ctx, in)
}

// errorResponse turns an error into an answer, since Discord shows nothing of an HTTP error.
func (h *handler) errorResponse(in *interaction, err error) response {
	text := "**The master failed.** What you asked for may or may not have been done. Check, and try again if it wasn't."
	if errors.Is(err, context.DeadlineExceeded) {
		text = "**The master was too slow.** What you asked for may or may not have been done. " +
			"Check, and try again if it wasn't."
	}
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		text = refusalText(refusal)
	} else {
		h.log.Error("an interaction failed", "error", err)
	}
	if in.Type == discordgo.InteractionApplicationCommandAutocomplete {
		return suggest(nil, "")
	}
	return private(discord.Message{Text: text})
}

func refusalText(refusal *protocol.Error) string {
	return "**Refused:** " + discord.Escape(refusal.Message) + "."
}

// refuse returns an error whose text is shown to the user.
func refuse(format string, args ...any) error {
	return protocol.Refuse(protocol.CodeConflict, format, args...)
}

// forbid is refuse for a user who lacks the permission.
func forbid(reason string) error { return protocol.Refuse(protocol.CodeForbidden, "%s", reason) }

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
