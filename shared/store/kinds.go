package store

import "slices"

// Table is one of the master's two tables.
type Table string

const (
	// Registry holds decisions. It is durable, and backed up.
	Registry Table = "registry"
	// Live holds short-lived state, such as the servers, which publish again. It may be
	// wiped, and is never backed up, so IP addresses are kept only here.
	Live Table = "live"
)

// BackupDays is how far back a stack's Registry table can be restored, and so
// how long deleted records last there. The privacy page states it.
const BackupDays = 35

// Kind is a type of item. Each function's role is limited to some kinds.
// Name is part of the stored format, and never changes.
type Kind struct {
	Table Table
	Name  string
}

// The kinds in Registry. None is sharded, so that each can be listed whole.
var (
	Identity      = Kind{Registry, "identity"}      // the master that the registry belongs to
	Publisher     = Kind{Registry, "publisher"}     // name, words, keys and servers' flags
	KeyOwner      = Kind{Registry, "key"}           // a key id's public key, and whose it is
	OwnWord       = Kind{Registry, "word"}          // publishers, by the time of our newest word
	Contact       = Kind{Registry, "contact"}       // how to reach a publisher
	Application   = Kind{Registry, "application"}   // with the applicant's contact
	Applicant     = Kind{Registry, "applicant"}     // a Discord user's applications and publishers
	Audit         = Kind{Registry, "audit"}         // one entry for each decision
	Outbox        = Kind{Registry, "outbox"}        // notices that wait for delivery
	Post          = Kind{Registry, "post"}          // the bot's messages in channels
	Peer          = Kind{Registry, "peer"}          // a peer's cursor
	LinkAccount   = Kind{Registry, "linkaccount"}   // a player's Discord account
	LinkKey       = Kind{Registry, "linkkey"}       // a player's key
	PlayerAlert   = Kind{Registry, "playeralert"}   // a player's request to be told when people are playing
	NetlistPolicy = Kind{Registry, "netlistpolicy"} // the admins' blocked and allowed ranges
	NameRules     = Kind{Registry, "namerules"}     // the words that admins block or reserve
	Note          = Kind{Registry, "note"}          // admins' notes, sorted by publisher, then time
	Timer         = Kind{Registry, "timer"}         // publishers, by when a suspension or a hide of theirs ends
	Removal       = Kind{Registry, "removal"}       // markers of what was deleted or lifted: see MarkRemoved
	PageText      = Kind{Registry, "pagetext"}      // the operator's own text for a page
	History       = Kind{Registry, "history"}       // hours, days and games
	HistorySample = Kind{Registry, "sample"}        // the list, minute by minute, until it is added to those
	HistoryChoice = Kind{Registry, "historychoice"} // a publisher that has turned its history off, or erased it
)

// The kinds in Live.
var (
	Server        = Kind{Live, "server"}        // sorted by publisher, then server id
	PublisherLock = Kind{Live, "lock"}          // makes concurrent admissions for one publisher conflict
	HostKeyLock   = Kind{Live, "claim"}         // makes concurrent admissions for one host key conflict
	Refusal       = Kind{Live, "refusal"}       // a publisher's last refusals and takeovers
	PastNames     = Kind{Live, "names"}         // the names that a server has had lately
	Nonce         = Kind{Live, "nonce"}         // of signed requests
	Rate          = Kind{Live, "rate"}          // counters of the rate limits
	Metric        = Kind{Live, "metric"}        // counters behind /metrics
	Index         = Kind{Live, "index"}         // publishers and applications by name and state: see package index
	ListCopy      = Kind{Live, "listcopy"}      // the list's ration of reads, and its shared copy
	ChangeCount   = Kind{Live, "stamp"}         // see ChangeCounter
	Pulse         = Kind{Live, "pulse"}         // when each prober and job last ran
	ApplyState    = Kind{Live, "intake"}        // the challenges' secret, and this hour's applications
	Interaction   = Kind{Live, "interaction"}   // Discord's interactions, and forms to offer again
	Delivery      = Kind{Live, "delivery"}      // the state of delivering the outbox
	Alert         = Kind{Live, "alert"}         // what an operator was last told of a server
	PeerStatus    = Kind{Live, "peerstatus"}    // a peer's last success and failure
	SignIn        = Kind{Live, "signin"}        // admins' sign-in links
	Session       = Kind{Live, "session"}       // admins' sessions
	Receipt       = Kind{Live, "receipt"}       // the outcome of an admin's form, for when it is sent again
	OAuth         = Kind{Live, "oauth"}         // players' sign-ins
	Lease         = Kind{Live, "lease"}         // probes handed to remote probers
	Netlist       = Kind{Live, "netlist"}       // builds, in chunks
	NetlistSource = Kind{Live, "netlistsource"} // the last good copy of each source
)

var kinds = []Kind{
	Removal, // first, so that a backup which has a marker never has what it says was removed
	Identity, Publisher, KeyOwner, OwnWord, Contact, Application, Applicant, Audit, Outbox, Post, Peer,
	LinkAccount, LinkKey, PlayerAlert, NetlistPolicy, NameRules, Note, Timer, PageText,
	History, HistorySample, HistoryChoice,
	Server, PublisherLock, HostKeyLock, Refusal, PastNames, Nonce, Rate, Metric, ChangeCount, Pulse, ApplyState,
	Interaction, Delivery, Alert, PeerStatus, SignIn, Session, Receipt,
	OAuth, Lease, Netlist, NetlistSource, ListCopy, Index,
}

// Kinds returns the kinds that t holds.
func (t Table) Kinds() []Kind {
	return slices.DeleteFunc(slices.Clone(kinds), func(k Kind) bool { return k.Table != t })
}

// Key returns the key of the kind's item with the given sort key.
func (k Kind) Key(sort string) Key { return Key{Kind: k, Sort: sort} }

// format returns the format that the kind's items are written in: the oldest whose binary can write them again
// and lose no decision. A higher one would stop that binary's work during an upgrade, and after one that is
// rolled back. When a kind of Registry gains a field, raise Format, and take the kind out of this list.
func (k Kind) format() int {
	switch k {
	case Identity, KeyOwner, OwnWord, Contact, Application, Applicant, Post, Peer,
		LinkAccount, LinkKey, NetlistPolicy, PageText:
		return 1
	case Outbox: // a binary that can't delete a notice would send it again and again
		return 1
	}
	if k.Table == Live { // it holds no decision
		return 1
	}
	return Format
}
