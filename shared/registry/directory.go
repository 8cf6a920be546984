package registry

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/index"
	"github.com/opence-serverless/master/shared/store"
)

// FoldName returns a name as it is compared and sorted: in lower case, with single spaces.
func FoldName(name string) string { return strings.ToLower(audit.PlainText(name)) }

var lookAlikes = strings.NewReplacer("0", "o", "1", "l", "i", "l", "|", "l", "rn", "m")

// lookAlikeTerm is what two names share if a player would take one for the other.
func lookAlikeTerm(name string) string {
	return "alike/" + strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, lookAlikes.Replace(strings.ToLower(name)))
}

// namesPrefix begins the terms that hold names. The few publishers that
// some master has suspended or revoked are also listed apart, under that status.
func namesPrefix(status protocol.Status) string {
	if status == protocol.Suspended || status == protocol.Revoked {
		return string(status) + "/"
	}
	return "name/"
}

const flaggedTerm = "flagged"

// termsOf depends on nothing but p. Its standing would also depend on the time, and on which peers are trusted.
func termsOf(p Publisher) []string {
	name := FoldName(p.Name)
	terms := []string{lookAlikeTerm(p.Name), namesPrefix("") + name}
	for _, w := range p.Words {
		if term := namesPrefix(w.Status) + name; !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	if len(p.Flags) > 0 {
		terms = append(terms, flaggedTerm)
	}
	return terms
}

func (r *Registry) index() index.Index[Publisher] {
	return index.Index[Publisher]{
		Store: r.store, Now: r.now, Kind: store.Publisher, Terms: termsOf, Version: 1,
		IsID: func(word string) bool { return protocol.PublisherID(word).Valid() },
	}
}

// RefreshIndex builds or repairs the index of publishers, if that is due.
func (r *Registry) RefreshIndex(ctx context.Context) error { return r.index().Refresh(ctx) }

// Directory finds publishers by more than their ids, for one request.
type Directory struct {
	registry *Registry
	view     *index.View[Publisher]
}

// Directory returns the directory as it stands now.
func (r *Registry) Directory(ctx context.Context) (Directory, error) {
	view, err := r.index().Open(ctx)
	return Directory{registry: r, view: view}, err
}

// Indexed reports whether the directory can answer without reading every publisher.
func (d Directory) Indexed() bool { return d.view.Indexed() }

// InOrder returns a page of publishers in order of name. A status is only a hint, which may leave out some
// publishers that don't have it.
func (d Directory) InOrder(
	ctx context.Context, status protocol.Status, after string, limit int,
) (store.Page[Publisher], error) {
	return d.view.Find(ctx, index.Query{Prefix: namesPrefix(status), After: after, Limit: limit})
}

func (d Directory) withTerm(ctx context.Context, term string) ([]Publisher, error) {
	page, err := d.view.Find(ctx, index.Query{Prefix: index.Whole(term)})
	return page.Records, err
}

// Named returns the publishers that have a name, in any case.
func (d Directory) Named(ctx context.Context, name string) ([]Publisher, error) {
	return d.withTerm(ctx, namesPrefix("")+FoldName(name))
}

// LookAlikes returns the publishers whose names a player would take for the given one.
func (d Directory) LookAlikes(ctx context.Context, name string) ([]Publisher, error) {
	return d.withTerm(ctx, lookAlikeTerm(name))
}

// Span is the publishers whose ids come after After, up to and including Last. Either may be empty, for no bound.
type Span struct{ After, Last protocol.PublisherID }

// Has reports whether a publisher is in the span.
func (s Span) Has(id protocol.PublisherID) bool {
	return id > s.After && (s.Last == "" || id <= s.Last)
}

// Flagged returns the publishers of a span that have a flag on a server.
func (r *Registry) Flagged(ctx context.Context, span Span) ([]Publisher, error) {
	view, err := r.index().Open(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := view.Entries(ctx, index.Query{Prefix: index.Whole(flaggedTerm)})
	if err != nil {
		return nil, err
	}
	outside := func(e index.Entry) bool { return !span.Has(protocol.PublisherID(e.ID())) }
	return view.Load(ctx, slices.DeleteFunc(entries.Records, outside))
}

// Beginning returns up to limit publishers of each sort: those whose name begins with a text,
// those with a key whose id does, and the one whose id or key it is. A status is a hint, as for InOrder.
func (d Directory) Beginning(ctx context.Context, status protocol.Status, text string, limit int) ([]Publisher, error) {
	text = FoldName(text)
	named, err := d.view.Find(ctx, index.Query{Prefix: namesPrefix(status) + text, Limit: limit})
	if err != nil {
		return nil, err
	}
	ids, err := d.registry.keyHolders(ctx, text, limit)
	if err != nil {
		return nil, err
	}
	if id := protocol.PublisherID(text); id.Valid() {
		ids = append(ids, id)
	}
	others, err := d.registry.PublishersByID(ctx, ids)
	return Distinct(named.Records, others), err
}

// keyHolders returns the publishers of a whole key, or of the keys whose ids begin with a text.
func (r *Registry) keyHolders(ctx context.Context, text string, limit int) (ids []protocol.PublisherID, err error) {
	const shortest = 4 // fewer hex digits are more likely the start of a name
	if key, err := protocol.ParsePublicKey(text); err == nil {
		text = string(key.ID())
	}
	if len(text) < shortest || len(text) > len(protocol.PublicKey{}.ID()) || strings.Trim(text, "0123456789abcdef") != "" {
		return nil, nil
	}
	owners, err := store.LoadAll[Owner](ctx, r.store, store.Query{Kind: store.KeyOwner, Prefix: text, Limit: limit})
	for _, owner := range owners {
		if owner.Value.Publisher != "" {
			ids = append(ids, owner.Value.Publisher)
		}
	}
	return ids, err
}

// Candidates returns the publishers among which to look for typed text. Without an index that is all of them.
// With one it is those of Beginning, and up to limit of the first PageSize that have the text in their name or id.
func (d Directory) Candidates(ctx context.Context, status protocol.Status, text string, limit int) ([]Publisher, error) {
	if !d.Indexed() {
		all, err := d.InOrder(ctx, status, "", 0)
		return all.Records, err
	}
	found, err := d.Beginning(ctx, status, text, limit)
	if err != nil || len(found) >= limit {
		return found, err
	}
	prefix, text := namesPrefix(status), FoldName(text)
	page, err := d.view.Entries(ctx, index.Query{Prefix: prefix, Limit: PageSize})
	if err != nil {
		return nil, err
	}
	lacksText := func(e index.Entry) bool { return !strings.Contains(string(e[len(prefix):]), text) }
	entries := slices.DeleteFunc(page.Records, lacksText)
	within, err := d.view.Load(ctx, entries[:min(len(entries), limit)])
	return Distinct(found, within), err
}

// Distinct joins lists of publishers, and keeps the first of each id.
func Distinct(lists ...[]Publisher) []Publisher {
	seen := map[protocol.PublisherID]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(p Publisher) bool {
		repeated := seen[p.ID]
		seen[p.ID] = true
		return repeated
	})
}
