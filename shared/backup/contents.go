package backup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
)

// Contents is a file that has passed every check that needs no registry.
type Contents struct {
	source       io.ReaderAt
	master       protocol.KeyID
	time         int64
	full         bool // it has our registry field, and so flags
	ofPeer       bool // only its master's own words are taken
	publishers   []span
	applications []span // in the order in which they are imported
	items        map[store.Kind][]span
	removals     store.Removals
	sources      map[protocol.KeyID]bool // the masters whose words it has
	cutReasons   int
}

// Master returns the id of the master that made the file.
func (c *Contents) Master() protocol.KeyID { return c.master }

// For returns what the master self may take from the file: all of its own
// export, and of a trusted peer's, that peer's words. Any other it refuses.
func (c *Contents) For(self protocol.KeyID, peering *config.Peering, now time.Time) (*Contents, error) {
	if c.master != self && !peering.Trusts(c.master) {
		return nil, fmt.Errorf("the file is the export of master %s, but this master is %s, "+
			"and that one is not a trusted peer: "+
			"to move or restore it, set MASTER_KEY to its key", c.master, self)
	}
	if c.master == self || c.ofPeer {
		return c, nil
	}
	theirs := &Contents{source: c.source, master: c.master, time: min(c.time, now.Unix()), ofPeer: true}
	for i, at := range c.publishers {
		p, err := c.publisherAt(at)
		if err != nil {
			return nil, err
		}
		said, found := p.SaidBy(c.master)
		if ahead := said.Updated - theirs.time; ahead > protocol.MaxAhead {
			return nil, entryError("publisher", i, p.ID, fmt.Errorf("updated is %d s in the future", ahead))
		}
		if found {
			theirs.publishers = append(theirs.publishers, at)
		}
	}
	return theirs, nil
}

func (c *Contents) publisherAt(at span) (in registry.Imported, err error) {
	p, err := entryAt[Publisher](c, at)
	if err != nil {
		return in, err
	}
	in, err = new(converter).publisher(p)
	in.HasFlags = c.full
	if c.ofPeer {
		in, _ = in.SaidBy(c.master)
	}
	return in, err
}

func (c *Contents) applicationAt(at span) (in applications.Application, err error) {
	a, err := entryAt[Application](c, at)
	if err != nil {
		return in, err
	}
	return new(converter).application(a)
}

func (c *Contents) itemAt(kind store.Kind, at span) (store.Item, error) {
	it, err := entryAt[Item](c, at)
	if err != nil {
		return store.Item{}, err
	}
	return storedItem(kind, it)
}

// mentions reports whether the file has a copy of the item, or what rebuilds it.
func (c *Contents) mentions(key store.Key) bool {
	spans := c.items[key.Kind]
	switch {
	case key.Kind == store.Application:
		spans = c.applications
	case slices.Contains(rebuiltKinds, key.Kind):
		spans = c.publishers
	}
	return slices.ContainsFunc(spans, func(at span) bool {
		text, err := c.text(at)
		return err != nil || bytes.Contains(text, []byte(`"`+key.Sort+`"`))
	})
}

// checker fills in a Contents, and holds what it takes to check each entry against the earlier ones.
type checker struct {
	*Contents
	converter converter
	seen      map[store.Kind]map[string]bool
	holders   map[protocol.KeyID]protocol.PublisherID
	unsorted  []placedApplication
}

type placedApplication struct {
	span
	created, rank, updated int64
}

func newChecker(source io.ReaderAt) *checker {
	return &checker{
		Contents: &Contents{
			source: source, items: map[store.Kind][]span{}, removals: store.Removals{}, sources: map[protocol.KeyID]bool{},
		},
		seen: map[store.Kind]map[string]bool{}, holders: map[protocol.KeyID]protocol.PublisherID{},
	}
}

// entryError names the entry that err is about, by its place and its id.
func entryError[ID ~string](what string, index int, id ID, err error) error {
	return fmt.Errorf("%s %d (%s): %w", what, index+1, protocol.Sanitize(string(id), 40), err)
}

func (c *checker) checkUnique(kind store.Kind, id string) error {
	if c.seen[kind] == nil {
		c.seen[kind] = map[string]bool{}
	}
	if c.seen[kind][id] {
		return errors.New("it is in the file twice")
	}
	c.seen[kind][id] = true
	return nil
}

// checkSize refuses an entry that the store would.
func checkSize[T any](kind store.Kind, value T, at span) error {
	const longestEscape = len(`\u003c`)
	if int(at.length) < store.MaxItemBytes/longestEscape {
		return nil
	}
	record := store.Absent[T](kind.Key("entry"))
	record.Value = value
	return store.Validate([]store.Write{record.Put()})
}

func (c *checker) addPublisher(p Publisher, at span) error {
	in, err := c.converter.publisher(p)
	err = cmp.Or(c.checkUnique(store.Publisher, string(p.ID)), err,
		checkSize(store.Publisher, in.Publisher, at), checkSize(store.Contact, in.Contact, at))
	for _, k := range p.Keys {
		if holder := c.holders[k.KeyID]; err == nil && holder != "" && holder != p.ID {
			err = fmt.Errorf("key %s is also publisher %s's", k.KeyID, holder)
		}
		c.holders[k.KeyID] = p.ID
	}
	if err != nil {
		return entryError("publisher", len(c.publishers), p.ID, err)
	}
	for _, w := range in.Words {
		c.sources[w.Source] = true
	}
	for _, k := range in.Keys {
		c.sources[k.Words[0].Source] = true
	}
	c.publishers = append(c.publishers, at)
	return nil
}

func (c *checker) addApplication(a Application, at span) error {
	in, err := c.converter.application(a)
	err = cmp.Or(c.checkUnique(store.Application, string(a.ID)), err, checkSize(store.Application, in, at))
	if err != nil {
		return entryError("application", len(c.unsorted), a.ID, err)
	}
	placed := placedApplication{span: at, created: in.Created, updated: in.Updated}
	if !in.Discarded() {
		placed.rank = 1
	}
	c.unsorted = append(c.unsorted, placed)
	return nil
}

func (c *checker) addItem(kind store.Kind, it Item, at span) error {
	stored, err := storedItem(kind, it)
	if err == nil {
		err = cmp.Or(c.checkUnique(kind, it.Key), store.Validate([]store.Write{stored.Replace(stored.Data, 0)}))
	}
	if err != nil {
		return entryError(kind.Name+" item", len(c.items[kind]), it.Key, err)
	}
	var removedAt int64
	if kind == store.Removal && json.Unmarshal(stored.Data, &removedAt) == nil {
		c.removals[it.Key] = removedAt
	}
	c.items[kind] = append(c.items[kind], at)
	return nil
}

func (c *checker) finish() error {
	if !c.master.Valid() {
		return errors.New("master is not a key id of 16 hex digits")
	}
	// A key's last application decides its status. Of two made in one second, the discarded one came first.
	slices.SortStableFunc(c.unsorted, func(a, b placedApplication) int {
		return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.rank, b.rank), cmp.Compare(a.updated, b.updated))
	})
	for _, a := range c.unsorted {
		c.applications = append(c.applications, a.span)
	}
	c.cutReasons = c.converter.cutReasons
	return nil
}
