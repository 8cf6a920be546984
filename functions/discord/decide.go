package discord

import (
	"context"
	"strconv"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
)

var denialForm = form{title: "Deny the application", inputs: []input{{
	field: fieldReason, label: "Reason",
	help:      "The applicant reads it in a direct message, and in their game's log. Plain ASCII.",
	maxLength: protocol.MaxMessage, multiline: true,
}}}

// review answers /review, which also finds an application that was not posted.
func (h *handler) review(ctx context.Context, in *interaction) (response, error) {
	typed := optionID[string](in, "application")
	if typed == "" {
		backlog, err := h.applications.Backlog(ctx)
		if err != nil || backlog.Count == 0 {
			return private(discord.Message{Text: "No application is pending."}), err
		}
		typed = string(backlog.Oldest.ID)
	}
	id, err := h.names.Application(ctx, typed)
	if err != nil {
		return response{}, err
	}
	a, err := h.applications.Get(ctx, id)
	if err != nil {
		return response{}, err
	}
	return h.showApplication(ctx, in, a)
}

func (h *handler) showApplication(ctx context.Context, in *interaction, a applications.Application) (response, error) {
	message, err := discord.ApplicationMessage(ctx, h.registry, h.applications, in.actionKey, a)
	return in.replace(message), err
}

// approve grants the quota that its button shows, even if the default has changed since.
func (h *handler) approve(ctx context.Context, in *interaction) (response, error) {
	quota, err := strconv.Atoi(in.arg(1))
	if err != nil {
		return response{}, err
	}
	result, err := h.applications.Approve(ctx, in.actor(), protocol.ApplicationID(in.arg(0)), quota)
	return h.showDecision(ctx, in, result, err)
}

func (h *handler) openDenial(ctx context.Context, in *interaction) (response, error) {
	a, err := h.applications.Get(ctx, protocol.ApplicationID(in.arg(0)))
	if err != nil {
		return response{}, err
	}
	if a.Status != protocol.Pending {
		return h.showApplication(ctx, in, a)
	}
	return h.openForm(ctx, in, denialForm)
}

func (h *handler) deny(ctx context.Context, in *interaction) (response, error) {
	typed, err := denialForm.read(in)
	var result applications.Result
	if err == nil {
		result, err = h.applications.Deny(ctx, in.actor(), protocol.ApplicationID(in.arg(0)), typed[fieldReason])
	}
	if protocol.CodeOf(err) == protocol.CodeSchema {
		return h.offerAgain(ctx, in, denialForm, typed, err)
	}
	return h.showDecision(ctx, in, result, err)
}

// showDecision shows the outcome on the pressed message: this approver's, or that of another who came first.
func (h *handler) showDecision(ctx context.Context, in *interaction, result applications.Result, err error) (response, error) {
	if protocol.CodeOf(err) == protocol.CodeConflict {
		result.Application, err = h.applications.Get(ctx, protocol.ApplicationID(in.arg(0)))
	}
	if err != nil {
		return response{}, err
	}
	return h.showApplication(ctx, in, result.Application)
}
