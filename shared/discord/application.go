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

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
)

// newAccountAge is the age under which approvers are warned that an account is new.
const newAccountAge = 30 * 24 * time.Hour

// ApplicationMessage returns the message that shows an application to approvers, as it stands now.
func ApplicationMessage(ctx context.Context, r *registry.Registry, apps *applications.Applications,
	key ActionKey, a applications.Application,
) (Message, error) {
	background, err := apps.Background(ctx, a)
	if err != nil {
		return Message{}, err
	}
	e := embed{&discordgo.MessageEmbed{
		Description: "**Name** " + Quote(a.Name),
		Footer:      &discordgo.MessageEmbedFooter{Text: string(a.ID)},
	}}
	if a.Note != "" {
		e.Description += "\n**Note** " + Quote(a.Note)
	}
	e.addField("Applicant", applicant(a.Contact))
	if made, err := discordgo.SnowflakeTimestamp(a.Contact.DiscordID); err == nil {
		age := "made " + Ago(made.Unix())
		if time.Unix(a.Created, 0).Sub(made) < newAccountAge {
			age = "⚠️ **new**: " + age
		}
		e.addField("Account", age)
	}
	e.addField("Applied", Ago(a.Created))
	proof := "⚠️ **unproven**"
	if a.Proven {
		proof = "proven"
	}
	e.addField("Key", fmt.Sprintf("`%s`, %s", a.PublicKey.ID(), proof))
	e.addField("Servers", strconv.Itoa(a.Servers))
	e.addField("Region", Quote(cmp.Or(a.Region, "not given")))
	e.addBackground(r, background)

	const amber, green, red, grey = 0xe8a317, 0x2e9e5b, 0xd83c3e, 0x80848e
	message := Message{Embed: e.MessageEmbed}
	switch a.Status {
	case protocol.Pending:
		e.Color, message.Text = amber, "**An application waits for a decision.**"
		message.Buttons = []discordgo.Button{
			{Label: "Approve for " + english.Plural(background.Quota, "server", ""), Style: discordgo.SuccessButton,
				CustomID: key.Sign(NewAction(Approve, string(a.ID), strconv.Itoa(background.Quota)))},
			denyButton(key, a),
		}
	case protocol.Approved:
		e.Color, message.Text = green, fmt.Sprintf("**Approved** by %s, as publisher `%s` with a quota of %d.",
			Quote(a.DecidedBy), a.Publisher, background.Quota)
	case protocol.Denied:
		e.Color, message.Text = red, "**Denied** by "+Quote(a.DecidedBy)+Because(a.Reason)
	default:
		e.Color, message.Text = grey, "**Withdrawn** by the applicant."
	}
	return message, nil
}

func applicant(contact registry.Contact) string {
	if contact.DiscordID == "" {
		return Quote(cmp.Or(contact.DiscordName, contact.Email, "no contact given"))
	}
	return fmt.Sprintf("<@%s> %s", contact.DiscordID, Quote(cmp.Or(contact.DiscordName, contact.DiscordID)))
}

// embed builds the box of details under an application's message.
type embed struct{ *discordgo.MessageEmbed }

func (e embed) addField(name, value string) {
	e.Fields = append(e.Fields, &discordgo.MessageEmbedField{Name: name, Value: value, Inline: true})
}

// addList adds a field with as many of the lines as fit, unless there are none.
func (e embed) addList(name string, lines []string) {
	room := 750 // so that all of the lists stay within an embed's 6,000 characters
	for i, line := range lines {
		room -= utf8.RuneCountInString(line) + 1
		if room < 0 {
			lines = append(lines[:i:i], fmt.Sprintf("and %d more", len(lines)-i))
			break
		}
	}
	if len(lines) > 0 {
		e.Fields = append(e.Fields, &discordgo.MessageEmbedField{Name: name, Value: strings.Join(lines, "\n")})
	}
}

func (e embed) addBackground(r *registry.Registry, b applications.Background) {
	var denials, inactive, owned, sameName []string
	for _, f := range slices.Backward(b.Denials) {
		denials = append(denials, "applied "+Ago(f.Created)+Because(f.Reason))
	}
	for _, p := range b.Owned {
		name := fmt.Sprintf("%s `%s`", Quote(p.Name), p.ID)
		standing := r.Standing(p)
		if standing.Status == protocol.Suspended || standing.Status == protocol.Revoked {
			inactive = append(inactive, fmt.Sprintf("%s was **%s** %s%s",
				name, standing.Status, Ago(standing.Updated), Because(standing.Reason)))
		} else {
			owned = append(owned, name)
		}
	}
	for _, p := range b.Namesakes {
		sameName = append(sameName, fmt.Sprintf("%s `%s`", Quote(p.Name), p.ID))
	}
	if b.Block != nil {
		e.addList("⚠️ Blocked from applying", []string{Ago(b.Block.Since) + Because(b.Block.Reason)})
	}
	e.addList("⚠️ Earlier denials", denials)
	e.addList("⚠️ Their revoked or suspended publishers", inactive)
	e.addList("⚠️ Another publisher has this name", sameName)
	e.addList("Already owns", owned)
	if b.Warning != "" {
		e.addList("⚠️ A large quota", []string{"Note that " + Escape(b.Warning) + "."})
	}
}

// BareApplicationMessage stands in for an ApplicationMessage that Discord refused. It holds nothing
// that a user typed, so it has no button to approve with: nobody should approve what they can't read.
func BareApplicationMessage(key ActionKey, a applications.Application) Message {
	message := Message{Text: fmt.Sprintf("⚠️ **Discord refused to show application `%s`**, which is %s. "+
		"Read it on the admin pages, or with `opence-master list-applications`.", a.ID, a.Status)}
	if a.Status == protocol.Pending {
		message.Buttons = []discordgo.Button{denyButton(key, a)}
	}
	return message
}

func denyButton(key ActionKey, a applications.Application) discordgo.Button {
	return discordgo.Button{Label: "Deny", Style: discordgo.DangerButton, CustomID: key.Sign(NewAction(Deny, string(a.ID)))}
}
