// Package discordtest stands in for Discord, on loopback. It serves the REST calls
// that the master makes and a player's OAuth sign-in, and it signs interactions. It fails
// the test when the bot sends what Discord's documentation says would be refused.
package discordtest

import (
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
)

// The ids of what the stand-in has from the start.
const (
	ApplicationID = "900000000000000001" // and its bot's
	Guild         = "900000000000000002"
	Channel       = "900000000000000003"
	ApproverRole  = "900000000000000004"
	AdminRole     = "900000000000000005"
	// PlayersChannel is a second channel, where every member may read and the bot may post.
	PlayersChannel = "900000000000000006"
)

const apiPath = "/api/v10"

// Discord is one application, with its bot in one guild.
type Discord struct {
	URL   string // for MASTER_DISCORD_API_URL
	Token string // the bot's
	// Site is the root, at localhost: to a browser, another site than a master at 127.0.0.1.
	Site string
	// Now dates signatures, and ages messages' nonces. Set it before use.
	Now func() time.Time
	// HTTP carries interactions to the master. Set it before use.
	HTTP *http.Client

	t   testing.TB
	key protocol.SecretKey

	mu       sync.Mutex
	lastID   int64
	endpoint string
	invited  bool
	public   bool                // every member sees the log channel
	denied   int64               // permissions that the log channel takes from everyone
	members  map[string][]string // roles, by user
	dms      map[string]string   // users, by channel
	closed   map[string]int      // error codes, by user
	messages []*Message
	commands []Command
	faults   []Fault
	calls    []string
	broken   string // part of the paths that fail
	signedIn Account
	grants   map[string]grant   // by authorization code
	tokens   map[string]Account // by access token
}

// New starts a stand-in, which stops with the test.
func New(t testing.TB) *Discord {
	d := &Discord{
		Token: "token." + rand.Text(), Now: time.Now, HTTP: &http.Client{Timeout: time.Minute},
		t: t, key: protocol.GenerateKey(), lastID: 1_400_000_000_000_000_000, invited: true,
		members: map[string][]string{ApplicationID: {}}, dms: map[string]string{}, closed: map[string]int{},
		signedIn: Nelly, grants: map[string]grant{}, tokens: map[string]Account{},
	}
	server := httptest.NewServer(d.handler())
	t.Cleanup(server.Close)
	d.URL = server.URL + apiPath
	d.Site = strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	return d
}

// PublicKey returns the application's key, in hex.
func (d *Discord) PublicKey() string {
	key := d.key.Public()
	return hex.EncodeToString(key[:])
}

// GuildSettings returns what an operator sets before "discord setup", each as NAME=value without MASTER_.
func (d *Discord) GuildSettings() []string {
	return []string{"DISCORD_API_URL=" + d.URL, "DISCORD_GUILD=" + Guild, "DISCORD_CHANNEL=" + Channel,
		"DISCORD_APPROVER_ROLES=" + ApproverRole, "DISCORD_ADMIN_ROLES=" + AdminRole}
}

// Settings returns GuildSettings with the token and the key, for a bot that needs no setup.
func (d *Discord) Settings() []string {
	return append(d.GuildSettings(), "DISCORD_TOKEN="+d.Token, "DISCORD_PUBLIC_KEY="+d.PublicKey())
}

// Sign gives a request the headers of an interaction with the given body.
func (d *Discord) Sign(r *http.Request, body []byte) {
	timestamp := strconv.FormatInt(d.Now().Unix(), 10)
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("X-Signature-Timestamp", timestamp)
	r.Header.Set("X-Signature-Ed25519", hex.EncodeToString(d.key.Sign(slices.Concat([]byte(timestamp), body))))
}

func (d *Discord) change(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *Discord) newID() string {
	d.lastID++
	return strconv.FormatInt(d.lastID, 10)
}

// SetMember puts a user in the guild, with exactly these roles.
func (d *Discord) SetMember(userID string, roles ...string) {
	d.change(func() { d.members[userID] = append([]string{}, roles...) })
}

// RemoveMember takes a user out of the guild.
func (d *Discord) RemoveMember(userID string) { d.change(func() { delete(d.members, userID) }) }

// CloseDMs makes direct messages to a user fail with one of Discord's codes.
func (d *Discord) CloseDMs(userID string, code int) { d.change(func() { d.closed[userID] = code }) }

// SetInvited puts the bot in the guild, or takes it out.
func (d *Discord) SetInvited(invited bool) { d.change(func() { d.invited = invited }) }

// SetPublic lets every member see the log channel, or only the bot.
func (d *Discord) SetPublic(public bool) { d.change(func() { d.public = public }) }

// Deny takes permissions from everyone in the log channel, and gives back any others.
func (d *Discord) Deny(permissions int64) { d.change(func() { d.denied = permissions }) }

// SetEndpoint sets the interactions URL, without the check that the REST call makes.
func (d *Discord) SetEndpoint(url string) { d.change(func() { d.endpoint = url }) }

// Endpoint returns the interactions URL.
func (d *Discord) Endpoint() (url string) {
	d.change(func() { url = d.endpoint })
	return url
}

// Fault is a failure of one REST call.
type Fault struct {
	Status     int
	Code       int
	RetryAfter time.Duration // with status 429
	Global     bool          // the same
	Ban        bool          // with status 429: the address is banned, and only a header says for how long
	Done       bool          // the call takes effect, and only its answer is lost
}

// Fail has the next calls fail, one for each fault. A zero Fault lets one
// through. It replaces the faults that were still waiting.
func (d *Discord) Fail(faults ...Fault) { d.change(func() { d.faults = faults }) }

// Break makes every path that holds the given text fail, or with "", none.
func (d *Discord) Break(path string) { d.change(func() { d.broken = path }) }

// Calls returns the method and path of each of the bot's REST calls since it was last called.
func (d *Discord) Calls() (calls []string) {
	d.change(func() { calls, d.calls = d.calls, nil })
	return calls
}

// Commands returns the guild's registered commands.
func (d *Discord) Commands() (commands []Command) {
	d.change(func() { commands = d.commands })
	return commands
}

// Posts returns the log channel's messages as they are now, oldest first.
func (d *Discord) Posts() []Message {
	return d.find(func(m *Message) bool { return m.Channel == Channel })
}

// PlayersPosts is Posts for PlayersChannel.
func (d *Discord) PlayersPosts() []Message {
	return d.find(func(m *Message) bool { return m.Channel == PlayersChannel })
}

// DMs returns the direct messages to a user, oldest first.
func (d *Discord) DMs(userID string) []Message {
	return d.find(func(m *Message) bool { return d.dms[m.Channel] == userID })
}

// DeletePosts empties both channels, as a moderator might.
func (d *Discord) DeletePosts() {
	d.change(func() {
		d.messages = slices.DeleteFunc(d.messages, func(m *Message) bool { return d.dms[m.Channel] == "" })
	})
}

func (d *Discord) find(match func(*Message) bool) (found []Message) {
	d.change(func() {
		for _, m := range d.messages {
			if match(m) {
				found = append(found, *m)
			}
		}
	})
	return found
}
