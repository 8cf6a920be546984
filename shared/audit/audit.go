// Package audit commits decisions, each with the entry that says who made it.
package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// Via is the way that an actor reached the master.
type Via string

// The ways to reach the master. Their text is stored in audit entries.
const (
	CommandLine Via = "command line"
	Discord     Via = "Discord"
	AdminPages  Via = "admin pages"
	API         Via = "API"
	Peer        Via = "peer"
	Job         Via = "job"
)

// Actor is whoever decides. An admin is named. An applicant or a publisher's
// owner is not, because entries outlive their contact details.
type Actor struct {
	Via       Via    `json:"door"`
	Name      string `json:"name"`
	DiscordID string `json:"discord_id,omitempty"`
}

func (a Actor) String() string { return a.Name + " (" + string(a.Via) + ")" }

// Entry is the record of one decision.
type Entry struct {
	ID      string `json:"id"`
	Time    int64  `json:"time"`
	Actor   Actor  `json:"actor"`
	Action  string `json:"action"`
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`

	// These are never stored, so that an erased name can't be found here. A Namer sets them.
	SubjectName string `json:"subject_name,omitempty"`
	ServerName  string `json:"server_name,omitempty"`
	// RecentNames are all the server's names of late, one to a line. A search finds the entry by any of them.
	RecentNames string `json:"-"`
}

// Decision collects what one attempt at a decision will commit.
type Decision struct {
	Now    time.Time
	entry  Entry
	writes []store.Write
}

// Actor returns who decides.
func (d *Decision) Actor() Actor { return d.entry.Actor }

// Write adds writes to the commit.
func (d *Decision) Write(writes ...store.Write) { d.writes = append(d.writes, writes...) }

// MarkRemoved adds the marker which keeps an import from bringing back an item, or one part of it.
func (d *Decision) MarkRemoved(ctx context.Context, s store.Store, of store.Key, part string) error {
	marker, err := store.MarkRemoved(ctx, s, d.Now, of, part)
	d.Write(marker)
	return err
}

// Record says what was decided. Without it, nothing is committed.
func (d *Decision) Record(action, subject, detail string) {
	d.entry.Action, d.entry.Subject, d.entry.Detail = action, subject, detail
}

// Decide calls decide, and commits its writes and its entry together, once or
// not at all. On a conflict it calls decide again, which must read again.
// See also WithCheck and Once.
func Decide(ctx context.Context, s store.Store, now func() time.Time, actor Actor, decide func(*Decision) error) error {
	key := store.Audit.Key(store.SortByTime(now()))
	sub, _ := ctx.Value(submissionKey{}).(*submission)
	tried := false
	return store.Retry(ctx, func() error {
		if tried {
			// What looked like a conflict may have been our own commit, repeated.
			items, err := s.Get(ctx, key)
			if err != nil {
				return err
			}
			if items[0].Exists() {
				sub.markDecided()
				return nil
			}
		}
		d := &Decision{Now: now()}
		d.entry = Entry{ID: key.Sort, Time: d.Now.Unix(), Actor: actor}
		err := decide(d)
		// A failed check comes first: it explains a refusal, or why there is nothing to do.
		err = cmp.Or(runCheck(ctx), err)
		if err != nil || d.entry.Action == "" {
			return err
		}
		if err := sub.addReceipt(ctx, s, d); err != nil {
			return err
		}
		tried = true
		entry := store.Record[Entry]{Item: store.Item{Key: key}, Value: d.entry}
		err = store.Apply(ctx, s, slices.Insert(d.writes, 0, entry.Put())...)
		if err == nil {
			sub.markDecided()
		}
		return err
	})
}

// Outcome tells an admin what an operation did.
type Outcome struct {
	Changed bool   // false if it was so already
	Summary string // one line
	Warning string
}
