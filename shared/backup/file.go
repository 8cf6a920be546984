// Package backup writes a master's registry to a file, and reads one back in.
//
// The format is opence-master-export-1, which other masters read too. What it
// has no place for goes in fields of our own, which they ignore.
package backup

import (
	"encoding/json"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
)

// Format names the file's format.
const Format = "opence-master-export-1"

// File is the layout of an export, which is written and read an entry at a time. Its times are Unix seconds.
type File struct {
	Format       string         `json:"format"`
	Master       protocol.KeyID `json:"master"`
	Time         int64          `json:"time"`
	Publishers   []Publisher    `json:"publishers"`
	Applications []Application  `json:"applications,omitempty"`

	// Registry is ours: every other item of the table, by kind. Only a full export has it.
	Registry map[string][]Item `json:"registry,omitempty"`
}

// Publisher is a publisher, with each master's words on it and on its keys.
type Publisher struct {
	ID        protocol.PublisherID `json:"id"`
	Name      string               `json:"name"`
	Email     string               `json:"email,omitempty"`
	Discord   string               `json:"discord,omitempty"`
	DiscordID string               `json:"discord_id,omitempty"`
	Origin    protocol.KeyID       `json:"origin"`
	Since     int64                `json:"since"`
	Created   int64                `json:"created"`
	Updated   int64                `json:"updated"`
	Opinions  []Opinion            `json:"opinions"`
	Keys      []Key                `json:"keys"`

	// The rest are ours.
	LastDecisionAt int64                                `json:"spoke,omitempty"`
	Flags          map[protocol.ServerID]registry.Flags `json:"flags,omitempty"`
	Quotas         []Quota                              `json:"quotas,omitempty"`
	FormerKeys     []Key                                `json:"former_keys,omitempty"` // since given to another publisher
	EmailVerified  bool                                 `json:"email_verified,omitempty"`
	TokenHash      string                               `json:"token_hash,omitempty"`
}

// Opinion is one master's word on a publisher.
type Opinion struct {
	Source  protocol.KeyID  `json:"source"`
	Status  protocol.Status `json:"status"`
	Quota   int             `json:"quota"`
	Reason  string          `json:"reason,omitempty"`
	Updated int64           `json:"updated"`

	Until int64 `json:"until,omitempty"` // ours: when a suspension ends by itself

	// QuotaOnly is read, and never written. Our first release exported a Quota as "approved" with this set.
	QuotaOnly bool `json:"quota_only,omitempty"`
}

// Quota is a master's word that sets a quota and no status. As an Opinion it
// would need a status, which other masters would take for an approval.
type Quota struct {
	Source  protocol.KeyID `json:"source"`
	Quota   int            `json:"quota"`
	Updated int64          `json:"updated"`
}

// Key is one master's word on a key.
type Key struct {
	KeyID     protocol.KeyID       `json:"key_id"`
	Source    protocol.KeyID       `json:"source"`
	Publisher protocol.PublisherID `json:"publisher_id"`
	PublicKey string               `json:"public_key"`
	Status    protocol.Status      `json:"status"`
	Updated   int64                `json:"updated"`

	Reason string `json:"reason,omitempty"` // ours
}

// Application is an application.
type Application struct {
	ID            protocol.ApplicationID `json:"id"`
	Name          string                 `json:"name"`
	Email         string                 `json:"email"`
	Discord       string                 `json:"discord"`
	DiscordID     string                 `json:"discord_id,omitempty"`
	PublicKey     string                 `json:"public_key"`
	KeyID         protocol.KeyID         `json:"key_id"`
	Servers       int                    `json:"servers"`
	Region        string                 `json:"region"`
	Note          string                 `json:"note"`
	Proven        bool                   `json:"proof_ok"`
	TokenHash     string                 `json:"token_hash"`
	EmailVerified bool                   `json:"email_verified"`
	Status        protocol.Status        `json:"status"`
	Reason        string                 `json:"reason"`
	Publisher     protocol.PublisherID   `json:"publisher_id"`
	DecidedBy     string                 `json:"decided_by,omitempty"`
	Created       int64                  `json:"created"`
	Updated       int64                  `json:"updated"`

	Withdrawn bool `json:"withdrawn,omitempty"` // ours; the format's nearest status is denied
}

// Item is a stored item, whatever its shape: Value if it is JSON, else Bytes.
type Item struct {
	Key     string          `json:"key"`
	Format  int             `json:"format"`
	Expires int64           `json:"expires,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
	Bytes   []byte          `json:"bytes,omitempty"`
}
