package netlist

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// Source is one of the configured sources, and how fetching it has gone.
type Source struct {
	Name string `json:"name"` // its URL, less any part that may be secret
	Form Form   `json:"form"`
	Copy

	id, url string
	every   time.Duration
}

// Copy describes a source's last good copy, and any failure since.
type Copy struct {
	Fetched      int64  `json:"fetched"` // 0 if there is no copy
	Entries      int    `json:"entries"`
	Skipped      int    `json:"skipped"` // unreadable lines
	Content      blob   `json:"content,omitzero"`
	Failure      string `json:"failure,omitempty"`
	FailingSince int64  `json:"failing_since,omitempty"`
}

// copies is the one item that names every source's copy, by the source's id.
type copies map[string]Copy

var copiesKey = store.NetlistSource.Key("copies")

// sources returns the configured sources, each with its copy.
func (n *Netlist) sources(known copies) []Source {
	sources := []Source{}
	add := func(form Form, every time.Duration, addresses ...string) {
		for _, address := range addresses {
			id := digest([]byte(string(form) + " " + address))
			u, err := url.Parse(address)
			if address == "" || err != nil || slices.ContainsFunc(sources, func(s Source) bool { return s.id == id }) {
				continue
			}
			sources = append(sources, Source{
				Name: u.Scheme + "://" + u.Host + u.EscapedPath(), Form: form, Copy: known[id],
				id: id, url: address, every: every,
			})
		}
	}
	add(Systems, n.settings.Interval, n.settings.ASNURLs...)
	add(Table, n.settings.Interval, n.settings.IPToASNURL)
	add(Ranges, n.settings.Interval, n.settings.ListURLs...)
	add(Ranges, n.settings.TorInterval, n.settings.TorURL)
	return sources
}

// due reports whether to fetch the source. It says so a little early: otherwise a run
// that came a second too soon would put the fetch off for an hour.
func (s Source) due(now time.Time) bool {
	age := now.Sub(time.Unix(s.Fetched, 0)).Abs() // a copy from the future was dated by a wrong clock
	return s.Failure != "" || age >= s.every-min(s.every/10, 10*time.Minute)
}

// refresh fetches the sources that are due, or all, and forgets those no longer configured.
func (n *Netlist) refresh(ctx context.Context, all bool) error {
	known, err := store.Load[copies](ctx, n.store, copiesKey)
	if err != nil {
		return err
	}
	sources := n.sources(known.Value)
	fresh, errs := make([]*Copy, len(sources)), make([]error, len(sources))
	var fetches sync.WaitGroup
	for i, s := range sources {
		if all || s.due(n.now()) {
			fetches.Go(func() { fresh[i], errs[i] = n.fetchCopy(ctx, s) })
		}
	}
	fetches.Wait()
	err = store.Update(ctx, n.store, copiesKey, func(r store.Record[copies]) ([]store.Write, error) {
		// If another run has recorded a fetch meanwhile, keep that: ours may name a blob that it has deleted.
		next := copies{}
		for i, s := range sources {
			next[s.id] = r.Value[s.id]
			if fresh[i] != nil && r.Value[s.id] == s.Copy {
				next[s.id] = *fresh[i]
			}
		}
		r.Value = next
		return []store.Write{r.Put()}, nil
	})
	return errors.Join(errors.Join(errs...), err)
}

// fetchCopy fetches a source, and returns what to record of it. A source's failure goes
// into the Copy. An error means that the store failed, or that ctx ended.
func (n *Netlist) fetchCopy(ctx context.Context, s Source) (*Copy, error) {
	now := n.now().Unix()
	p, err := fetch(ctx, s.url, s.Form)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		s.Failure = protocol.Sanitize(err.Error(), 200)
		s.FailingSince = cmp.Or(s.FailingSince, now)
		n.log.Warn("a netlist source failed, and keeps any copy that it had", "source", s.Name, "error", s.Failure)
		return &s.Copy, nil
	}
	if p.skipped > 0 {
		n.log.Warn("a netlist source has lines that can't be read", "source", s.Name, "lines", p.skipped)
	}
	content, err := n.save(ctx, store.NetlistSource, p.entries, s.Content)
	if err != nil {
		return nil, err
	}
	return &Copy{Fetched: now, Entries: len(p.entries), Skipped: p.skipped, Content: content}, nil
}
