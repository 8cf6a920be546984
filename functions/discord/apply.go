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
)

// maxPastedText leaves room for all of --keygen's output, and the command above it.
const maxPastedText = 1000

var (
	keyInput = input{
		field: fieldKey, label: "Public key", help: "What --keygen printed. Never the contents of the key file.",
		maxLength: maxPastedText, multiline: true,
	}
	proofInput = input{
		field: fieldProof, label: "Proof", help: "What --sign printed: 128 hex digits.",
		maxLength: maxPastedText, multiline: true,
	}
)

func (h *handler) applicationForm() form {
	proof := proofInput
	proof.optional = !h.settings.RequireProof
	return form{title: "Apply to publish", inputs: []input{
		{
			field: fieldName, label: "Display name", maxLength: protocol.MaxName,
			help: "Players see it beside your servers. Plain ASCII, 3 to 32 characters.",
		},
		keyInput, proof,
		{
			field: fieldNote, label: "Note", help: "For the approvers: who you are, and what you will host.",
			maxLength: applications.MaxNote, multiline: true, optional: true,
		},
	}}
}

// apply answers /apply.
func (h *handler) apply(ctx context.Context, in *interaction) (response, error) {
	region, servers := optionValue[string](in, "region"), optionValue[int](in, "servers")
	if regions := h.settings.Discord.Regions; !slices.Contains(regions, region) {
		return response{}, protocol.BadField("region", "must be one of %s", strings.Join(regions, ", "))
	}
	if servers < 1 || servers > applications.MaxServersAsked {
		return response{}, protocol.BadField("servers", "must be from 1 to %d", applications.MaxServersAsked)
	}
	if err := h.applications.MayApply(ctx, in.user()); err != nil {
		return response{}, err
	}
	nonce, err := h.applications.Challenge(ctx, in.user())
	text := fmt.Sprintf("**Applying for %s in %s**\n", english.Plural(servers, "server", ""), region) +
		signingSteps("If you have no publisher key yet, make one on your server's machine:", nonce)
	if !h.settings.RequireProof {
		text += "\nThis master lets you leave the proof out. Approvers then see the application as unproven."
	}
	action := discord.NewAction(verbApply, nonce, region, strconv.Itoa(servers))
	return private(discord.Message{Text: text, Buttons: []discordgo.Button{
		in.button("Open the form", discordgo.PrimaryButton, action),
	}}), err
}

func signingSteps(firstStep, nonce string) string {
	return "**1.** " + firstStep + "\n```\nhalo --server --keygen\n```\n" +
		"**2.** Prove that the key is yours. The code in this command is for you alone, and lasts 24 hours:\n" +
		"```\nhalo --server --sign " + nonce + "\n```\n" +
		"**3.** Open the form, and paste what each command printed. Never paste the key file: it is your secret."
}

// checkNonce refuses a button or form whose nonce is too old, or another user's.
func (h *handler) checkNonce(ctx context.Context, in *interaction, command string) error {
	err := h.applications.CheckNonce(ctx, in.user(), in.arg(0))
	if protocol.CodeOf(err) == protocol.CodeSchema {
		return refuse("the code that you signed is over 24 hours old, or was not given to you: "+
			"run %s again, and sign the new one", command)
	}
	return err
}

func (h *handler) openApplication(ctx context.Context, in *interaction) (response, error) {
	if err := cmp.Or(h.checkNonce(ctx, in, "/apply"), h.applications.MayApply(ctx, in.user())); err != nil {
		return response{}, err
	}
	return h.openForm(ctx, in, h.applicationForm())
}

func (h *handler) submitApplication(ctx context.Context, in *interaction) (response, error) {
	// The registry checks the nonce only if there is a proof, so it is checked here too.
	if err := h.checkNonce(ctx, in, "/apply"); err != nil {
		return response{}, err
	}
	f := h.applicationForm()
	typed, tooLong := f.read(in)
	key, proof, err := readKeyAndProof(typed, in.arg(0), tooLong)
	if err != nil {
		return h.offerAgain(ctx, in, f, typed, err)
	}
	servers, _ := strconv.Atoi(in.arg(2)) // Apply refuses 0
	a, err := h.applications.Apply(ctx, applications.ByApplicant, applications.Form{
		Name: typed[fieldName], Key: key, Servers: servers, Region: in.arg(1), Note: typed[fieldNote], Proof: proof,
		Contact: registry.Contact{DiscordID: in.user(), DiscordName: in.Member.User.Name},
	})
	if err != nil {
		return h.offerAgain(ctx, in, f, typed, err)
	}
	return in.replace(discord.Message{Text: fmt.Sprintf("**Your application is in**, as %s with key `%s`.\n"+
		"The decision comes by direct message, and shows in `/status`. `/withdraw` takes the application back.",
		discord.Quote(a.Name), key.ID())}), nil
}

// askWithdraw answers /withdraw.
func (h *handler) askWithdraw(ctx context.Context, in *interaction) (response, error) {
	applicant, err := h.applications.Applicant(ctx, in.user())
	if err != nil {
		return response{}, err
	}
	latest := applicant.Applications.Latest()
	if latest.Status != protocol.Pending {
		return response{}, refuse("you have no pending application")
	}
	question := fmt.Sprintf("Withdraw the application that you made %s? "+
		"It still counts among the %d that you may make in a day.",
		discord.Ago(latest.Created), h.settings.ApplicationsPerDay)
	return in.confirm(question, "Withdraw", discord.NewAction(verbWithdraw, string(latest.ID))), nil
}

func (h *handler) withdraw(ctx context.Context, in *interaction) (response, error) {
	err := h.applications.Withdraw(ctx, in.user(), protocol.ApplicationID(in.arg(0)))
	return in.replace(discord.Message{Text: "**Your application is withdrawn.** `/apply` begins another."}), err
}
