package backup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/store"
)

// checker fills in a Contents, and holds what it takes to check each entry against the earlier ones.
type checker struct {
	*Contents
	converter converter
	seen      map[store.Kind]map[string]bool
	holders   map[protocol.KeyID]protocol.PublisherID
	linked    map[protocol.PublicKey]bool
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
		linked: map[protocol.PublicKey]bool{},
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

// checkedItem is a file's item, after the checks that need no other entry.
type checkedItem struct {
	store.Item
	linked []players.Key // of a player's account
	fault  error
}

// checkItem may run concurrently. Its error is that of text which is no item.
func checkItem(kind store.Kind, text []byte) (it checkedItem, _ error) {
	filed, err := decodeJSON[Item](text)
	if err != nil {
		return it, err
	}
	it.Item, it.fault = storedItem(kind, filed)
	it.fault = cmp.Or(it.fault, store.Validate([]store.Write{it.Replace(it.Data, 0)}))
	switch kind {
	case store.History:
		it.fault = cmp.Or(it.fault, history.CheckImported(it.Item))
	case store.LinkAccount:
		if account, err := store.Decode[players.Account](it.Item); err == nil { // the import leaves out a damaged one
			it.linked, it.fault = account.Value.Keys, cmp.Or(it.fault, account.Value.Check())
		}
	}
	return it, nil
}

func (c *checker) addItem(it checkedItem, at span) error {
	if err := cmp.Or(it.fault, c.checkUnique(it.Kind, it.Sort)); err != nil {
		return entryError(it.Kind.Name+" item", len(c.items[it.Kind]), it.Sort, err)
	}
	var removedAt int64
	if it.Kind == store.Removal && json.Unmarshal(it.Data, &removedAt) == nil {
		c.removals[it.Sort] = removedAt
	}
	for _, k := range it.linked {
		c.keyLinkedTwice = c.keyLinkedTwice || c.linked[k.PublicKey]
		c.linked[k.PublicKey] = true
	}
	c.items[it.Kind] = append(c.items[it.Kind], at)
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
