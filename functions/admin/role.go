package admin

import (
	"context"
	"errors"

	"github.com/opence-serverless/master/shared/discord"
)

// isAdmin asks Discord whether a user has an admin role. An error means that the answer is unknown.
func (h *handler) isAdmin(ctx context.Context, discordID string) (bool, error) {
	settings := &h.settings.Discord
	if !settings.Enabled() || len(settings.AdminRoles) == 0 {
		return false, nil
	}
	client, err := discord.Open(ctx, h.settings.Discord, h.secrets)
	if err != nil {
		return false, err
	}
	roles, err := client.MemberRoles(ctx, discordID)
	if errors.Is(err, discord.ErrNotMember) {
		return false, nil
	}
	return err == nil && settings.IsAdmin(roles), err
}
