package backup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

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
