package protocol

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const (
	// SharingOverlap is how many seconds before an answer's time the next fetch begins.
	SharingOverlap = 120
	// MaxAhead is how many seconds a word (a master's decision) may be dated after the answer
	// that carries it. Each change is dated at least a second after the last, so quick ones pass the clock.
	MaxAhead = 3600
)

// SharedPublishers is the body of GET /v1/publishers.
type SharedPublishers struct {
	Envelope
	Publishers []SharedPublisher `json:"publishers"`
}

// SharedPublisher is all that one master itself says of a publisher.
type SharedPublisher struct {
	ID      PublisherID `json:"id"`
	Name    string      `json:"name"`
	Status  *Status     `json:"status"` // null if the master only vouches for keys, or sets a quota
	Since   int64       `json:"since"`
	Updated int64       `json:"updated"` // of its newest word, on the publisher or a key
	Origin  KeyID       `json:"origin"`
	Quota   int         `json:"quota"` // 0 is none
	// QuotaOnly is read, and never sent. A peer that runs our first release sends
	// a lone quota as "approved" with this set, and that is not an approval.
	QuotaOnly bool        `json:"quota_only,omitempty"`
	Keys      []SharedKey `json:"keys"`
	// Redated says that Updated is the time of the answer, because the record's own was too far ahead.
	Redated bool `json:"-"`
}

// SharedKey is a key that the sharing master added or revoked.
type SharedKey struct {
	KeyID     KeyID     `json:"key_id"`
	PublicKey PublicKey `json:"public_key"`
	Status    Status    `json:"status"`
	Updated   int64     `json:"updated"`
}

// ParseSharedPublisher reads one record of an answer made at the given time.
// With an error it still returns the record's id, which may be any text.
func ParseSharedPublisher(raw []byte, answered int64) (SharedPublisher, error) {
	var p SharedPublisher
	if err := json.Unmarshal(raw, &p); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("%s may not be %s", strings.TrimSpace("the record's "+wrong.Field), wrong.Value)
		}
		return p, err
	}
	// A name that the game can't show must not keep a suspension from arriving.
	p.Name = strings.TrimSpace(Sanitize(p.Name, MaxName))
	switch {
	case !p.ID.Valid():
		return p, errors.New("id is not a publisher's id")
	case p.Name == "":
		return p, errors.New("name is missing")
	case p.Status != nil && !p.Status.OfPublisher():
		return p, errors.New("status is not approved, suspended, revoked or null")
	case p.Quota < 0:
		return p, errors.New("quota is negative")
	case p.Updated == 0:
		return p, errors.New("updated is missing")
	}
	p.Redated = p.Updated > answered+MaxAhead
	if err := cmp.Or(limitSharedTime("since", &p.Since, answered), limitSharedTime("updated", &p.Updated, answered)); err != nil {
		return p, err
	}
	for i, k := range p.Keys {
		timeErr := limitSharedTime("updated of key "+string(k.KeyID), &p.Keys[i].Updated, answered)
		if err := cmp.Or(k.Check(), timeErr); err != nil {
			return p, err
		}
	}
	return p, nil
}

// limitSharedTime moves a time that is far ahead back to just before the answer. As it was, it would outrank
// its master's later words. And to refuse it would lose a revocation that follows a decision made by a wrong clock.
func limitSharedTime(field string, t *int64, answered int64) error {
	if *t < 0 {
		return fmt.Errorf("%s is negative", field)
	}
	if *t > answered+MaxAhead {
		*t = max(answered-1, 1)
	}
	return nil
}

// Check refuses a key that no master should have vouched for.
func (k SharedKey) Check() error {
	id := k.PublicKey.ID()
	switch {
	case k.PublicKey.IsZero():
		return errors.New("a key's public_key is missing or zero")
	case k.PublicKey.Weak():
		return fmt.Errorf("key %s is not a usable Ed25519 key", id)
	case k.KeyID != id:
		return fmt.Errorf("key_id %q is not its key's id, %s", Sanitize(string(k.KeyID), 2*idSize), id)
	case k.Status != Active && k.Status != Revoked:
		return fmt.Errorf("the status of key %s is not active or revoked", id)
	}
	return nil
}

// OfPublisher reports whether a publisher can have the status.
func (s Status) OfPublisher() bool { return s == Approved || s == Suspended || s == Revoked }
