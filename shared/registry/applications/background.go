package applications

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

// Background is what an approver should know beside an application.
type Background struct {
	Denials   registry.ApplicationSummaries // of the same user or key, that are still kept
	Owned     []registry.Publisher          // the applicant's other publishers, however they stand
	Namesakes []registry.Publisher          // other people's, with a name that reads the same
	Block     *Block
	Quota     int    // that approving grants, or that its publisher has
	Warning   string // about that quota
}

// Background returns what an approver should know about an application.
func (s *Applications) Background(ctx context.Context, a Application) (Background, error) {
	applicant, err := s.Applicant(ctx, a.Contact.DiscordID)
	if err != nil {
		return Background{}, err
	}
	owner, err := s.registry.LoadOwner(ctx, a.PublicKey.ID())
	if err != nil {
		return Background{}, err
	}
	publishers, err := s.registry.Publishers(ctx)
	if err != nil {
		return Background{}, err
	}

	b := Background{Block: applicant.Block, Quota: s.QuotaFor(a)}
	for _, summary := range slices.Concat(applicant.Applications, owner.Value.Applications) {
		if summary.Status == protocol.Denied && summary.ID != a.ID {
			b.Denials = b.Denials.With(summary)
		}
	}
	for _, p := range publishers {
		switch {
		case p.ID == a.Publisher:
			b.Quota = s.registry.Standing(p).Quota
		case slices.Contains(applicant.Publishers, p.ID):
			b.Owned = append(b.Owned, p)
		case lookAlikeKey(p.Name) == lookAlikeKey(a.Name):
			b.Namesakes = append(b.Namesakes, p)
		}
	}
	if !a.Discarded() {
		b.Warning = s.registry.QuotaWarning(b.Quota)
	}
	return b, nil
}

var lookAlikes = strings.NewReplacer("0", "o", "1", "l", "i", "l", "|", "l", "rn", "m")

// lookAlikeKey is what two names share if a player would take one for the other.
func lookAlikeKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, lookAlikes.Replace(strings.ToLower(name)))
}
