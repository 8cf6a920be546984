package backup

import (
	"bytes"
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
	// keyLinkedTwice says that two players' accounts have one key. The first then keeps it, so order matters.
	keyLinkedTwice bool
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
