package servers

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/store"
)

// A writer leaves a note of each server that probers should read again, so that they needn't read all.
// A note is a counter, named by a second and a server.
const (
	changeNotesShard = "probes"
	// noteTimeout bounds the writing of a note, and noteLateness also allows for writers' clocks.
	noteTimeout  = 5 * time.Second
	noteLateness = 10 * time.Second
	// notesKept is longer than any prober goes without reading all servers.
	notesKept = 2 * time.Minute
)

func notePrefix(t time.Time) string { return fmt.Sprintf("%011d/", t.Unix()) }

// noteForProbers tells the probers to read one server again, or if that fails, all of them. Call it after the commit.
func (s *Servers) noteForProbers(ctx context.Context, ref Ref) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteTimeout)
	defer cancel()
	now := s.now()
	key := store.Key{Kind: store.ChangeCount, Shard: changeNotesShard, Sort: notePrefix(now) + ref.Key().Sort}
	if _, err := s.store.Add(ctx, key, 1, now.Add(notesKept).Unix()); err != nil {
		store.ProbeChanges.Bump(ctx, s.store, s.log)
		return
	}
	store.ProbeChanges.Nudge(ctx, s.store, s.log)
}

// ProbeNotes is the notes that a prober has read.
type ProbeNotes map[string]int64

// ChangedForProbers returns the servers with a note that a prober lacks, and the notes to pass next time.
// since is when the prober last called this, or began to read all servers.
func (s *Servers) ChangedForProbers(ctx context.Context, since time.Time, known ProbeNotes) ([]Ref, ProbeNotes, error) {
	items, err := s.store.Range(ctx, store.Query{
		Kind: store.ChangeCount, Shard: changeNotesShard, After: notePrefix(since.Add(-noteLateness)),
	})
	var changed []Ref
	notes := make(ProbeNotes, len(items))
	for _, it := range items {
		notes[it.Sort] = it.Count
		if known[it.Sort] != it.Count {
			_, server, _ := strings.Cut(it.Sort, "/")
			changed = append(changed, refOf(server))
		}
	}
	return changed, notes, err
}
