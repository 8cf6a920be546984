package discord

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/discord"
	"github.com/opence-serverless/master/shared/protocol"
)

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
