package applications

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/index"
	"github.com/opence-serverless/master/shared/store"
)

// orderPrefix begins the terms that put applications of a status in order, or with "" or approved, all of them.
func orderPrefix(status protocol.Status) string {
	switch status {
	case protocol.Pending:
		return "all/0/"
	case protocol.Denied, protocol.Withdrawn:
		return string(status) + "/"
	}
	return "all/"
}

// place sorts pending applications first, the oldest at the top, and then the latest decisions.
func (a Application) place() (group int, within int64) {
	if a.Status == protocol.Pending {
		return 0, a.Created
	}
	return 1, registry.MaxTime - a.Updated
}

func orderTerm(a Application) string {
	group, within := a.place()
	return fmt.Sprintf("all/%d/%011d", group, within)
}

// Compare orders applications as InOrder does.
func Compare(a, b Application) int {
	groupA, withinA := a.place()
	groupB, withinB := b.place()
	return cmp.Or(cmp.Compare(groupA, groupB), cmp.Compare(withinA, withinB), cmp.Compare(a.ID, b.ID))
}

// textTerm finds a name or an e-mail address. An entry outlasts an erasure
// until upkeep's next run, so it holds only a short hash.
func textTerm(text string) string {
	hash := sha256.Sum256([]byte(strings.ToLower(text)))
	return fmt.Sprintf("text/%x", hash[:3])
}

func termsOf(a Application) []string {
	terms := []string{orderTerm(a), textTerm(a.Name)}
	if a.Discarded() {
		terms = append(terms, orderPrefix(a.Status)+orderTerm(a))
	}
	if a.Contact.Email != "" {
		terms = append(terms, textTerm(a.Contact.Email))
	}
	return terms
}

func (s *Applications) index() index.Index[Application] {
	return index.Index[Application]{
		Store: s.store, Now: s.now, Kind: store.Application, Terms: termsOf, Version: 1,
		IsID:     func(word string) bool { return protocol.ApplicationID(word).Valid() },
		Erasures: []string{forgetAction, deleteAction},
	}
}

// RefreshIndex builds or repairs the index of applications, if that is due.
func (s *Applications) RefreshIndex(ctx context.Context) error { return s.index().Refresh(ctx) }

// Directory finds applications by more than their ids, for one request.
type Directory struct {
	applications *Applications
	view         *index.View[Application]
}

// Directory returns the directory as it stands now.
func (s *Applications) Directory(ctx context.Context) (Directory, error) {
	view, err := s.index().Open(ctx)
	return Directory{applications: s, view: view}, err
}

// Indexed reports whether the directory can answer without reading every application.
func (d Directory) Indexed() bool { return d.view.Indexed() }

// InOrder returns a page of applications: the pending ones first, the oldest at the top, and then the
// latest decisions. A status other than approved leaves out the others. A limit of 0 is none.
func (d Directory) InOrder(
	ctx context.Context, status protocol.Status, after string, limit int,
) (store.Page[Application], error) {
	return d.view.Find(ctx, index.Query{Prefix: orderPrefix(status), After: after, Limit: limit})
}

// Pending returns the pending applications, oldest first.
func (s *Applications) Pending(ctx context.Context) ([]Application, error) {
	d, err := s.Directory(ctx)
	if err != nil {
		return nil, err
	}
	page, err := d.InOrder(ctx, protocol.Pending, "", 0)
	return page.Records, err
}

// Backlog is how many applications are pending.
type Backlog struct {
	Count  int
	More   bool // the count stopped at registry.PageSize
	Oldest Application
}

// Backlog counts the pending applications, and reads only the oldest.
func (s *Applications) Backlog(ctx context.Context) (Backlog, error) {
	d, err := s.Directory(ctx)
	if err != nil {
		return Backlog{}, err
	}
	entries, err := d.view.Entries(ctx, index.Query{Prefix: orderPrefix(protocol.Pending), Limit: registry.PageSize})
	if err != nil {
		return Backlog{}, err
	}
	for i := range entries.Records {
		oldest, err := d.view.Load(ctx, entries.Records[i:i+1])
		if err != nil {
			return Backlog{}, err
		}
		if len(oldest) > 0 { // unless it was decided just now, or is damaged
			return Backlog{Count: len(entries.Records) - i, More: entries.Next != "", Oldest: oldest[0]}, nil
		}
	}
	return Backlog{}, nil
}

// Exactly returns the applications whose id, name, e-mail address, key, key id or Discord id is the given text.
func (d Directory) Exactly(ctx context.Context, text string) ([]Application, error) {
	lower := strings.ToLower(text)
	if key, err := protocol.ParsePublicKey(text); err == nil {
		lower = string(key.ID())
	}
	return d.matching(ctx, traits{
		id: protocol.ApplicationID(lower), key: protocol.KeyID(lower), discordID: text, texts: []string{text},
	})
}

// traits are things that an application may have. One that is empty or malformed matches none.
type traits struct {
	id        protocol.ApplicationID
	key       protocol.KeyID
	discordID string
	texts     []string // names and e-mail addresses
}

// matching returns the applications that have any of the traits, each once.
func (d Directory) matching(ctx context.Context, wanted traits) (found []Application, err error) {
	const mostByText = 200
	for _, text := range wanted.texts {
		if text == "" {
			continue
		}
		page, err := d.view.Find(ctx, index.Query{Prefix: index.Whole(textTerm(text)), Limit: mostByText})
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(page.Records, func(a Application) bool {
			return !strings.EqualFold(a.Name, text) && !strings.EqualFold(a.Contact.Email, text)
		})...)
	}
	ids, err := d.applications.idsOf(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		a, err := d.applications.Get(ctx, id)
		switch {
		case err == nil:
			found = append(found, a)
		case protocol.CodeOf(err) == protocol.CodeNotFound: // a summary outlasts its application for a moment
		case store.SkipDamage(ctx, err) != nil:
			return nil, err
		}
	}
	slices.SortFunc(found, func(a, b Application) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(found, func(a, b Application) bool { return a.ID == b.ID }), nil
}

// idsOf returns the traits' own id, and those in the records of their key and their Discord user.
func (s *Applications) idsOf(ctx context.Context, wanted traits) ([]protocol.ApplicationID, error) {
	var summaries registry.ApplicationSummaries
	if wanted.key.Valid() {
		owner, err := s.registry.LoadOwner(ctx, wanted.key)
		if err := store.SkipDamage(ctx, err); err != nil {
			return nil, err
		}
		summaries = owner.Value.Applications
	}
	if protocol.IsDiscordID(wanted.discordID) {
		applicant, err := s.Applicant(ctx, wanted.discordID)
		if err := store.SkipDamage(ctx, err); err != nil {
			return nil, err
		}
		summaries = append(summaries, applicant.Applications...)
	}
	ids := []protocol.ApplicationID{wanted.id}
	for _, summary := range summaries {
		ids = append(ids, summary.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}
