package applications

import (
	"context"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/store"
)

// Applicant is what the master stores for one Discord user.
type Applicant struct {
	Applications registry.ApplicationSummaries `json:"applications,omitempty"`
	Publishers   []protocol.PublisherID        `json:"publishers,omitempty"` // that they own
	Alerts       bool                          `json:"alerts,omitempty"`     // tell them of servers that stay unreachable
	Block        *Block                        `json:"block,omitempty"`
}

// unused reports whether there is no more reason to keep the user's id.
func (a Applicant) unused() bool {
	return len(a.Applications) == 0 && len(a.Publishers) == 0 && a.Block == nil
}

// Applicant returns a Discord user's record, which may be empty.
func (s *Applications) Applicant(ctx context.Context, discordID string) (Applicant, error) {
	record, err := s.loadApplicant(ctx, discordID)
	return record.Value, err
}

func (s *Applications) loadApplicant(ctx context.Context, discordID string) (store.Record[Applicant], error) {
	if discordID == "" {
		return store.Record[Applicant]{}, nil
	}
	return store.Load[Applicant](ctx, s.store, store.Applicant.Key(discordID))
}

// saveApplicant stores a user's record, or deletes one that is unused.
func saveApplicant(record store.Record[Applicant]) store.Write {
	if record.Value.unused() {
		return record.Delete()
	}
	return record.Put()
}

func checkDiscordID(id string) error {
	if !protocol.IsDiscordID(id) {
		return protocol.BadField("discord_id", "must be a Discord user's id, which is all digits")
	}
	return nil
}
