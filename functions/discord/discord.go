// Package discord answers the bot's slash commands, buttons and forms, which Discord calls interactions. Members apply
// and manage their keys, approvers decide applications, and admins moderate.
//
// Discord waits only 3 seconds, so every answer is made from the store alone. Posts and direct messages are queued in
// the outbox, for the notify job. Each step passes its state to the next in a signed custom_id, so any process can
// handle any step.
package discord

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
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
	reporter     *status.Reporter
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
		servers: m.Servers, reporter: m.Status,
		secrets: m.Secrets, identity: m.Identity, actionKey: discord.ActionKeyLoader{Store: m.Store},
		now: m.Now, log: m.Log,
	}
	mux := api.NewMux(m.Web)
	mux.Handle("GET "+Path, h.ready)
	mux.Handle("POST "+Path, h.serve)
	return master.Function{Handler: mux}
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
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
	answer, err := h.dispatch(r.Context(), in)
	if errors.Is(err, errReplay) {
		return err
	}
	if err != nil {
		answer = h.errorResponse(in, err)
	}
	return api.WriteJSON(w, http.StatusOK, answer)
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
	text := "**The master failed.** What you asked may or may not be done: look, and then try again."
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
