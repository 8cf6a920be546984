package audit

import (
	"context"
	"strings"

	"github.com/opence-serverless/master/shared/store"
)

// Filter selects entries.
type Filter struct {
	Text   string // in the actor, action, subject or detail, in any case
	Before string // an entry's id, to go on from
	Limit  int    // 0 is no limit
}

func (f Filter) matches(e Entry) bool {
	text := strings.Join([]string{e.Actor.String(), e.Actor.DiscordID, e.Action, e.Subject, e.Detail}, "\n")
	return strings.Contains(strings.ToLower(text), strings.ToLower(f.Text))
}

// Search returns the entries that f selects, newest first, however far back they are.
func Search(ctx context.Context, s store.Store, f Filter) ([]Entry, error) {
	entries := []Entry{}
	for {
		page, err := Browse(ctx, s, f)
		if err != nil {
			return nil, err
		}
		entries = append(entries, page.Records...)
		if page.Next == "" || f.Limit > 0 && len(page.Records) == f.Limit {
			return entries, nil
		}
		f.Before = page.Next
		if f.Limit > 0 {
			f.Limit -= len(page.Records)
		}
	}
}

// Reach is how many entries one Browse looks at, at most.
const Reach = 2000

// Page is part of a search.
type Page struct {
	store.Page[Entry]       // its Next is the Before of the next page
	Reached           int64 // the time of the oldest entry that was looked at
}

// Browse is Search at a bounded cost. A page may be short, or empty, and yet have a next.
func Browse(ctx context.Context, s store.Store, f Filter) (Page, error) {
	const batch = 500
	q := store.Query{Kind: store.Audit, After: f.Before, Reverse: true, Limit: batch}
	if f.Text == "" && f.Limit > 0 {
		q.Limit = min(batch, f.Limit+1) // one more shows whether there is a next page
	}
	var page Page
	for looked := 0; looked < Reach; {
		records, err := store.LoadAll[Entry](ctx, s, q)
		if err != nil {
			return Page{}, err
		}
		for _, record := range records {
			if f.matches(record.Value) {
				if f.Limit > 0 && len(page.Records) == f.Limit {
					page.Next = q.After
					return page, nil
				}
				page.Records = append(page.Records, record.Value)
			}
			q.After, page.Reached = record.Sort, record.Value.Time
			looked++
		}
		if len(records) < q.Limit {
			return page, nil
		}
	}
	page.Next = q.After
	return page, nil
}
