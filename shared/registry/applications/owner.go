package applications

import (
	"context"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
)

// AsOwner returns the actor for what a Discord user decides about a publisher, or not_found if they don't own it.
func (s *Applications) AsOwner(ctx context.Context, discordID string, id protocol.PublisherID) (audit.Actor, error) {
	if err := s.checkOwns(ctx, discordID, id); err != nil {
		return audit.Actor{}, err
	}
	return byOwner, nil
}
