package applications

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Block keeps a Discord user from applying.
type Block struct {
	DiscordID string `json:"discord_id"`
	Reason    string `json:"reason,omitempty"`
	Since     int64  `json:"since"`
}

// Block keeps a Discord user from applying. What they have already, it leaves alone.
func (s *Applications) Block(ctx context.Context, actor audit.Actor, discordID, reason string) (audit.Outcome, error) {
	reason, err := audit.CleanReason(reason)
	if err != nil {
		return audit.Outcome{}, err
	}
	return s.editApplicant(ctx, actor, discordID, func(d *audit.Decision, a *Applicant) audit.Outcome {
		outcome := audit.Outcome{Summary: fmt.Sprintf("user %s is blocked already", discordID)}
		if a.Block == nil || reason != "" && reason != a.Block.Reason {
			a.Block = &Block{DiscordID: discordID, Reason: reason, Since: d.Now.Unix()}
			d.Record("block", "user "+discordID, reason)
			outcome = audit.Outcome{Changed: true, Summary: fmt.Sprintf("blocked user %s from applying", discordID)}
		}
		if latest := a.Applications.Latest(); latest.Status == protocol.Pending {
			outcome.Warning = fmt.Sprintf("their application %s is still pending", latest.ID)
		} else if len(a.Publishers) > 0 {
			outcome.Warning = fmt.Sprintf("a block only stops new applications, "+
				"so it doesn't suspend their publisher %s",
				a.Publishers[len(a.Publishers)-1])
		}
		return outcome
	})
}

// Unblock lets a Discord user apply again.
func (s *Applications) Unblock(ctx context.Context, actor audit.Actor, discordID string) (audit.Outcome, error) {
	return s.editApplicant(ctx, actor, discordID, func(d *audit.Decision, a *Applicant) audit.Outcome {
		if a.Block == nil {
			return audit.Outcome{Summary: fmt.Sprintf("user %s is not blocked", discordID)}
		}
		a.Block = nil
		d.Record("unblock", "user "+discordID, "")
		return audit.Outcome{Changed: true, Summary: fmt.Sprintf("user %s may apply again", discordID)}
	})
}

func (s *Applications) editApplicant(ctx context.Context, actor audit.Actor, discordID string,
	change func(*audit.Decision, *Applicant) audit.Outcome,
) (audit.Outcome, error) {
	if err := checkDiscordID(discordID); err != nil {
		return audit.Outcome{}, err
	}
	var outcome audit.Outcome
	err := s.registry.Decide(ctx, actor, func(d *audit.Decision) error {
		record, err := s.loadApplicant(ctx, discordID)
		if err != nil {
			return err
		}
		wasBlocked := record.Value.Block != nil
		outcome = change(d, &record.Value)
		d.Write(saveApplicant(record))
		if wasBlocked && record.Value.Block == nil {
			return d.MarkRemoved(ctx, s.store, record.Key, blockPart)
		}
		return nil
	})
	if err != nil {
		return audit.Outcome{}, err
	}
	return outcome, nil
}

// Blocks returns every block, in order of the user's id.
func (s *Applications) Blocks(ctx context.Context) (blocks []Block, err error) {
	records, err := store.LoadContaining[Applicant](ctx, s.store, store.Applicant, `"block"`)
	for _, record := range records {
		if block := record.Value.Block; block != nil {
			blocks = append(blocks, *block)
		}
	}
	return blocks, err
}
