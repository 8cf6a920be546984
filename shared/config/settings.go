// Package config holds the master's settings. Variables, flags, help and the
// stack's settings file all come from the tags of one struct.
package config

import (
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// Settings are a master's settings. Each field's tags are:
//
//	env       its name, after MASTER_
//	default   its value when unset or empty
//	help      one sentence for people
//	min, max  the bounds of a number or duration, or the length of a text
//	form      what a text, or each text of a list, must be: see forms
//	is        "secret" (never a flag, never shown), "local" (of one machine,
//	          so not for the stack) or "clearable" (empty means none)
type Settings struct {
	Name       string `env:"NAME" default:"OpenCE Master" max:"64" form:"ascii" help:"The master's name, which players see in the game and on its pages."`
	Operator   string `env:"OPERATOR" max:"100" help:"The name of the person or group that runs the master. The privacy page and the terms show it."`
	Contact    string `env:"CONTACT" max:"200" form:"ascii" help:"A public e-mail address or URL where people can reach whoever runs the master."`
	DataPolicy string `env:"DATA_POLICY" max:"500" form:"ascii" help:"Your data policy, or its URL. Programs read it from /v1/master."`
	PublicURL  string `env:"PUBLIC_URL" form:"base-url" is:"local" help:"The master's URL, as players put it in masters.txt. If it has a path, the master serves everything under that path."`

	DB             string             `env:"DB" default:"master.db" is:"local" help:"The database: a SQLite file, dynamodb:NAME (which means NAME-registry and NAME-live), or dynamodb:REGISTRY,LIVE."`
	ScratchTable   string             `env:"SCRATCH_TABLE" is:"local" help:"A third DynamoDB table, for all short-lived data except servers and nonces. A stack on AWS has one."`
	Provisioned    bool               `env:"PROVISIONED" default:"false" is:"local" help:"Set this if DynamoDB's live table has provisioned capacity. It limits how much of that anonymous requests may use. It needs MASTER_SCRATCH_TABLE."`
	Key            string             `env:"KEY" default:"master.key" is:"secret" help:"The path of the master's secret key file, or the key itself as 64 hex digits."`
	PublicKey      protocol.PublicKey `env:"PUBLIC_KEY" is:"local" help:"The master's public key, for a process that has no MASTER_KEY, such as a prober."`
	Listen         string             `env:"LISTEN" default:"127.0.0.1:8090" form:"listen" is:"local" help:"The address and port of the HTTP server."`
	Domain         string             `env:"DOMAIN" form:"domain" is:"local" help:"The master's DNS name. With it, serve gets and renews its own certificate, listens on :443, and has the public URL https://DOMAIN."`
	ACMEURL        string             `env:"ACME_URL" default:"https://acme-v02.api.letsencrypt.org/directory" form:"url" is:"local" help:"The ACME URL of the authority that issues MASTER_DOMAIN's certificate. By setting a domain, you accept that authority's terms."`
	TLSCert        string             `env:"TLS_CERT" is:"local" help:"A PEM certificate chain, to serve HTTPS with a certificate of your own. It is read again within a minute of changing."`
	TLSKey         string             `env:"TLS_KEY" is:"local" help:"The PEM file with the private key of MASTER_TLS_CERT."`
	TrustedProxies []netip.Prefix     `env:"TRUSTED_PROXIES" is:"local" help:"The addresses or CIDR ranges of your reverse proxies. The master believes X-Forwarded-For and X-Forwarded-Proto only from these."`

	BackupDays   int    `env:"BACKUP_DAYS" default:"14" min:"0" max:"35" is:"local" help:"How many days serve keeps each daily backup. The privacy page shows this number. 0 turns daily backups off."`
	BackupDir    string `env:"BACKUP_DIR" is:"local" help:"The folder for the daily backups. By default it is master.db.backups, beside the database."`
	AlarmWebhook string `env:"ALARM_WEBHOOK" form:"url" is:"secret" help:"The URL of a Discord or Slack webhook that serve sends its alarms to, instead of the bot's channel."`

	Probe           bool `env:"PROBE" default:"true" help:"List a server only after its UDP port has answered a test packet, called a probe."`
	RequireProof    bool `env:"REQUIRE_PROOF" default:"true" help:"Refuse an application unless the applicant proves that the key is theirs."`
	ListUnreachable bool `env:"LIST_UNREACHABLE" default:"false" help:"Also list servers that failed their probe, and mark them as unreachable."`
	ServeAddresses  bool `env:"SERVE_ADDRESSES" default:"false" help:"Show a server's address in the list, if its operator chose to publish it."`
	History         bool `env:"HISTORY" default:"true" help:"Keep and show history: players over time, uptime, rankings and games."`
	LogAddresses    bool `env:"LOG_ADDRESSES" default:"false" help:"Put callers' addresses in the log."`

	DefaultQuota       int           `env:"DEFAULT_QUOTA" default:"4" min:"1" max:"1000" help:"How many servers a publisher may run at once, unless an admin sets another quota."`
	PublishMinInterval time.Duration `env:"PUBLISH_MIN_INTERVAL" default:"5s" min:"0s" max:"30s" help:"The shortest time allowed between one server's updates (publishes). Two may come close together."`
	PublishRate        int           `env:"PUBLISH_RATE" default:"120" min:"1" help:"How many publishes a minute one key may send. It grows in proportion for a quota over 8. It also limits each address's badly signed publishes."`
	ListRate           int           `env:"LIST_RATE" default:"60" min:"1" help:"How many requests a minute one address may send for the list or the public pages."`

	ApplicationsPerDay  int `env:"APPLICATIONS_PER_DAY" default:"3" min:"1" help:"How many times a day one Discord user may apply."`
	ApplicationsPerKey  int `env:"APPLICATIONS_PER_KEY" default:"3" min:"1" help:"How many applications a day may be made with one key."`
	ApplicationsPerHour int `env:"APPLICATIONS_PER_HOUR" default:"100" min:"1" help:"How many applications an hour are normal. Above that, those with no proof of key are refused, and approvers get one alert instead of a post for each."`

	LogLevel slog.Level `env:"LOG_LEVEL" default:"info" help:"How much to log: debug, info, warn or error."`

	Probing Probing
	Peering Peering
	Discord Discord
	Links   Links
	Netlist Netlist

	given map[Name]string
	dir   string // see SetDir
}

// BasePath returns PublicURL's path, which every route lies beneath, or "".
func (s *Settings) BasePath() string {
	u, err := url.Parse(s.PublicURL)
	if err != nil {
		return "" // Load has refused any such URL
	}
	return u.EscapedPath()
}

// LocalURL returns where this machine reaches a serve that has these settings.
func (s *Settings) LocalURL() string {
	host, port, _ := net.SplitHostPort(s.Listen) // Load has checked it
	if address, _ := netip.ParseAddr(host); host == "" || address.IsUnspecified() {
		host = "127.0.0.1"
	}
	scheme := "http://"
	if s.ServesTLS() {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(host, port) + s.BasePath()
}

const dynamoDBPrefix = "dynamodb:"

// Tables returns the DynamoDB tables that DB names, if it names any.
func (s *Settings) Tables() (registry, live string, onDynamoDB bool) {
	name, onDynamoDB := strings.CutPrefix(s.DB, dynamoDBPrefix)
	if registry, live, both := strings.Cut(name, ","); both {
		return registry, live, onDynamoDB
	}
	return name + "-registry", name + "-live", onDynamoDB
}

// OnDynamoDB reports whether the store is on DynamoDB, and not a SQLite file.
func (s *Settings) OnDynamoDB() bool { return strings.HasPrefix(s.DB, dynamoDBPrefix) }

var tableName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{2,254}$`)

// check refuses settings that are each valid, but not together.
func (s *Settings) check() error {
	if (s.TLSCert == "") != (s.TLSKey == "") {
		return &Error{TLSCert, "and MASTER_TLS_KEY must be set together"}
	}
	if registry, live, ok := s.Tables(); ok && (!tableName.MatchString(registry) || !tableName.MatchString(live)) {
		return &Error{DB, "must have a name of letters, digits, '.', '-' and '_' after dynamodb:"}
	}
	if s.ScratchTable != "" && (!s.OnDynamoDB() || !tableName.MatchString(s.ScratchTable)) {
		return &Error{ScratchTable, "must be a DynamoDB table's name, and MASTER_DB must begin with dynamodb:"}
	}
	if s.Provisioned && s.ScratchTable == "" {
		return &Error{Provisioned, "needs MASTER_SCRATCH_TABLE, or anyone could use up the live table's capacity"}
	}
	if s.Links.RequireGuild && s.Discord.Guild == "" {
		return &Error{"LINK_REQUIRE_GUILD", "needs MASTER_DISCORD_GUILD, the server that players must be in"}
	}
	return errors.Join(s.Probing.check(), s.Peering.check(), s.Discord.check(), s.Links.check())
}
