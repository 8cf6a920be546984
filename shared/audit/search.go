package audit

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// Filter selects entries.
type Filter struct {
	Text   string // in the actor, action, subject, detail or names, in any case
	Before string // an entry's id, to go on from
	Limit  int    // 0 is no limit
	Period
	Names Namer // nil leaves the entries without names
}

// Namer gives entries their SubjectName, ServerName and RecentNames.
type Namer interface {
	NameEntries(ctx context.Context, entries []Entry) error
}

// Period is the time from Start until just before End. Either may be zero, for no bound.
type Period struct{ Start, End time.Time }

// sortKeyAt returns a text that sorts just before the ids of the entries made from t on.
func sortKeyAt(t time.Time) string {
	return fmt.Sprintf("%010d%09d", min(max(t.Unix(), 0), 9_999_999_999), t.Nanosecond())
}

// load returns the entries that q selects, with their names, as far back as the period's start.
func (f Filter) load(ctx context.Context, s store.Store, q store.Query) (entries []Entry, err error) {
	records, err := store.LoadAll[Entry](ctx, s, q)
	start := sortKeyAt(f.Start)
	for _, record := range records {
		if record.Sort >= start {
			record.Value.ID = record.Sort
			entries = append(entries, record.Value)
		}
	}
	if err == nil && f.Names != nil {
		err = f.Names.NameEntries(ctx, entries)
	}
	return entries, err
}

func (f Filter) matches(e Entry) bool {
	text := strings.Join([]string{
		e.Actor.String(), e.Actor.DiscordID, e.Action, e.Subject, e.SubjectName, e.RecentNames, e.Detail,
	}, "\n")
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
	if end := sortKeyAt(f.End); !f.End.IsZero() {
		q.After = min(end, cmp.Or(q.After, end))
	}
	var page Page
	for looked := 0; looked < Reach; {
		entries, err := f.load(ctx, s, q)
		if err != nil {
			return Page{}, err
		}
		for _, entry := range entries {
			if f.matches(entry) {
				if f.Limit > 0 && len(page.Records) == f.Limit {
					page.Next = q.After
					return page, nil
				}
				page.Records = append(page.Records, entry)
			}
			q.After, page.Reached = entry.ID, entry.Time
			looked++
		}
		if len(entries) < q.Limit {
			return page, nil
		}
	}
	page.Next = q.After
	return page, nil
}
