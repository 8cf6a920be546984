package routes

import (
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/store"
)

// All returns the table.
func All() []Function {
	return []Function{
		Standby, // before Publish, whose role names it
		List, Publish, Me, Keys, PeerSync, Discord, Admin, Pages, Probes, Netlist, Links, Notify, Upkeep, Stats, History,
	}
}

// Publish takes game servers' publishes. It is the most exposed function, so it can't read the master's key.
var Publish = Function{
	Name:          "publish",
	Paths:         []Path{{Pattern: "/v1/servers/*"}},
	Schedule:      &Schedule{Every: time.Minute, OnlyOnAWS: true}, // the write check: see health.WriteCheck
	StartsStandby: true,
	GetsGoToList:  true,
	Access: Access{
		Reads: []store.Kind{store.Publisher, store.KeyOwner, store.NameRules, store.Pulse},
		Writes: []store.Kind{store.Server, store.PublisherLock, store.HostKeyLock, store.Refusal, store.Nonce, store.Rate,
			store.Metric, store.ChangeCount, store.PastNames},
	},
}

// List serves the server list, publishers' public details, health and metrics.
var List = Function{
	Name: "list",
	Paths: []Path{
		{"/v1/servers", listCache},
		{"/v1/publishers/*", plainCache},
		{"/metrics", plainCache},
		{Pattern: "/healthz"},
		{Pattern: "/v1/*"},
	},
	Access: Access{
		Reads:   []store.Kind{store.Publisher, store.Server, store.ChangeCount, store.Pulse, store.NameRules},
		Writes:  []store.Kind{store.Rate, store.Metric},
		Secrets: []config.Name{config.Key},
	},
}

var listCache = &Cache{MaxAge: time.Minute, Query: []string{"network_version", "dedicated", "region", "q", "publisher"}}

// Me tells a key's holder the status of their publisher, keys and servers.
var Me = Function{
	Name:  "me",
	Paths: []Path{{Pattern: "/v1/me"}},
	Access: Access{
		Reads: []store.Kind{
			store.ChangeCount, store.Publisher, store.KeyOwner, store.Server, store.Refusal, store.Pulse, store.NameRules,
		},
		Writes: []store.Kind{store.Nonce, store.Rate},
	},
}

// Keys lets a publisher add a key.
var Keys = Function{
	Name:  "keys",
	Paths: []Path{{Pattern: "/v1/keys"}},
	Access: Access{
		Writes: []store.Kind{store.Publisher, store.KeyOwner, store.OwnWord, store.Audit, store.Nonce, store.Rate,
			store.ChangeCount},
	},
}

// PeerSync shares our words with peers, and fetches theirs.
var PeerSync = Function{
	Name:  "peersync",
	Paths: []Path{{Pattern: "/v1/publishers"}},
	// Lambda's CPU goes with memory, and a whole answer may be megabytes of JSON.
	MemoryMB: 512,
	Schedule: &Schedule{
		MemoryMB: 512,
		Every:    time.Minute,
		Local:    func(s *config.Settings) time.Duration { return s.Peering.Interval },
		When:     func(s *config.Settings) bool { return len(s.Peering.Peers) > 0 },
	},
	Alarms: []Alarm{FailingPeer},
	Access: Access{
		Writes: []store.Kind{
			store.Publisher, store.KeyOwner, store.Audit, store.ChangeCount, store.Peer, store.PeerStatus,
			store.Nonce, store.Rate, store.Metric, store.Pulse,
			// To close an application that a peer has decided:
			store.Application, store.Applicant, store.Contact, store.Outbox,
			// To end timed suspensions:
			store.Timer, store.OwnWord,
			store.Removal,
		},
		Secrets: []config.Name{config.Key},
	},
}

// Discord answers Discord's interactions. It never calls Discord, so it has no token.
var Discord = Function{
	Name:  "discord",
	Paths: []Path{{Pattern: "/discord/*"}},
	// Memory buys CPU. Most interactions meet a cold start, with two TLS
	// handshakes, and Discord waits 3 seconds.
	MemoryMB: 1024,
	Access: Access{
		Reads: []store.Kind{store.Refusal, store.Pulse, store.Index, store.History, store.HistorySample},
		Writes: []store.Kind{store.Publisher, store.KeyOwner, store.OwnWord, store.Contact, store.Application,
			store.Applicant, store.Audit, store.Outbox, store.Post, store.ApplyState, store.Interaction, store.SignIn,
			store.ChangeCount, store.NameRules, store.Server, store.Timer, store.Note, store.Removal,
			store.HistoryChoice, store.PlayerAlert},
		Secrets: []config.Name{config.DiscordPublicKey, config.PublicURL},
	},
}

// Admin serves the admin pages.
var Admin = Function{
	Name:  "admin",
	Paths: []Path{{Pattern: "/admin"}, {Pattern: "/admin/*"}},
	Access: Access{
		Reads: []store.Kind{store.Pulse, store.PeerStatus, store.PastNames, store.Index,
			store.History, store.HistorySample, store.HistoryChoice},
		Writes: []store.Kind{
			store.Rate, store.SignIn, store.Session, store.Audit, store.Outbox, store.ChangeCount, store.Server,
			store.Publisher, store.KeyOwner, store.OwnWord, store.Contact, store.Application, store.Applicant,
			store.Netlist, store.NetlistPolicy, store.LinkAccount, store.LinkKey, store.NameRules, store.Timer, store.Note,
			store.Removal,
			store.Receipt, store.Refusal,
			// A rebuild only checks this, but in a transaction IAM may take that for a write.
			store.NetlistSource,
		},
		Secrets: []config.Name{config.PublicURL, config.DiscordToken},
	},
}

// Pages serves the public pages, and the static files of every page.
var Pages = Function{
	Name: "pages",
	Paths: []Path{
		{"/static/*", &Cache{MaxAge: 365 * 24 * time.Hour}},
		// These share the API's cache policies, since an account may have only 20, of 10 keys each.
		{"/servers/*", statsCache}, {"/stats*", statsCache}, {"/games*", statsCache}, {"/embed", listCache},
		{"*", &Cache{MaxAge: time.Minute, Query: []string{
			"q", "region", "network_version", "dedicated", "type", "show", "sort", "page",
		}}},
	},
	Access: Access{
		Reads:   append([]store.Kind{store.Server, store.PageText}, historyReads...),
		Writes:  []store.Kind{store.Rate},
		Secrets: []config.Name{config.PublicURL},
	},
}

// Probes leases probes to remote probers, and serves the public status of probing.
var Probes = Function{
	Name:  "probes",
	Paths: []Path{{"/v1/probes/status", plainCache}, {Pattern: "/v1/probes/*"}},
	Access: Access{
		Writes:  []store.Kind{store.Server, store.Lease, store.ChangeCount, store.Pulse, store.Rate, store.Metric},
		Secrets: []config.Name{config.ProberKey},
	},
}

// Netlist builds and serves the netlist.
var Netlist = Function{
	Name:  "netlist",
	Paths: []Path{{"/v1/netlist", plainCache}},
	Schedule: &Schedule{
		Every:    time.Hour,
		MemoryMB: 512,
		Local: func(s *config.Settings) time.Duration {
			return min(time.Hour, s.Netlist.Interval, s.Netlist.TorInterval)
		},
		When: (*config.Settings).NetlistWanted,
	},
	Alarms: []Alarm{StuckNetlist},
	Access: Access{
		Reads:  []store.Kind{store.NetlistPolicy},
		Writes: []store.Kind{store.Netlist, store.NetlistSource, store.Rate, store.Pulse},
		// The client secret only tells it whether players can link.
		Secrets: []config.Name{config.Key, config.DiscordClientSecret},
	},
}

// Links links players' keys to Discord accounts, and issues passes.
var Links = Function{
	Name:  "links",
	Paths: []Path{{Pattern: "/link"}, {Pattern: "/link/*"}, {Pattern: "/v1/pass"}},
	Access: Access{
		Writes: []store.Kind{store.LinkAccount, store.LinkKey, store.PlayerAlert, store.OAuth, store.Rate, store.Removal},
		// The bot's token asks whether a player is in the master's Discord server.
		Secrets: []config.Name{config.Key, config.PublicURL, config.DiscordClientSecret, config.DiscordToken},
	},
}

// Notify delivers the outbox, and tells players in Discord who is playing.
var Notify = Function{
	Name: "notify",
	Schedule: &Schedule{
		Every: time.Minute,
		Local: func(*config.Settings) time.Duration { return time.Second },
		When:  func(s *config.Settings) bool { return s.Discord.Enabled() },
	},
	Alarms: []Alarm{StuckNotices},
	Access: Access{
		Reads: append([]store.Kind{store.Application, store.Applicant, store.KeyOwner, store.Contact, store.Server,
			store.Index, store.Audit}, // the index is read with the audit entries that are newer
			historyReads...),
		Writes:  []store.Kind{store.Outbox, store.Post, store.Delivery, store.Pulse, store.PlayerAlert, store.Removal},
		Secrets: []config.Name{config.DiscordToken, config.PublicURL},
	},
}

// Upkeep ends timers, deletes what the master has promised not to keep, queues alerts, and watches the pulses.
var Upkeep = Function{
	Name:     "upkeep",
	Schedule: &Schedule{Every: 5 * time.Minute},
	Alarms:   []Alarm{SilentProber, StalledJob},
	Access: Access{
		Reads: []store.Kind{store.Contact, store.Refusal, store.NameRules},
		Writes: []store.Kind{store.Server, store.PublisherLock, store.HostKeyLock, store.Lease, store.Pulse,
			store.Alert, store.Outbox,
			store.Application, store.Applicant, store.KeyOwner, store.Post, store.Audit,
			store.LinkAccount, store.LinkKey, store.Rate, store.PastNames, store.Index,
			store.History, store.HistorySample, store.HistoryChoice,
			// To end timed suspensions and hides:
			store.Timer, store.Publisher, store.OwnWord, store.ChangeCount, store.Removal},
	},
}

// Stats answers programs' questions about the history, and describes the JSON routes.
var Stats = Function{
	Name:  "stats",
	Paths: []Path{{"/v1/stats*", statsCache}, {"/v1/games*", statsCache}, {"/v1/openapi.json", statsCache}},
	Access: Access{
		Reads:   historyReads,
		Writes:  []store.Kind{store.Rate},
		Secrets: []config.Name{config.Key},
	},
}

// plainCache is for the API's paths that have no query. They share one policy, since an account may have only 20.
var plainCache = &Cache{MaxAge: 5 * time.Minute}

var statsCache = &Cache{MaxAge: time.Minute, Query: []string{"period", "step", "limit", "server", "publisher", "before"}}

// historyReads are the kinds that any question about the history reads.
var historyReads = []store.Kind{store.History, store.HistorySample, store.HistoryChoice, store.Publisher,
	store.NameRules, store.ChangeCount}

// History samples the list.
var History = Function{
	Name: "history",
	Schedule: &Schedule{
		Every: time.Minute,
		// A second run in a minute does nothing, and a late one then skips no minute.
		Local: func(*config.Settings) time.Duration { return 30 * time.Second },
		When:  func(s *config.Settings) bool { return s.History },
	},
	Access: Access{
		// The watch on the clock reads Audit, and writes ChangeCount.
		Reads:  []store.Kind{store.Server, store.Publisher, store.NameRules, store.HistoryChoice, store.Audit},
		Writes: []store.Kind{store.History, store.HistorySample, store.Pulse, store.ChangeCount},
	},
}

// Standby probes on AWS while no other prober is running.
var Standby = Function{
	Name:     "standby",
	Schedule: &Schedule{Every: time.Minute, When: func(s *config.Settings) bool { return s.Probe }, OnlyOnAWS: true},
	Access:   Access{Writes: Prober.Writes},
}

// Prober is the access of the prober that works from the store.
var Prober = Access{
	Reads:  []store.Kind{store.Identity},
	Writes: []store.Kind{store.Server, store.Lease, store.ChangeCount, store.Pulse, store.Metric},
}
