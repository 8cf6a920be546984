package registry

import (
	"slices"
	"time"

	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/protocol"
)

// Publisher is an operator that some master has approved. Its times are Unix seconds.
type Publisher struct {
	ID             protocol.PublisherID        `json:"id"`
	Name           string                      `json:"name"`
	Origin         protocol.KeyID              `json:"origin"` // the master that it came from
	Since          int64                       `json:"since"`
	Created        int64                       `json:"created"`
	Updated        int64                       `json:"updated"`
	LastDecisionAt int64                       `json:"spoke,omitempty"` // our newest word on it or a key, or 0
	Words          []Word                      `json:"words"`
	Keys           []Key                       `json:"keys"`
	Flags          map[protocol.ServerID]Flags `json:"flags,omitempty"`
}

// Word is what one master last said of a publisher or a key.
type Word struct {
	Source  protocol.KeyID  `json:"source"`
	Status  protocol.Status `json:"status,omitempty"` // none in a word that only sets a quota
	Quota   int             `json:"quota,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	Updated int64           `json:"updated"`
	Until   int64           `json:"until,omitempty"` // when a suspension of ours ends by itself, if it does
}

// Key is one of a publisher's keys.
type Key struct {
	PublicKey protocol.PublicKey `json:"public_key"`
	Words     []Word             `json:"words"`
}

// Info returns what anyone may know of p.
func (p Publisher) Info() protocol.PublisherInfo {
	return protocol.PublisherInfo{ID: p.ID, Name: p.Name, Since: time.Unix(p.Since, 0).UTC().Format("2006-01")}
}

// Key returns p's record of a key, or nil.
func (p Publisher) Key(key protocol.PublicKey) *Key {
	if i := slices.IndexFunc(p.Keys, func(k Key) bool { return k.PublicKey == key }); i >= 0 {
		return &p.Keys[i]
	}
	return nil
}

// WordOf returns a master's word among words: an empty one if it has said nothing.
func WordOf(words []Word, source protocol.KeyID) Word {
	if i := slices.IndexFunc(words, func(w Word) bool { return w.Source == source }); i >= 0 {
		return words[i]
	}
	return Word{Source: source}
}

// lastWordAt returns the time of a master's newest word on p or its keys.
func (p Publisher) lastWordAt(source protocol.KeyID) int64 {
	newest := WordOf(p.Words, source).Updated
	for _, k := range p.Keys {
		newest = max(newest, WordOf(k.Words, source).Updated)
	}
	return newest
}

// withWord returns words with w in place of its master's older word.
func withWord(words []Word, w Word) []Word {
	words = slices.DeleteFunc(slices.Clone(words), func(old Word) bool { return old.Source == w.Source })
	at := slices.IndexFunc(words, func(other Word) bool { return other.Source > w.Source })
	if at < 0 {
		at = len(words)
	}
	return slices.Insert(words, at, w)
}

// MaxQuota is the largest quota.
const MaxQuota = 1000

// CleanName tidies and checks a publisher's display name.
func CleanName(name string) (string, error) {
	name = audit.PlainText(name)
	if len(name) < 3 || len(name) > protocol.MaxName || !protocol.Printable(name) {
		return "", protocol.BadField("name",
			"must be 3 to %d characters of printable ASCII, which is all that the game shows", protocol.MaxName)
	}
	return name, nil
}

// CheckQuota refuses a quota that is out of range.
func CheckQuota(quota int) error {
	if quota < 1 || quota > MaxQuota {
		return protocol.BadField("quota", "must be from 1 to %d", MaxQuota)
	}
	return nil
}
