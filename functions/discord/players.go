package discord

import (
	"context"
	"fmt"

	"github.com/bwmarrin/discordgo"
	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
)

// showServers answers /servers, and its Refresh button.
func (h *handler) showServers(ctx context.Context, in *interaction) (response, error) {
	snapshot, err := h.list.Snapshot(ctx)
	if err != nil {
		return response{}, err
	}
	line, err := h.identity.Line(ctx)
	if err != nil {
		return response{}, err
	}
	m := discord.NewPlaying(snapshot).Message(line.URL)
	m.Text = "-# As of " + discord.Ago(snapshot.Time.Unix()) + ". `/notify start` tells you when people are playing."
	m.Buttons = append(m.Buttons, in.button("Refresh", discordgo.SecondaryButton, discord.NewAction(verbServers)))
	return in.replace(m), nil
}

// startAlert answers /notify start.
func (h *handler) startAlert(ctx context.Context, in *interaction) (response, error) {
	user, err := protocol.ParseDiscordID(in.user())
	if err != nil {
		return response{}, err
	}
	alert, err := h.players.SetAlert(ctx, user, optionValue[int](in, "players"))
	if err != nil {
		return response{}, err
	}
	text := h.describeAlert(alert) + "\nAllow direct messages from this Discord server: " +
		"if one can't reach you, the request is deleted. The master keeps your Discord id, that number, " +
		"and when it last wrote to you."
	return private(discord.Message{Text: text}), nil
}

// stopAlert answers /notify stop.
func (h *handler) stopAlert(ctx context.Context, in *interaction) (response, error) {
	user, err := protocol.ParseDiscordID(in.user())
	if err != nil {
		return response{}, err
	}
	text := "**Stopped.** You get no message when people are playing, and the master keeps no such request of yours."
	return private(discord.Message{Text: text}), h.players.DeleteAlert(ctx, user)
}

// alertStatus returns what /status says of a user's alert, which may be nothing.
func (h *handler) alertStatus(ctx context.Context, discordID string) ([]string, error) {
	user, err := protocol.ParseDiscordID(discordID)
	if err != nil {
		return nil, err
	}
	alert, err := h.players.Alert(ctx, user)
	if err != nil || alert.Players == 0 {
		return nil, err
	}
	return []string{h.describeAlert(alert)}, nil
}

func (h *handler) describeAlert(alert players.Alert) string {
	text := fmt.Sprintf("**You get a direct message when at least %s playing**, at most once a day.",
		english.Plural(alert.Players, "person is", "people are"))
	if !alert.Due(alert.Players, h.now()) {
		text += " The next can come " + discord.Ago(alert.Next().Unix()) + "."
	}
	return text + " `/notify stop` ends that."
}
