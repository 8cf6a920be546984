package protocol

import (
	"encoding/base64"
	"math"
	"net/netip"
)

// Publish is the body of PUT /v1/servers/{id}. Decode one with ParsePublish.
type Publish struct {
	Protocol   int            `json:"protocol"`
	Instance   Instance       `json:"instance"`
	Listing    []byte         `json:"listing,omitempty"`
	TunnelPort uint16         `json:"tunnel_port"`
	Address    netip.AddrPort `json:"address,omitzero"`
	Dedicated  bool           `json:"dedicated"`
	Variant    string         `json:"variant,omitempty"`
	Build      string         `json:"build,omitempty"`
	Region     string         `json:"region,omitempty"`
	Serial     int64          `json:"serial"`
	// Closed is set by the field, or by the listing's flag.
	Closed bool `json:"closed"`
	// Warnings name the informational fields that the listing contradicts, and the fields that were changed.
	Warnings []string `json:"-"`
}

// maxSerial is the largest whole number that every JSON reader keeps exactly.
const maxSerial = 1 << 53

// ParsePublish checks a publish's schema. It does not verify the listing.
// With an error it returns what it could read.
func ParsePublish(body []byte) (Publish, error) {
	o := parseObject(body)
	p := Publish{Protocol: Version}

	o.require("protocol")
	if contradicts(o, "protocol", float64(Version)) {
		o.refuse("protocol", "must be %d", Version)
	}
	o.require("instance")
	if instance := Instance(o.text("instance")); instance.Valid() {
		p.Instance = instance
	} else {
		o.refuse("instance", "must be 1 to 32 of a-z, 0-9, - and _, beginning with a letter or digit: "+
			"change server.instance")
	}

	p.Closed = o.boolean("closed")
	p.readListing(o)
	if !p.Closed {
		p.readAddress(o)
	}

	p.Dedicated = o.boolean("dedicated")
	p.Variant = Sanitize(o.text("variant"), MaxVariant)
	p.Build = Sanitize(o.text("build"), MaxBuild)
	var valid bool
	p.Region, valid = ParseRegion(o.text("region"))
	if !valid {
		o.refuse("region", "must be up to 16 letters, digits and dashes: change server.region")
	}
	p.warnIfChanged(o, "variant", p.Variant)
	p.warnIfChanged(o, "build", p.Build)
	p.warnIfChanged(o, "region", p.Region)
	p.Serial = o.integer("serial", 0, maxSerial)
	return p, o.err
}

// warnIfChanged adds a warning if a text is shown otherwise than it was sent.
func (p *Publish) warnIfChanged(o *object, name, shown string) {
	if o.text(name) != shown {
		p.Warnings = append(p.Warnings, name+` was changed to fit the list's rules, and is shown as "`+shown+`"`)
	}
}

func (p *Publish) readListing(o *object) {
	if !p.Closed {
		o.require("listing")
	}
	var err error
	p.Listing, err = base64.StdEncoding.DecodeString(o.text("listing"))
	if err != nil {
		o.refuse("listing", "must be standard base64, with padding")
	}
	// A listing that doesn't parse is refused later, under its own code.
	if l, err := ParseListing(p.Listing); err == nil {
		p.Closed = p.Closed || l.Flags.Has(FlagClosed)
		p.Warnings = warnings(o, l)
	}
}

func (p *Publish) readAddress(o *object) {
	text := o.text("address")
	if text == "" {
		o.require("tunnel_port")
		p.TunnelPort = uint16(o.integer("tunnel_port", 1, math.MaxUint16))
		return
	}
	// With an address the port is unused, so 0 may stand for none.
	p.TunnelPort = uint16(o.integer("tunnel_port", 0, math.MaxUint16))
	address, err := netip.ParseAddrPort(text)
	if err != nil || address.Port() == 0 || address.Addr().Zone() != "" {
		o.refuse("address", "must be an IP address and a port, with IPv6 in brackets: change network.public_address")
		return
	}
	p.Address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

func warnings(o *object, l Listing) (found []string) {
	note := func(name string, differs bool) {
		if differs {
			found = append(found, name+" differs from the listing's, and was ignored")
		}
	}
	text := func(name, want string) { note(name, contradicts(o, name, want)) }
	number := func(name string, want float64) { note(name, contradicts(o, name, want)) }
	flag := func(name string, flag ListingFlags) { note(name, contradicts(o, name, l.Flags.Has(flag))) }
	text("name", l.Name)
	text("map", l.Map)
	text("gametype", l.Gametype)
	number("players", float64(l.Players))
	number("max_players", float64(l.MaxPlayers))
	flag("teams", FlagTeams)
	flag("in_progress", FlagInProgress)
	flag("password", FlagPassword)
	number("network_version", float64(l.NetworkVersion))
	return found
}

// ProbeStatus is the state of a server's probe.
type ProbeStatus string

// The statuses of a probe.
const (
	ProbePending ProbeStatus = "pending"
	ProbeOK      ProbeStatus = "ok"
	ProbeFailed  ProbeStatus = "failed"
	ProbeSkipped ProbeStatus = "skipped"
	ProbeOff     ProbeStatus = "off"
)

// PublishAnswer is the answer to a publish or a DELETE.
type PublishAnswer struct {
	OK              bool           `json:"ok"`
	ServerID        ServerID       `json:"server_id"`
	Listed          bool           `json:"listed"`
	Interval        int            `json:"interval"`
	TTL             int            `json:"ttl"`
	Probe           ProbeStatus    `json:"probe,omitempty"`
	Reachable       bool           `json:"reachable"`
	ObservedAddress netip.Addr     `json:"observed_address"`
	ProbeAddress    netip.AddrPort `json:"probe_address,omitzero"`
	Hidden          bool           `json:"hidden,omitempty"`
	Reason          string         `json:"reason,omitempty"`
	Closed          bool           `json:"closed,omitempty"`
	Warnings        []string       `json:"warnings,omitempty"`
	MasterTime      int64          `json:"master_time"`
}
