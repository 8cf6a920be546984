package backup

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
)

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

func publisherOf(p registry.Publisher, c registry.Contact, holds func(protocol.PublicKey) bool) Publisher {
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
		opinion := Opinion{
			Source: w.Source, Status: w.Status, Quota: w.Quota, Reason: w.Reason, Updated: w.Updated, Until: w.Until,
		}
		out.Opinions = append(out.Opinions, opinion)
	}
	for _, k := range p.Keys {
		list := &out.Keys
		if !holds(k.PublicKey) {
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
