// Package discord answers Discord's interactions: applying, deciding, and an
// operator's and an admin's commands.
//
// Every answer is made from the store alone, because Discord waits 3 seconds.
// What must be sent to Discord goes through the outbox. A step hands its state
// to the next in a sealed custom_id, so any process can take any step.
package discord

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

// Path is where Discord sends interactions.
const Path = "/discord/interactions"

type desk struct {
	*master.Master
	seals discord.ActionKeyLoader
}

// New returns the function.
func New(m *master.Master) master.Function {
	d := &desk{Master: m, seals: discord.ActionKeyLoader{Store: m.Store}}
	mux := api.NewMux(m)
	mux.Handle("GET "+Path, d.ready)
	mux.Handle("POST "+Path, d.serve)
	return master.Function{Handler: mux}
}

func (d *desk) serve(w http.ResponseWriter, r *http.Request) error {
	body, err := d.verified(r)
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
	answer, err := d.dispatch(r.Context(), in)
	if errors.Is(err, errReplay) {
		return err
	}
	if err != nil {
		answer = d.apologise(in, err)
	}
	return api.WriteJSON(w, http.StatusOK, answer)
}

// dispatch checks where an interaction is from, what it asks and who asks, and only then acts.
func (d *desk) dispatch(ctx context.Context, in *interaction) (response, error) {
	if in.Guild != d.Settings.Discord.Guild || in.Member.User.ID == "" {
		return response{}, refuse("this bot works only in its master's own Discord server")
	}
	var err error
	if in.seal, err = d.seals.Get(ctx); err != nil {
		return response{}, err
	}
	next, err := route(in)
	if err != nil {
		return response{}, err
	}
	if err := next.who.admit(&d.Settings.Discord, in.Member.Roles); err != nil {
		return response{}, err
	}
	if err := d.claim(ctx, in.ID); err != nil {
		return response{}, err
	}
	return next.run(d, ctx, in)
}

// apologise turns an error into an answer, since Discord shows nothing of an HTTP error.
func (d *desk) apologise(in *interaction, err error) response {
	text := "**The master failed.** What you asked may or may not be done: look, and then try again."
	if refusal, refused := errors.AsType[*protocol.Error](err); refused {
		text = refusalText(refusal)
	} else {
		d.Log.Error("an interaction failed", "error", err)
	}
	if in.Type == discordgo.InteractionApplicationCommandAutocomplete {
		return suggest(nil, "")
	}
	return private(discord.Message{Text: text})
}

func refusalText(refusal *protocol.Error) string {
	return "**Refused:** " + discord.Escape(refusal.Message) + "."
}

func refuse(format string, args ...any) error {
	return protocol.Refuse(protocol.CodeConflict, format, args...)
}
