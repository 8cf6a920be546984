package protocol

// About is the body of GET /v1/master.
type About struct {
	OK       bool   `json:"ok"`
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	Master   struct {
		MasterInfo
		PublicKey PublicKey `json:"public_key"`
	} `json:"master"`
	Contact      string `json:"contact"`
	DataPolicy   string `json:"data_policy"`
	Probe        bool   `json:"probe"`
	Interval     int    `json:"interval"`
	TTL          int    `json:"ttl"`
	DefaultQuota int    `json:"default_quota"`
	Limits       Limits `json:"limits"`
}

// Limits are the bounds that a master holds its callers to.
type Limits struct {
	BodyBytes          int     `json:"body_bytes"`
	ListEntries        int     `json:"list_entries"`
	ListsPerMinute     int     `json:"lists_per_minute"`
	PublishesPerMinute int     `json:"publishes_per_minute"`
	PublishMinInterval float64 `json:"publish_min_interval"`
	ActiveKeys         int     `json:"active_keys"`
}

// Health is the body of GET /healthz.
type Health struct {
	OK         bool          `json:"ok"`
	Version    string        `json:"version"`
	Pulses     []HealthPulse `json:"pulses"`
	Caller     Origin        `json:"caller,omitempty"`
	MasterTime int64         `json:"master_time"`
}

// Origin is the kind of address that a master sees a request come from.
type Origin string

// The origins.
const (
	FromPublic   Origin = "public"
	FromPrivate  Origin = "private"
	FromLoopback Origin = "loopback"
	FromProxy    Origin = "proxy" // which hides its caller's address
)

// HealthPulse says when a prober or a job was last heard from.
type HealthPulse struct {
	Name    string `json:"name"`
	Age     *int64 `json:"age"` // seconds; null if it has never been heard from
	Stale   bool   `json:"stale"`
	Trouble string `json:"trouble,omitempty"`
}
