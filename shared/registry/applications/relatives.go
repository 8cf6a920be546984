package applications

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
)

// Relative is an application that has something in common with another.
type Relative struct {
	Application
	Shares []string // of "key", "Discord user", "e-mail address" and "name"
}

// Relatives returns the applications that share a's key, applicant or name,
// newest first. Nothing indexes names and e-mail addresses, so those are
// looked for in the first page alone.
func (s *Applications) Relatives(ctx context.Context, a Application) ([]Relative, error) {
	page, err := s.Page(ctx, "")
	if err != nil {
		return nil, err
	}
	if page.Next != "" {
		beyond, err := s.relatedAfter(ctx, a, protocol.ApplicationID(page.Next))
		if err != nil {
			return nil, err
		}
		page.Records = append(page.Records, beyond...)
	}
	var relatives []Relative
	for _, other := range page.Records {
		if shares := a.shares(other); other.ID != a.ID && len(shares) > 0 {
			relatives = append(relatives, Relative{other, shares})
		}
	}
	slices.SortStableFunc(relatives, func(a, b Relative) int { return cmp.Compare(b.Created, a.Created) })
	return relatives, nil
}

// relatedAfter returns the applications of a's key and applicant whose ids come after last.
func (s *Applications) relatedAfter(ctx context.Context, a Application, last protocol.ApplicationID) ([]Application, error) {
	linked, err := s.loadLinked(ctx, a.ID)
	if err != nil {
		return nil, err
	}
	summaries := linked.owner.Value.Applications
	for _, summary := range linked.applicant.Value.Applications {
		summaries = summaries.With(summary)
	}
	var found []Application
	for _, summary := range summaries {
		if summary.ID <= last {
			continue
		}
		other, err := s.Get(ctx, summary.ID)
		switch {
		case err == nil:
			found = append(found, other)
		case protocol.CodeOf(err) != protocol.CodeNotFound: // a summary outlasts its application for a moment
			return nil, err
		}
	}
	return found, nil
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
