package discord

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bwmarrin/discordgo"
	"github.com/dustin/go-humanize/english"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers/status"
)

// status answers /status, and the buttons that turn its pages.
func (h *handler) status(ctx context.Context, in *interaction) (response, error) {
	paragraphs, err := h.describeUser(ctx, in.user())
	if err != nil {
		return response{}, err
	}
	pages := paginate(paragraphs)
	page, _ := strconv.Atoi(in.arg(0)) // the command has none, and shows the first
	page = min(page, len(pages)-1)
	m := discord.Message{Text: pages[page]}
	addButton := func(label string, to int) {
		action := discord.NewAction(verbStatus, strconv.Itoa(to))
		m.Buttons = append(m.Buttons, in.button(label, discordgo.SecondaryButton, action))
	}
	if page > 0 {
		addButton("Previous", page-1)
	}
	if page < len(pages)-1 {
		addButton(fmt.Sprintf("Next (%d of %d)", page+2, len(pages)), page+1)
	}
	addButton("Refresh", page)
	return in.replace(m), nil
}

// paginate joins paragraphs into as few messages as hold them.
func paginate(paragraphs []string) (pages []string) {
	for _, p := range paragraphs {
		if last := len(pages) - 1; last >= 0 && len(pages[last])+1+len(p) <= discord.MaxContent {
			pages[last] += "\n" + p
		} else {
			pages = append(pages, strings.ToValidUTF8(p[:min(len(p), discord.MaxContent)], ""))
		}
	}
	return pages
}

func (h *handler) describeUser(ctx context.Context, discordID string) (paragraphs []string, err error) {
	applicant, err := h.applications.Applicant(ctx, discordID)
	if err != nil {
		return nil, err
	}
	if applicant.Block != nil {
		paragraphs = append(paragraphs, "**You are blocked from applying**"+discord.Because(applicant.Block.Reason))
	}
	if latest := applicant.Applications.Latest(); latest.ID != "" && latest.Status != protocol.Approved {
		// The applicant's record names an expired application until upkeep runs.
		if a, err := h.applications.Get(ctx, latest.ID); err == nil {
			paragraphs = append(paragraphs, describeApplication(a))
		} else if protocol.CodeOf(err) != protocol.CodeNotFound {
			return nil, err
		}
	}
	owned, err := h.applications.Owned(ctx, discordID)
	if err != nil {
		return nil, err
	}
	for _, p := range slices.Backward(owned) {
		reports, err := h.reporter.Reports(ctx, p.ID)
		if err != nil {
			return nil, err
		}
		paragraphs = append(paragraphs, h.describePublisher(p, reports)...)
	}
	switch {
	case len(paragraphs) == 0:
		paragraphs = append(paragraphs, "You have no application or publisher on this master. `/apply` begins one.")
	case len(owned) > 0 && applicant.Alerts:
		paragraphs = append(paragraphs,
			"-# Alerts are on: a server that vanishes or stays unreachable brings you a direct message.")
	case len(owned) > 0:
		paragraphs = append(paragraphs, "-# Alerts are off: `/alerts` turns them on.")
	}
	alert, err := h.alertStatus(ctx, discordID)
	return append(paragraphs, alert...), err
}

func describeApplication(a applications.Application) string {
	text := fmt.Sprintf("### Application %s\nFor %s with key `%s`, made %s.\n",
		discord.Quote(a.Name), english.Plural(a.Servers, "server", ""), a.PublicKey.ID(), discord.Ago(a.Created))
	if a.Status == protocol.Pending {
		return text + "It is **pending**: an approver will decide it. `/withdraw` takes it back."
	}
	return text + fmt.Sprintf("It was **%s** %s%s", a.Status, discord.Ago(a.Updated), discord.Because(a.Reason))
}

func (h *handler) describePublisher(p registry.Publisher, reports []status.Report) []string {
	standing, live := h.registry.Standing(p), 0
	for _, r := range reports {
		if r.Live {
			live++
		}
	}
	keys, active := "none is active: `/key add` gives it one", h.registry.ActiveKeys(p)
	if len(active) > 0 {
		quoted := make([]string, len(active))
		for i, id := range active {
			quoted[i] = discord.Quote(string(id))
		}
		keys = strings.Join(quoted, ", ")
	}
	if revoked := len(p.Keys) - len(active); revoked > 0 {
		keys += fmt.Sprintf(" (and %d revoked)", revoked)
	}
	paragraphs := []string{fmt.Sprintf("### Publisher %s\n`%s` is **%s**%s\nQuota: %d of %s in use.\nKeys: %s.",
		discord.Quote(p.Name), p.ID, cmp.Or(standing.Status, "no longer approved by any trusted master"),
		discord.Because(standing.Reason),
		live, english.Plural(standing.Quota, "server", ""), keys)}
	if len(reports) == 0 && standing.Status == protocol.Approved {
		paragraphs = append(paragraphs, "No server has published in the last day. Check that one runs as a public game, "+
			"with one of these keys, and that its `masters.txt` names this master.")
	}
	for _, urgent := range []bool{true, false} {
		for _, r := range reports {
			if r.NeedsAttention() == urgent {
				paragraphs = append(paragraphs, describeServer(r))
			}
		}
	}
	return paragraphs
}

func describeServer(r status.Report) string {
	name, why := discord.Quote(cmp.Or(string(r.Server.Instance), string(r.Server.ID))), r.Explanation
	text := fmt.Sprintf("🔴 %s is **not listed**: %s", name, discord.Escape(why.Message))
	if r.Listed {
		game := r.Server.Game
		text = fmt.Sprintf("%s is **listed** as %s, with %d of %d players",
			name, discord.Quote(game.Name), game.Players, game.MaxPlayers)
		if !r.NeedsAttention() {
			return "🟢 " + text + "."
		}
		text = "🟡 " + text + ".\n> Warning: " + discord.Escape(why.Message)
	}
	if why.Since != 0 {
		text += " (" + discord.Ago(why.Since) + ")"
	}
	text += "."
	if why.Cure != "" {
		text += "\n> What to do: " + discord.Escape(why.Cure) + "."
	}
	return text
}

// alerts answers /alerts.
func (h *handler) alerts(ctx context.Context, in *interaction) (response, error) {
	switch optionValue[string](in, "turn") {
	case "on":
		text := "**Alerts are on.** You get a direct message when a server stays unreachable, " +
			"or a dedicated one vanishes without closing, and one when it is back. " +
			"Allow direct messages from this Discord server, or they can't reach you."
		return private(discord.Message{Text: text}), h.applications.SetAlerts(ctx, in.user(), true)
	case "off":
		return private(discord.Message{Text: "**Alerts are off.**"}), h.applications.SetAlerts(ctx, in.user(), false)
	}
	return response{}, protocol.BadField("turn", "must be on or off")
}
