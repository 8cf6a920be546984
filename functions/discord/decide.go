package discord

import (
	"context"
	"strconv"
	"strings"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

var denialForm = form{"Deny the application", []input{
	{field: fieldReason, label: "Reason", help: "The applicant reads it in a direct message, and in their game's log. Plain ASCII.", most: protocol.MaxMessage, long: true},
}}

// review answers /review, the way to an application that was not posted.
func (d *desk) review(ctx context.Context, in *interaction) (response, error) {
	id := named[protocol.ApplicationID](in, "application")
	if id == "" {
		pending, err := d.pendingApplications(ctx, in)
		if err != nil || len(pending) == 0 {
			return private(discord.Message{Text: "No application is pending."}), err
		}
		id = protocol.ApplicationID(pending[0].Value)
	}
	a, err := d.Registry.Application(ctx, id)
	if err != nil {
		return response{}, err
	}
	return d.show(ctx, in, a)
}

func (d *desk) show(ctx context.Context, in *interaction, a registry.Application) (response, error) {
	card, err := discord.ApplicationMessage(ctx, d.Registry, in.seal, a)
	return in.replace(card), err
}

// approve grants the quota that its button shows, even if the default has changed since.
func (d *desk) approve(ctx context.Context, in *interaction) (response, error) {
	quota, err := strconv.Atoi(in.arg(1))
	if err != nil {
		return response{}, err
	}
	verdict, err := d.Registry.Approve(ctx, in.actor(), protocol.ApplicationID(in.arg(0)), quota)
	return d.decided(ctx, in, verdict, err)
}

func (d *desk) openDenial(ctx context.Context, in *interaction) (response, error) {
	a, err := d.Registry.Application(ctx, protocol.ApplicationID(in.arg(0)))
	if err != nil {
		return response{}, err
	}
	if a.Status != protocol.Pending {
		return d.show(ctx, in, a)
	}
	return d.open(ctx, in, denialForm)
}

func (d *desk) deny(ctx context.Context, in *interaction) (response, error) {
	typed, err := denialForm.read(in)
	if err == nil && strings.TrimSpace(typed[fieldReason]) == "" {
		err = protocol.BadField(string(fieldReason), "must say why, so that the applicant can put it right")
	}
	var verdict registry.Verdict
	if err == nil {
		verdict, err = d.Registry.Deny(ctx, in.actor(), protocol.ApplicationID(in.arg(0)), typed[fieldReason])
	}
	if protocol.CodeOf(err) == protocol.CodeSchema {
		return d.offerAgain(ctx, in, denialForm, typed, err)
	}
	return d.decided(ctx, in, verdict, err)
}

// decided shows the outcome on the pressed message: this approver's, or that of a rival who came first.
func (d *desk) decided(ctx context.Context, in *interaction, verdict registry.Verdict, err error) (response, error) {
	if protocol.CodeOf(err) == protocol.CodeConflict {
		verdict.Application, err = d.Registry.Application(ctx, protocol.ApplicationID(in.arg(0)))
	}
	if err != nil {
		return response{}, err
	}
	return d.show(ctx, in, verdict.Application)
}
