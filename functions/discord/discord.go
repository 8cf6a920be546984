// Package discord answers the bot's slash commands, buttons and forms, which Discord calls interactions. Members see
// who is playing, apply and manage their keys, approvers decide applications, and admins moderate.
//
// Discord waits only 3 seconds, so every answer is made from the store alone. Posts and direct messages are queued in
// the outbox, for the notify job. Each step passes its state to the next in a signed custom_id, so any process can
// handle any step.
package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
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
