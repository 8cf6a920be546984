package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
)

// rebuiltKinds are the kinds that the format has fields for, and the indexes that an import makes again.
var rebuiltKinds = []store.Kind{store.Identity, store.Publisher, store.Contact, store.Application, store.KeyOwner,
	store.OwnWord, store.LinkKey}

// copiedKinds returns the kinds whose items are exported exactly as they are stored.
func copiedKinds() []store.Kind {
	return slices.DeleteFunc(store.Registry.Kinds(), func(k store.Kind) bool { return slices.Contains(rebuiltKinds, k) })
}

// Public returns only the publishers, their keys, and each master's word on
// them, without its reason.
func Public(ctx context.Context, s store.Store, self protocol.KeyID, now time.Time) (*File, error) {
	f := &File{Format: Format, Master: self, Time: now.Unix()}
	return f, f.readPublishers(ctx, s, false)
}

// Full returns the whole registry. It is no snapshot, so it reads what points
// to publishers, such as peers' cursors and approved applications, before them.
func Full(ctx context.Context, s store.Store, self protocol.KeyID, now time.Time) (*File, error) {
	f := &File{Format: Format, Master: self, Time: now.Unix(), Registry: map[string][]Item{}}
	for _, kind := range copiedKinds() {
		items := []Item{}
		for it, err := range store.Each(ctx, s, store.Query{Kind: kind}) {
			if err != nil {
				return nil, err
			}
			items = append(items, itemOf(it))
		}
		f.Registry[kind.Name] = items
	}
	err := each(ctx, s, store.Application, func(_ string, a applications.Application) {
		f.Applications = append(f.Applications, applicationOf(a))
	})
	if err != nil {
		return nil, err
	}
	return f, f.readPublishers(ctx, s, true)
}

// each calls found with every value of a kind.
func each[T any](ctx context.Context, s store.Store, kind store.Kind, found func(sort string, value T)) error {
	for it, err := range store.Each(ctx, s, store.Query{Kind: kind}) {
		if err != nil {
			return err
		}
		if it.Format > store.Format { // its new fields would be lost
			return fmt.Errorf("reading %s %s: %w", kind.Name, it.Sort, store.ErrNewerFormat)
		}
		record, err := store.Decode[T](it)
		if err != nil {
			return err
		}
		found(it.Sort, record.Value)
	}
	return nil
}

func (f *File) readPublishers(ctx context.Context, s store.Store, full bool) error {
	var publishers []registry.Publisher
	err := each(ctx, s, store.Publisher, func(_ string, p registry.Publisher) { publishers = append(publishers, p) })
	if err != nil {
		return err
	}
	holders := map[protocol.PublicKey]protocol.PublisherID{}
	err = each(ctx, s, store.KeyOwner, func(_ string, o registry.Owner) { holders[o.PublicKey] = o.Publisher })
	if err != nil {
		return err
	}
	contacts := map[protocol.PublisherID]registry.Contact{}
	if full {
		err = each(ctx, s, store.Contact, func(id string, c registry.Contact) { contacts[protocol.PublisherID(id)] = c })
		if err != nil {
			return err
		}
	}
	f.Publishers = make([]Publisher, len(publishers))
	for i, p := range publishers {
		if !full {
			p = withoutNotes(p)
		}
		f.Publishers[i] = publisherOf(p, contacts[p.ID], holders)
	}
	return nil
}

// withoutNotes drops what admins wrote, which may name people.
func withoutNotes(p registry.Publisher) registry.Publisher {
	p.Flags = nil
	lists := [][]registry.Word{p.Words}
	for _, k := range p.Keys {
		lists = append(lists, k.Words)
	}
	for _, words := range lists {
		for i := range words {
			words[i].Reason, words[i].Until = "", 0
		}
	}
	return p
}

func publisherOf(p registry.Publisher, c registry.Contact, holders map[protocol.PublicKey]protocol.PublisherID) Publisher {
	out := Publisher{
		ID: p.ID, Name: p.Name, Origin: p.Origin, Since: p.Since, Created: p.Created, Updated: p.Updated,
		LastDecisionAt: p.LastDecisionAt, Flags: p.Flags, Opinions: []Opinion{}, Keys: []Key{},
		Email: c.Email, Discord: c.DiscordName, DiscordID: c.DiscordID, EmailVerified: c.EmailVerified, TokenHash: c.TokenHash,
	}
	for _, w := range p.Words {
		if w.Status == "" {
			out.Quotas = append(out.Quotas, Quota{Source: w.Source, Quota: w.Quota, Updated: w.Updated})
			continue
		}
		opinion := Opinion{Source: w.Source, Status: w.Status, Quota: w.Quota, Reason: w.Reason, Updated: w.Updated, Until: w.Until}
		out.Opinions = append(out.Opinions, opinion)
	}
	for _, k := range p.Keys {
		list := &out.Keys
		if holders[k.PublicKey] != p.ID {
			list = &out.FormerKeys
		}
		for _, w := range k.Words {
			*list = append(*list, Key{
				KeyID: k.PublicKey.ID(), Source: w.Source, Publisher: p.ID, PublicKey: k.PublicKey.String(),
				Status: w.Status, Updated: w.Updated, Reason: w.Reason,
			})
		}
	}
	return out
}

func applicationOf(a applications.Application) Application {
	c := a.Contact
	out := Application{
		ID: a.ID, Name: a.Name, PublicKey: a.PublicKey.String(), KeyID: a.PublicKey.ID(), Servers: a.Servers,
		Region: a.Region, Note: a.Note, Proven: a.Proven, Status: a.Status, Reason: a.Reason, Publisher: a.Publisher,
		DecidedBy: a.DecidedBy, Created: a.Created, Updated: a.Updated,
		Email: c.Email, Discord: c.DiscordName, DiscordID: c.DiscordID, EmailVerified: c.EmailVerified, TokenHash: c.TokenHash,
	}
	if a.Status == protocol.Withdrawn {
		out.Status, out.Withdrawn = protocol.Denied, true
	}
	return out
}

// itemOf keeps JSON readable, where compacting it gives the stored bytes back.
func itemOf(it store.Item) Item {
	out := Item{Key: it.Sort, Format: it.Format, Expires: it.Expires}
	var compact bytes.Buffer
	if json.Compact(&compact, it.Data) == nil && bytes.Equal(compact.Bytes(), it.Data) && utf8.Valid(it.Data) {
		out.Value = it.Data
	} else {
		out.Bytes = it.Data
	}
	return out
}

// Write writes the file as JSON.
func (f *File) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	return encoder.Encode(f)
}
