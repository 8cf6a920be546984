package applications

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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
	directory, err := s.registry.Directory(ctx)
	if err != nil {
		return Background{}, err
	}
	namesakes, err := directory.LookAlikes(ctx, a.Name)
	if err != nil {
		return Background{}, err
	}
	theirs := slices.Clone(applicant.Publishers)
	if a.Publisher != "" {
		theirs = append(theirs, a.Publisher)
	}
	owned, err := s.registry.PublishersByID(ctx, theirs)
	if err != nil {
		return Background{}, err
	}

	b := Background{Block: applicant.Block, Quota: s.QuotaFor(a)}
	for _, summary := range slices.Concat(applicant.Applications, owner.Value.Applications) {
		if summary.Status == protocol.Denied && summary.ID != a.ID {
			b.Denials = b.Denials.With(summary)
		}
	}
	for _, p := range registry.Distinct(owned, namesakes) {
		switch {
		case p.ID == a.Publisher:
			b.Quota = s.registry.Standing(p).Quota
		case slices.Contains(applicant.Publishers, p.ID):
			b.Owned = append(b.Owned, p)
		default:
			b.Namesakes = append(b.Namesakes, p)
		}
	}
	if !a.Discarded() {
		b.Warning = s.registry.QuotaWarning(b.Quota)
	}
	return b, nil
}

// concerns returns what speaks against approving an application.
func (s *Applications) concerns(a Application, b Background) (found []string) {
	if len(b.Namesakes) > 0 {
		found = append(found, fmt.Sprintf("publisher %s has a name that reads the same", b.Namesakes[0].ID))
	}
	if !a.Proven {
		found = append(found, "the applicant has not proven that the key is theirs")
	}
	if b.Block != nil {
		found = append(found, "the applicant is blocked from applying")
	}
	if len(b.Denials) > 0 {
		found = append(found, "the applicant or the key was denied before")
	}
	for _, p := range b.Owned {
		if status := s.registry.Standing(p).Status; status == protocol.Suspended || status == protocol.Revoked {
			found = append(found, fmt.Sprintf("the applicant's publisher %s is %s", p.ID, status))
		}
	}
	return found
}

// Relative is an application that has something in common with another.
type Relative struct {
	Application
	Shares []string // of "key", "Discord user", "e-mail address" and "name"
}

// Relatives returns the applications that share a's key, applicant or name, newest first.
func (s *Applications) Relatives(ctx context.Context, a Application) ([]Relative, error) {
	directory, err := s.Directory(ctx)
	if err != nil {
		return nil, err
	}
	others, err := directory.matching(ctx, traits{
		key: a.PublicKey.ID(), discordID: a.Contact.DiscordID, texts: []string{a.Name, a.Contact.Email},
	})
	if err != nil {
		return nil, err
	}
	var relatives []Relative
	for _, other := range others {
		if shares := a.shares(other); other.ID != a.ID && len(shares) > 0 {
			relatives = append(relatives, Relative{other, shares})
		}
	}
	slices.SortStableFunc(relatives, func(a, b Relative) int { return cmp.Compare(b.Created, a.Created) })
	return relatives, nil
}

func (a Application) shares(other Application) (what []string) {
	for _, field := range []struct{ name, ours, theirs string }{
		{"key", a.PublicKey.String(), other.PublicKey.String()},
		{"Discord user", a.Contact.DiscordID, other.Contact.DiscordID},
		{"e-mail address", a.Contact.Email, other.Contact.Email},
		{"name", a.Name, other.Name},
	} {
		if field.ours != "" && strings.EqualFold(field.ours, field.theirs) {
			what = append(what, field.name)
		}
	}
	return what
}
