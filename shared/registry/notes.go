package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// MaxNote is the most characters in a note.
const MaxNote = 1000

// Note is what an admin wrote about a publisher. Only this master's admins see it.
type Note struct {
	ID     string `json:"id"`
	Time   int64  `json:"time"`
	Author string `json:"author"`
	Text   string `json:"text"`
}

func (r *Registry) loadNotes(ctx context.Context, id protocol.PublisherID) ([]store.Record[Note], error) {
	if _, err := r.loadPublisher(ctx, id); err != nil {
		return nil, err
	}
	return store.LoadAll[Note](ctx, r.store, store.Query{Kind: store.Note, Prefix: string(id) + "/", Reverse: true})
}

// Notes returns the notes on a publisher, newest first.
func (r *Registry) Notes(ctx context.Context, id protocol.PublisherID) (notes []Note, err error) {
	records, err := r.loadNotes(ctx, id)
	for _, record := range records {
		notes = append(notes, record.Value)
	}
	return notes, err
}

// AddNote adds a note on a publisher. Its audit entry leaves the text out, so that removing a note erases it.
func (r *Registry) AddNote(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	text string,
) (outcome audit.Outcome, err error) {
	text = strings.Join(strings.Fields(text), " ")
	switch {
	case text == "" || utf8.RuneCountInString(text) > MaxNote:
		return outcome, protocol.BadField("note", "must be 1 to %d characters", MaxNote)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return outcome, protocol.BadField("note", "must be UTF-8 text, with no control characters")
	}
	sort := store.SortByTime(r.now())
	note := store.Absent[Note](store.Note.Key(string(id) + "/" + sort))
	noteID := strings.ToLower(sort[len(sort)-6:]) // from the key's random part
	err = r.Decide(ctx, actor, func(d *audit.Decision) error {
		if _, err := r.loadPublisher(ctx, id); err != nil {
			return err
		}
		note.Value = Note{ID: noteID, Time: d.Now.Unix(), Author: actor.Name, Text: text}
		d.Write(note.Put())
		d.Record("note", string(id), "note "+noteID)
		return nil
	})
	if err != nil {
		return outcome, err
	}
	return audit.Outcome{Changed: true, Summary: fmt.Sprintf("added note %s on %s", noteID, id)}, nil
}

// RemoveNote erases one of the notes on a publisher.
func (r *Registry) RemoveNote(ctx context.Context, actor audit.Actor, id protocol.PublisherID,
	noteID string,
) (audit.Outcome, error) {
	noteID = strings.ToLower(noteID)
	err := r.Decide(ctx, actor, func(d *audit.Decision) error {
		notes, err := r.loadNotes(ctx, id)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(notes, func(n store.Record[Note]) bool { return n.Value.ID == noteID })
		if i < 0 {
			return protocol.Refuse(protocol.CodeNotFound, "%s has no note %q", id, protocol.Sanitize(noteID, 16))
		}
		d.Write(notes[i].Delete())
		d.Record("remove note", string(id), "note "+noteID)
		return d.MarkRemoved(ctx, r.store, notes[i].Key, "")
	})
	if err != nil {
		return audit.Outcome{}, err
	}
	return audit.Outcome{Changed: true, Summary: fmt.Sprintf("removed note %s on %s", noteID, id)}, nil
}
