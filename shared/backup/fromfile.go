package backup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store"
)

// converter checks a file's entries, and turns them into the registry's own types.
type converter struct {
	cutReasons int // that the game could not have shown
}

// fileVersion is the version of a file's item, which makes it exist for store.Decode.
const fileVersion store.Version = "file"

const (
	maxSortKey = 1024 // DynamoDB's limit
	maxWords   = 64   // masters that speak of one publisher or key
)

func (c *converter) publisher(p Publisher) (registry.Imported, error) {
	name, badName := checkName(p.Name)
	in := registry.Imported{
		Publisher: registry.Publisher{
			ID: p.ID, Name: name, Origin: p.Origin, Flags: p.Flags,
			Since: cmp.Or(p.Since, p.Created), Created: p.Created, Updated: p.Updated, LastDecisionAt: p.LastDecisionAt,
		},
		Contact: registry.Contact{DiscordID: p.DiscordID, DiscordName: p.Discord, Email: p.Email,
			EmailVerified: p.EmailVerified, TokenHash: p.TokenHash},
	}
	switch {
	case !p.ID.Valid():
		return in, errors.New("id is not a publisher's id")
	case badName != nil:
		return in, badName
	case !p.Origin.Valid():
		return in, errors.New("origin is not a key id")
	case len(p.Opinions)+len(p.Quotas) > maxWords || len(p.Keys)+len(p.FormerKeys) > maxWords*registry.MaxKeys:
		return in, fmt.Errorf("it has decisions from over %d masters", maxWords)
	}
	if err := cmp.Or(checkTimes(p.Since, p.Created, p.Updated, p.LastDecisionAt), checkDiscordID(p.DiscordID)); err != nil {
		return in, err
	}
	for server, flags := range p.Flags {
		if !server.Valid() || flags.Inherits != "" && !flags.Inherits.Valid() ||
			flags.Reason != protocol.Sanitize(flags.Reason, protocol.MaxMessage) {
			return in, errors.New("flags has a bad server id or reason")
		}
		if err := checkTimes(flags.HiddenUntil); err != nil {
			return in, err
		}
	}
	opinions := slices.Clone(p.Opinions)
	for _, q := range p.Quotas {
		opinions = append(opinions,
			Opinion{Source: q.Source, Status: protocol.Approved, QuotaOnly: true, Quota: q.Quota, Updated: q.Updated})
	}
	for _, o := range opinions {
		w, err := c.word(o)
		if err != nil {
			return in, err
		}
		in.Words = append(in.Words, w)
	}
	for i, k := range slices.Concat(p.Keys, p.FormerKeys) {
		key, err := c.key(k, p.ID)
		if err != nil {
			return in, err
		}
		in.Keys = append(in.Keys, key)
		if i >= len(p.Keys) {
			in.Former = append(in.Former, key.PublicKey)
		}
	}
	return in, nil
}

func (c *converter) word(o Opinion) (registry.Word, error) {
	w := registry.Word{Source: o.Source, Status: o.Status, Quota: min(o.Quota, registry.MaxQuota),
		Reason: c.fitReason(o.Reason), Updated: o.Updated, Until: o.Until}
	switch {
	case !o.Source.Valid():
		return w, errors.New("an opinion's source is not a key id")
	case !o.Status.OfPublisher():
		return w, errors.New("an opinion's status is not approved, suspended or revoked")
	case o.Quota < 0:
		return w, errors.New("an opinion's quota is negative")
	case o.Updated == 0:
		return w, errors.New("an opinion's updated is missing")
	case o.QuotaOnly && o.Status == protocol.Approved:
		w.Status = ""
	}
	return w, checkTimes(o.Updated, o.Until)
}

func (c *converter) key(k Key, of protocol.PublisherID) (registry.Key, error) {
	public, err := parseKey(k.PublicKey, k.KeyID)
	switch {
	case err != nil:
	case !k.Source.Valid():
		err = fmt.Errorf("the source of key %s is not a key id", k.KeyID)
	case k.Publisher != of:
		err = fmt.Errorf("the publisher_id of key %s is another's", k.KeyID)
	case k.Status != protocol.Active && k.Status != protocol.Revoked:
		err = fmt.Errorf("the status of key %s is not active or revoked", k.KeyID)
	default:
		err = checkTimes(k.Updated)
	}
	return registry.Key{PublicKey: public, Words: []registry.Word{{Source: k.Source, Status: k.Status,
		Reason: c.fitReason(k.Reason), Updated: k.Updated}}}, err
}

// parseKey takes a key with or without its prefix: its id shows that it is a public one.
func parseKey(text string, id protocol.KeyID) (protocol.PublicKey, error) {
	named := protocol.Sanitize(string(id), 16)
	key, err := protocol.ParsePublicKey("ed25519:" + strings.TrimPrefix(text, "ed25519:"))
	if err != nil {
		return key, fmt.Errorf("key %s: %w", named, err)
	}
	if key.ID() != id {
		return key, fmt.Errorf("key_id %q is not its key's id, %s", named, key.ID())
	}
	return key, nil
}

func (c *converter) application(a Application) (in applications.Application, err error) {
	name, badName := checkName(a.Name)
	in = applications.Application{
		ApplicationSummary: registry.ApplicationSummary{ID: a.ID, Status: a.Status, Reason: c.fitReason(a.Reason),
			Created: a.Created},
		Name: name, Servers: a.Servers, Region: a.Region, Note: a.Note, Proven: a.Proven,
		Contact: registry.Contact{DiscordID: a.DiscordID, DiscordName: a.Discord, Email: a.Email,
			EmailVerified: a.EmailVerified, TokenHash: a.TokenHash},
		Publisher: a.Publisher, DecidedBy: a.DecidedBy, Updated: a.Updated,
	}
	switch {
	case !a.ID.Valid():
		return in, errors.New("id is not an application's id")
	case a.Status != protocol.Pending && a.Status != protocol.Approved && a.Status != protocol.Denied:
		return in, errors.New("status is not pending, approved or denied")
	case a.Publisher != "" && !a.Publisher.Valid():
		return in, errors.New("publisher_id is not a publisher's id")
	case a.Servers < 0 || a.Servers > registry.MaxQuota:
		return in, fmt.Errorf("servers is not from 0 to %d", registry.MaxQuota)
	case a.Withdrawn && a.Status == protocol.Denied:
		in.Status = protocol.Withdrawn
	}
	in.PublicKey, err = parseKey(a.PublicKey, a.KeyID)
	return in, cmp.Or(err, badName, checkTimes(a.Created, a.Updated), checkDiscordID(a.DiscordID))
}

func storedItem(kind store.Kind, it Item) (store.Item, error) {
	data := bytes.NewBuffer(it.Bytes)
	var err error
	switch {
	case it.Key == "" || len(it.Key) > maxSortKey:
		err = errors.New("its key is missing or too long")
	case it.Format > store.Format:
		err = store.ErrNewerFormat
	case it.Value != nil && it.Bytes != nil:
		err = errors.New("it has both value and bytes")
	case bytes.ContainsRune(it.Value, '\n'): // an editor has indented it
		err = json.Compact(data, it.Value)
	case it.Value != nil:
		data = bytes.NewBuffer(it.Value)
	}
	stored := store.Item{Key: kind.Key(it.Key), Version: fileVersion, Expires: it.Expires, Data: data.Bytes()}
	return stored, cmp.Or(err, checkTimes(it.Expires))
}

func checkTimes(times ...int64) error {
	for _, t := range times {
		if t < 0 || t > registry.MaxTime {
			return fmt.Errorf("%d is not a time in Unix seconds", t)
		}
	}
	return nil
}

func checkDiscordID(id string) error {
	if id != "" && !protocol.IsDiscordID(id) {
		return errors.New("discord_id is not a Discord user's id, which is all digits")
	}
	return nil
}

// checkName keeps any name that the game can show, and tidies one that an editor has touched.
func checkName(name string) (string, error) {
	if strings.TrimSpace(name) != "" && len(name) <= protocol.MaxName && protocol.Printable(name) {
		return name, nil
	}
	return registry.CleanName(name)
}

// fitReason returns a reason as the game can show it. Other masters take longer ones, in any script.
func (c *converter) fitReason(reason string) string {
	if len(reason) <= protocol.MaxMessage && protocol.Printable(reason) {
		return reason
	}
	if tidy, err := audit.CleanReason(reason); err == nil {
		return tidy
	}
	c.cutReasons++
	return protocol.Sanitize(reason, protocol.MaxMessage)
}
