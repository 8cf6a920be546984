package discord

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"

	"github.com/bwmarrin/discordgo"
)

// MaxContent is the most characters in a message's text.
const MaxContent = 2000

// Message is a message from the bot. It pings nobody.
type Message struct {
	Text    string
	Embed   *discordgo.MessageEmbed
	Buttons []discordgo.Button
}

// Body is a message as Discord takes it. Its lists are never null, so that an
// edit clears what the message no longer has.
type Body struct {
	Content         string                           `json:"content"`
	Embeds          []*discordgo.MessageEmbed        `json:"embeds"`
	Components      []discordgo.ActionsRow           `json:"components"`
	AllowedMentions discordgo.MessageAllowedMentions `json:"allowed_mentions"`
	Flags           discordgo.MessageFlags           `json:"flags,omitempty"`
	Nonce           string                           `json:"nonce,omitempty"`
	EnforceNonce    bool                             `json:"enforce_nonce,omitempty"`
}

// Body returns m as Discord takes it.
func (m Message) Body() Body {
	body := Body{
		Content: m.Text, Embeds: []*discordgo.MessageEmbed{}, Components: []discordgo.ActionsRow{},
		AllowedMentions: discordgo.MessageAllowedMentions{Parse: []discordgo.AllowedMentionType{}},
	}
	if m.Embed != nil {
		body.Embeds = append(body.Embeds, m.Embed)
	} else {
		body.Flags = discordgo.MessageFlagsSuppressEmbeds // so Discord opens no link to preview it
	}
	if len(m.Buttons) > 0 {
		var row discordgo.ActionsRow
		for _, button := range m.Buttons {
			row.Components = append(row.Components, button)
		}
		body.Components = append(body.Components, row)
	}
	return body
}

// MessageRef says where a message is.
type MessageRef struct {
	Channel string `json:"channel_id"`
	ID      string `json:"id"`
}

// Post sends a message to a channel. For a few minutes, Discord answers another
// post with the same dedupKey by returning the first, and shows nothing new.
func (c *Client) Post(ctx context.Context, channel, dedupKey string, m Message) (MessageRef, error) {
	body, digest := m.Body(), sha256.Sum256([]byte(dedupKey))
	body.Nonce, body.EnforceNonce = hex.EncodeToString(digest[:12]), true // a nonce has 25 characters at most
	return call[MessageRef](ctx, c, http.MethodPost, "/channels/"+channel+"/messages", body)
}

// Edit replaces one of the bot's messages.
func (c *Client) Edit(ctx context.Context, at MessageRef, m Message) error {
	_, err := call[MessageRef](ctx, c, http.MethodPatch, "/channels/"+at.Channel+"/messages/"+at.ID, m.Body())
	return err
}

// ErrNoDMChannel marks a failure of SendDM that came before the message was sent.
var ErrNoDMChannel = errors.New("opening a direct message")

// SendDM sends a direct message, with a dedupKey as for Post.
func (c *Client) SendDM(ctx context.Context, userID, dedupKey string, m Message) error {
	channel, err := call[discordgo.Channel](ctx, c, http.MethodPost, "/users/@me/channels", struct {
		Recipient string `json:"recipient_id"`
	}{userID})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoDMChannel, err)
	}
	_, err = c.Post(ctx, channel.ID, dedupKey, m)
	return err
}
