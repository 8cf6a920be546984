package config

import (
	"slices"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Probing holds the probers' settings.
type Probing struct {
	Listen string   `env:"PROBE_LISTEN" default:":0" form:"listen" is:"local" help:"The address and UDP port that probes are sent from. Port 0 means any free port."`
	Key    string   `env:"PROBER_KEY" max:"200" form:"ascii" is:"secret" help:"The secret, of 16 characters or more, that remote probers sign in with. While it is unset, they are refused."`
	Name   string   `env:"PROBER_NAME" is:"local" help:"This prober's public name. Probers on different networks need different names."`
	STUN   []string `env:"STUN_SERVERS" is:"clearable" form:"host-port" default:"stun.cloudflare.com:3478,stun.l.google.com:19302" help:"The STUN servers that a prober asks when no game answers, to learn whether its own network works. Empty means none."`
}

// MinProberKey is the fewest characters in MASTER_PROBER_KEY.
const MinProberKey = 16

func (p *Probing) check() error {
	switch {
	case p.Key != "" && len(p.Key) < MinProberKey:
		return &Error{ProberKey, `must have 16 characters or more: "openssl rand -hex 32" makes one`}
	case p.Name != "" && !protocol.Worker(p.Name).Valid():
		return &Error{"PROBER_NAME", protocol.WorkerForm}
	}
	return nil
}

// Peering holds the settings of approval sharing.
type Peering struct {
	Peers    []protocol.Master `env:"PEERS" help:"The masters to share approvals with: the path of a masters.txt, or its lines ('URL ed25519:KEY') with commas or line breaks between."`
	Trust    []string          `env:"PEERS_TRUST" default:"all" form:"lower" help:"Which peers' decisions count here: all, none, or a list of their key ids."`
	Interval time.Duration     `env:"PEERS_INTERVAL" default:"60s" min:"1s" help:"The time between fetches from each peer."`
}

// Trusts reports whether the words of the master with this key id count. Only
// a configured peer's can.
func (p *Peering) Trusts(id protocol.KeyID) bool {
	return (slices.Contains(p.Trust, "all") || slices.Contains(p.Trust, string(id))) &&
		slices.ContainsFunc(p.Peers, func(peer protocol.Master) bool { return peer.Key.ID() == id })
}

// Others returns the peers of the master self. Masters may share one list, so
// its own line is left out, as is a key's second line.
func (p *Peering) Others(self protocol.KeyID) (others []protocol.Master) {
	for _, peer := range p.Peers {
		listed := slices.ContainsFunc(others, func(other protocol.Master) bool { return other.Key == peer.Key })
		if !listed && peer.Key.ID() != self {
			others = append(others, peer)
		}
	}
	return others
}

// InlinePeers returns a value for MASTER_PEERS that holds the peers themselves, and needs no file.
func (p *Peering) InlinePeers() string {
	lines := make([]string, len(p.Peers))
	for i, peer := range p.Peers {
		lines[i] = peer.String()
	}
	return strings.Join(lines, ",")
}

func (p *Peering) check() error {
	if whole := strings.Join(p.Trust, ","); whole == "all" || whole == "none" {
		return nil
	}
	if slices.ContainsFunc(p.Trust, func(id string) bool { return !protocol.KeyID(id).Valid() }) {
		return &Error{"PEERS_TRUST", "must be all, none, or key ids of 16 hex digits"}
	}
	return nil
}

// Discord holds the bot's settings.
type Discord struct {
	Token         string   `env:"DISCORD_TOKEN" is:"secret" help:"The bot's token."`
	PublicKey     string   `env:"DISCORD_PUBLIC_KEY" is:"local" help:"The Discord application's public key, in hex."`
	Guild         string   `env:"DISCORD_GUILD" form:"snowflake" help:"The id of the master's Discord server. Setting it turns the bot on."`
	Channel       string   `env:"DISCORD_CHANNEL" form:"snowflake" help:"The id of the log channel, where applications are posted."`
	LiveChannel   string   `env:"DISCORD_LIVE_CHANNEL" form:"snowflake" help:"The id of a channel where the bot keeps one message that shows who is playing."`
	DigestChannel string   `env:"DISCORD_DIGEST_CHANNEL" form:"snowflake" help:"The id of a channel where the bot posts a digest: a summary of how much was played."`
	Digest        string   `env:"DISCORD_DIGEST" default:"weekly" form:"lower" help:"How often the digest is posted: daily or weekly."`
	ApproverRoles []string `env:"DISCORD_APPROVER_ROLES" form:"snowflake" help:"The ids of the Discord roles that may approve and deny applications. With none, nobody can do that in Discord."`
	AdminRoles    []string `env:"DISCORD_ADMIN_ROLES" form:"snowflake" help:"The ids of the Discord roles that may moderate, and sign in to the admin pages."`
	Invite        string   `env:"DISCORD_INVITE" form:"url" help:"An invite to the Discord server, for the /apply page."`
	ClientID      string   `env:"DISCORD_CLIENT_ID" form:"snowflake" help:"The Discord application's id. Players need it to link their game to a Discord account."`
	ClientSecret  string   `env:"DISCORD_CLIENT_SECRET" is:"secret" help:"The Discord application's OAuth2 secret. Players need it to link their game to a Discord account."`
	APIURL        string   `env:"DISCORD_API_URL" default:"https://discord.com/api/v10" form:"url" help:"The URL of Discord's API. Change it only for testing."`
	Regions       []string `env:"REGIONS" default:"eu,na-east,na-west,sa,asia,oce,me,africa" form:"region" help:"The regions in /apply's menu: 25 at most."`
}

// Enabled reports whether the master has a bot.
func (d *Discord) Enabled() bool { return d.Guild != "" }

func (d *Discord) check() error {
	const maxChoices = 25
	if len(d.Regions) > maxChoices {
		return &Error{"REGIONS", "has more than the 25 choices that a Discord menu holds"}
	}
	if d.Digest != "daily" && d.Digest != "weekly" {
		return &Error{"DISCORD_DIGEST", "must be daily or weekly: for no digest, unset MASTER_DISCORD_DIGEST_CHANNEL"}
	}
	return nil
}

// IsApprover reports whether a member with these roles may approve and deny.
func (d *Discord) IsApprover(roles []string) bool { return overlap(d.ApproverRoles, roles) }

// IsAdmin reports whether a member with these roles may moderate.
func (d *Discord) IsAdmin(roles []string) bool { return overlap(d.AdminRoles, roles) }

func overlap(allowed, held []string) bool {
	return slices.ContainsFunc(held, func(role string) bool { return slices.Contains(allowed, role) })
}

// Links holds the settings of player links and passes.
type Links struct {
	MinAccountDays int           `env:"LINK_MIN_ACCOUNT_DAYS" default:"0" min:"0" help:"How many days old a Discord account must be before a player may link it."`
	RequireGuild   bool          `env:"LINK_REQUIRE_GUILD" default:"false" help:"Let only members of the master's Discord server link their game."`
	MaxKeys        int           `env:"LINK_MAX_KEYS" default:"3" min:"1" max:"32" help:"How many player keys one Discord account may have linked."`
	PassTTL        time.Duration `env:"PASS_TTL" default:"72h" help:"How long a linked player's pass lasts. A pass lets them join servers through a VPN. It must be over 48h."`
}

// passRenewal is how long before a pass expires the game starts asking for a new one.
const passRenewal = 48 * time.Hour

func (l *Links) check() error {
	if l.PassTTL <= passRenewal {
		return &Error{"PASS_TTL", "must be over 48h: the game keeps asking for a new pass whenever less than that is left"}
	}
	return nil
}

// Netlist holds the netlist's settings.
type Netlist struct {
	On          bool          `env:"NETLIST" help:"Whether to serve the netlist, a list of VPN addresses: on or off. By default it is on only if players can link, because otherwise nobody on a VPN could play."`
	ASNURLs     []string      `env:"NETLIST_ASN_URLS" is:"clearable" form:"url" default:"https://raw.githubusercontent.com/X4BNet/lists_vpn/main/input/datacenter/ASN.txt,https://raw.githubusercontent.com/X4BNet/lists_vpn/main/input/vpn/ASN.txt" help:"The URLs of lists of networks to block, with one AS number on each line. Empty means none."`
	IPToASNURL  string        `env:"NETLIST_IPTOASN_URL" is:"clearable" form:"url" default:"https://iptoasn.com/data/ip2asn-v4.tsv.gz" help:"The URL of the table that gives each AS number's addresses. Empty means none."`
	ListURLs    []string      `env:"NETLIST_LIST_URLS" is:"clearable" form:"url" default:"https://raw.githubusercontent.com/X4BNet/lists_vpn/main/output/vpn/ipv4.txt,https://raw.githubusercontent.com/X4BNet/lists_vpn/main/output/datacenter/ipv4.txt" help:"The URLs of lists of addresses to block, with one CIDR range on each line. Empty means none."`
	TorURL      string        `env:"NETLIST_TOR_URL" is:"clearable" form:"url" default:"https://check.torproject.org/torbulkexitlist" help:"The URL of the list of Tor exit addresses. Empty means none."`
	Interval    time.Duration `env:"NETLIST_INTERVAL" default:"24h" min:"1s" help:"The time between fetches of each netlist source, except the Tor exits."`
	TorInterval time.Duration `env:"NETLIST_TOR_INTERVAL" default:"1h" min:"1s" help:"The time between fetches of the Tor exits."`
}

// NetlistForced reports whether MASTER_NETLIST decides, and not whether players can link.
func (s *Settings) NetlistForced() bool { return s.Given("NETLIST") != "" }

// NetlistWanted reports whether the netlist is on, as far as the settings that
// aren't secret can tell. Unless it is forced, it also waits for the client secret.
func (s *Settings) NetlistWanted() bool {
	if s.NetlistForced() {
		return s.Netlist.On
	}
	return s.Discord.ClientID != ""
}
