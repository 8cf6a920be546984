package history

import (
	"context"
	"fmt"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Choice is what a publisher, or an admin, has chosen for the publisher's history. The zero Choice keeps it.
type Choice struct {
	Off     bool  `json:"off,omitempty"`
	Erased  int64 `json:"erased,omitempty"`  // when it was last erased
	Erasing bool  `json:"erasing,omitempty"` // Purge has yet to finish that; until then, nothing new is kept
	Updated int64 `json:"updated"`
}

// records reports whether the publisher's servers leave a history of what they did at the given time.
func (c Choice) records(t int64) bool { return !c.Off && !c.Erasing && t > c.Erased }

type choices map[protocol.PublisherID]Choice

// keeps reports whether a server's history stands, and is not erased or about to be.
func (c choices) keeps(e *entry) bool { return c[e.Server.Publisher].records(e.FirstSeen + aMinute) }

func choiceKey(id protocol.PublisherID) store.Key { return store.HistoryChoice.Key(string(id)) }

func (h *History) choices(ctx context.Context) (choices, error) {
	records, err := store.LoadAll[Choice](ctx, h.store, store.Query{Kind: store.HistoryChoice})
	all := make(choices, len(records))
	for _, r := range records {
		all[protocol.PublisherID(r.Sort)] = r.Value
	}
	return all, err
}

// Choice returns what has been chosen for a publisher's history.
func (h *History) Choice(ctx context.Context, id protocol.PublisherID) (Choice, error) {
	record, err := store.Load[Choice](ctx, h.store, choiceKey(id))
	return record.Value, err
}

// TurnOff erases a publisher's history, and keeps no more. Its games still count in the totals, with no name.
// Like TurnOn and Erase, it leaves it to the caller to check that the actor is an admin or the publisher's owner.
func (h *History) TurnOff(ctx context.Context, actor audit.Actor, id protocol.PublisherID) (audit.Outcome, error) {
	return h.choose(ctx, actor, id, "history off", func(c *Choice, name string) audit.Outcome {
		if c.Off {
			return audit.Outcome{Summary: fmt.Sprintf("the history of %s is off already", name)}
		}
		c.Off, c.Erasing, c.Erased = true, true, c.Updated
		return audit.Outcome{Changed: true, Summary: fmt.Sprintf("erased the history of %s, and turned it off", name)}
	})
}

// TurnOn starts a publisher's history again. What was erased stays erased.
func (h *History) TurnOn(ctx context.Context, actor audit.Actor, id protocol.PublisherID) (audit.Outcome, error) {
	return h.choose(ctx, actor, id, "history on", func(c *Choice, name string) audit.Outcome {
		outcome := audit.Outcome{Changed: c.Off, Summary: fmt.Sprintf("the history of %s is on", name)}
		switch {
		case !h.Enabled():
			outcome.Warning = "this master keeps no history at present"
		case c.Erasing:
			outcome.Warning = restartWarning
		}
		c.Off = false
		return outcome
	})
}

// Erase erases a publisher's history, for good. It leaves every view at once, and Purge then deletes it.
func (h *History) Erase(ctx context.Context, actor audit.Actor, id protocol.PublisherID) (audit.Outcome, error) {
	return h.choose(ctx, actor, id, "erase history", func(c *Choice, name string) audit.Outcome {
		outcome := audit.Outcome{Changed: !c.Erasing && !c.Off, Summary: fmt.Sprintf("erased the history of %s", name)}
		if !c.Off {
			outcome.Warning = restartWarning
		}
		c.Erasing, c.Erased = true, c.Updated
		return outcome
	})
}

const restartWarning = "its new history starts within 15 minutes, once the old one has been deleted"

func (h *History) choose(ctx context.Context, actor audit.Actor, id protocol.PublisherID, action string,
	change func(c *Choice, name string) audit.Outcome,
) (outcome audit.Outcome, err error) {
	publisher, err := h.registry.Publisher(ctx, id)
	if err != nil {
		return outcome, err
	}
	err = h.registry.Decide(ctx, actor, func(d *audit.Decision) error {
		record, err := store.Load[Choice](ctx, h.store, choiceKey(id))
		if err != nil {
			return err
		}
		erased := record.Value.Erased
		record.Value.Updated = max(d.Now.Unix(), record.Value.Updated+1)
		outcome = change(&record.Value, fmt.Sprintf("%s (%s)", publisher.Name, id))
		if !outcome.Changed {
			return nil
		}
		d.Write(record.Put())
		d.Record(action, string(id), "")
		if record.Value.Erased == erased {
			return nil
		}
		return d.MarkRemoved(ctx, h.store, record.Key, "")
	})
	if err != nil {
		return audit.Outcome{}, err
	}
	if outcome.Changed {
		store.StandingChanges.Bump(ctx, h.store, h.log)
	}
	return outcome, nil
}
