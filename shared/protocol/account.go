package protocol

// Status is the state of a publisher, a key or an application.
type Status string

// The statuses. A publisher is approved, suspended or revoked; a key active or
// revoked; an application pending, approved, denied or withdrawn.
const (
	Approved  Status = "approved"
	Suspended Status = "suspended"
	Revoked   Status = "revoked"
	Active    Status = "active"
	Pending   Status = "pending"
	Denied    Status = "denied"
	Withdrawn Status = "withdrawn"
)

// Me is the body of GET /v1/me.
type Me struct {
	OK          bool           `json:"ok"`
	KeyID       KeyID          `json:"key_id"`
	Status      Status         `json:"status"`
	Publisher   *MePublisher   `json:"publisher"`
	Application *MeApplication `json:"application,omitempty"`
	MasterTime  int64          `json:"master_time"`
}

// MePublisher is a publisher as its own keys see it.
type MePublisher struct {
	PublisherInfo
	Status  Status     `json:"status"`
	Reason  string     `json:"reason,omitempty"`
	Quota   int        `json:"quota"`
	Origin  KeyID      `json:"origin"`
	Keys    []MeKey    `json:"keys"`
	Servers []MeServer `json:"servers"`
	// Inactive holds the closed, expired and refused servers. They are separate
	// because the fleet manager counts all of Servers as live.
	Inactive []MeServer `json:"inactive_servers"`
}

// MeKey is one of a publisher's keys.
type MeKey struct {
	KeyID     KeyID     `json:"key_id"`
	PublicKey PublicKey `json:"public_key"`
	Status    Status    `json:"status"`
	Updated   int64     `json:"updated"`
	LastUsed  int64     `json:"last_used"`
}

// MeServer is one of a publisher's servers.
type MeServer struct {
	ID           ServerID    `json:"id"`
	Instance     Instance    `json:"instance"`
	KeyID        KeyID       `json:"key_id"`
	Listed       bool        `json:"listed"`
	Probe        ProbeStatus `json:"probe"`
	Reachable    bool        `json:"reachable"`
	Hidden       bool        `json:"hidden"`
	HiddenReason string      `json:"hidden_reason,omitempty"`
	Trusted      bool        `json:"trusted"`
	Updated      int64       `json:"updated"`
	Name         string      `json:"name"`
	Players      uint8       `json:"players"`
	MaxPlayers   uint8       `json:"max_players"`
	Explanation  Explanation `json:"explanation"`
}

// Cause names, for programs, why a server is or isn't listed.
type Cause string

// Explanation says why a server is or isn't listed, and what to do about it.
type Explanation struct {
	Cause   Cause  `json:"cause"`
	Since   int64  `json:"since"`
	Message string `json:"message"`
	Cure    string `json:"cure,omitempty"`
}

// MeApplication is the application that a key is still in.
type MeApplication struct {
	ID      ApplicationID `json:"id"`
	Status  Status        `json:"status"`
	Reason  string        `json:"reason"`
	Created int64         `json:"created"`
}

// KeyAdded is the answer to POST /v1/keys.
type KeyAdded struct {
	OK     bool   `json:"ok"`
	KeyID  KeyID  `json:"key_id"`
	Status Status `json:"status"`
}

// ParseAddKey reads the body of POST /v1/keys.
func ParseAddKey(body []byte) (PublicKey, error) {
	o := parseObject(body)
	o.require("public_key")
	key, err := ParsePublicKey(o.text("public_key"))
	if err != nil {
		o.refuse("public_key", "is refused: %v", err)
	}
	return key, o.err
}
