package discord

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bwmarrin/discordgo"

	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

// newAccount is the age under which an account is pointed out.
const newAccount = 30 * 24 * time.Hour

// ApplicationMessage returns the message that shows an application to approvers, as it stands now.
func ApplicationMessage(ctx context.Context, m *master.Master, seal ActionKey, a registry.Application) (Message, error) {
	background, err := m.Registry.Background(ctx, a)
	if err != nil {
		return Message{}, err
	}
	c := card{&discordgo.MessageEmbed{Description: "**Name** " + Quote(a.Name), Footer: &discordgo.MessageEmbedFooter{Text: string(a.ID)}}}
	if a.Note != "" {
		c.Description += "\n**Note** " + Quote(a.Note)
	}
	c.fact("Applicant", applicant(a.Contact))
	if made, err := discordgo.SnowflakeTimestamp(a.Contact.DiscordID); err == nil {
		age := "made " + Ago(made.Unix())
		if time.Unix(a.Created, 0).Sub(made) < newAccount {
			age = "⚠️ **new**: " + age
		}
		c.fact("Account", age)
	}
	c.fact("Applied", Ago(a.Created))
	proof := "⚠️ **unproven**"
	if a.Proven {
		proof = "proven"
	}
	c.fact("Key", fmt.Sprintf("`%s`, %s", a.PublicKey.ID(), proof))
	c.fact("Servers", strconv.Itoa(a.Servers))
	c.fact("Region", Quote(cmp.Or(a.Region, "not given")))
	c.background(m.Registry, background)

	const amber, green, red, grey = 0xe8a317, 0x2e9e5b, 0xd83c3e, 0x80848e
	message := Message{Embed: c.MessageEmbed}
	switch a.Status {
	case protocol.Pending:
		c.Color, message.Text = amber, "**An application waits for a decision.**"
		message.Buttons = []discordgo.Button{
			{Label: "Approve for " + english.Plural(background.Quota, "server", ""), Style: discordgo.SuccessButton,
				CustomID: seal.Sign(NewAction(Approve, string(a.ID), strconv.Itoa(background.Quota)))},
			{Label: "Deny", Style: discordgo.DangerButton, CustomID: seal.Sign(NewAction(Deny, string(a.ID)))},
		}
	case protocol.Approved:
		c.Color, message.Text = green, fmt.Sprintf("**Approved** by %s, as publisher `%s` with a quota of %d.", Quote(a.DecidedBy), a.Publisher, background.Quota)
	case protocol.Denied:
		c.Color, message.Text = red, "**Denied** by "+Quote(a.DecidedBy)+Because(a.Reason)
	default:
		c.Color, message.Text = grey, "**Withdrawn** by the applicant."
	}
	return message, nil
}

func applicant(c registry.Contact) string {
	if c.DiscordID == "" {
		return Quote(cmp.Or(c.DiscordName, c.Email, "no contact given"))
	}
	return fmt.Sprintf("<@%s> %s", c.DiscordID, Quote(cmp.Or(c.DiscordName, c.DiscordID)))
}

type card struct{ *discordgo.MessageEmbed }

func (c card) fact(name, value string) {
	c.Fields = append(c.Fields, &discordgo.MessageEmbedField{Name: name, Value: value, Inline: true})
}

// list adds a field with as many of the lines as fit, unless there are none.
func (c card) list(name string, lines []string) {
	room := 750 // so that all of a card's lists stay within an embed's 6,000 characters
	for i, line := range lines {
		if room -= utf8.RuneCountInString(line) + 1; room < 0 {
			lines = append(lines[:i:i], fmt.Sprintf("and %d more", len(lines)-i))
			break
		}
	}
	if len(lines) > 0 {
		c.Fields = append(c.Fields, &discordgo.MessageEmbedField{Name: name, Value: strings.Join(lines, "\n")})
	}
}

func (c card) background(r *registry.Registry, b registry.Background) {
	var denials, barred, owned, namesakes []string
	for _, f := range slices.Backward(b.Denials) {
		denials = append(denials, "applied "+Ago(f.Created)+Because(f.Reason))
	}
	for _, p := range b.Owned {
		name := fmt.Sprintf("%s `%s`", Quote(p.Name), p.ID)
		if standing := r.Standing(p); standing.Status == protocol.Suspended || standing.Status == protocol.Revoked {
			barred = append(barred, fmt.Sprintf("%s was **%s** %s%s", name, standing.Status, Ago(standing.Updated), Because(standing.Reason)))
		} else {
			owned = append(owned, name)
		}
	}
	for _, p := range b.Namesakes {
		namesakes = append(namesakes, fmt.Sprintf("%s `%s`", Quote(p.Name), p.ID))
	}
	if b.Block != nil {
		c.list("⚠️ Blocked from applying", []string{Ago(b.Block.Since) + Because(b.Block.Reason)})
	}
	c.list("⚠️ Earlier denials", denials)
	c.list("⚠️ Their revoked or suspended publishers", barred)
	c.list("⚠️ Another publisher has this name", namesakes)
	c.list("They own already", owned)
	if b.Warning != "" {
		c.list("⚠️ A large quota", []string{"Note that " + Escape(b.Warning) + "."})
	}
}
