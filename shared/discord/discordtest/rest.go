package discordtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/bwmarrin/discordgo"
)

// nonceLife is how long a nonce stops a second post. Discord says "a few minutes".
const nonceLife = 2 * time.Minute

const (
	mayView = discordgo.PermissionViewChannel
	mayPost = mayView | discordgo.PermissionSendMessages | discordgo.PermissionEmbedLinks
)

func (d *Discord) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /oauth2/authorize", d.locked(d.askConsent))
	mux.Handle("POST "+apiPath+"/oauth2/token", d.locked(d.exchangeCode))
	mux.Handle("GET "+apiPath+"/users/@me", d.locked(d.tokenOwner))
	mux.Handle(apiPath+"/", http.StripPrefix(apiPath, d.botAPI()))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var broken string
		d.change(func() { broken = d.broken })
		if broken != "" && strings.Contains(r.URL.Path, broken) {
			// As a careless proxy might, it repeats what it was sent.
			http.Error(w, r.Header.Get("Authorization"), http.StatusBadGateway)
			return
		}
		if strings.HasPrefix(r.URL.Path, apiPath) && !strings.HasPrefix(r.UserAgent(), "DiscordBot (") {
			http.Error(w, "blocked by the proxy, for its User-Agent", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (d *Discord) locked(handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { d.change(func() { handler(w, r) }) }
}

// botAPI serves the calls that need the bot's token.
func (d *Discord) botAPI() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /applications/@me", d.application)
	mux.HandleFunc("PATCH /applications/@me", d.editApplication)
	mux.Handle("PUT /applications/"+ApplicationID+"/guilds/{guild}/commands", d.locked(d.overwriteCommands))
	mux.Handle("GET /guilds/{guild}", d.locked(d.guild))
	mux.Handle("GET /guilds/{guild}/members/{user}", d.locked(d.member))
	mux.Handle("GET /channels/{channel}", d.locked(d.channel))
	mux.Handle("POST /users/@me/channels", d.locked(d.openDM))
	mux.Handle("POST /channels/{channel}/messages", d.locked(d.post))
	mux.Handle("PATCH /channels/{channel}/messages/{message}", d.locked(d.edit))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var fault Fault
		d.change(func() {
			d.calls = append(d.calls, r.Method+" "+r.URL.Path)
			if len(d.faults) > 0 {
				fault, d.faults = d.faults[0], d.faults[1:]
			}
		})
		switch {
		case r.Header.Get("Authorization") != "Bot "+d.Token:
			refuse(w, http.StatusUnauthorized, 0, "401: Unauthorized")
		case fault.Status == 0:
			mux.ServeHTTP(w, r)
		case fault.Ban:
			w.Header().Set("Retry-After", fmt.Sprint(fault.RetryAfter.Seconds()))
			refuse(w, fault.Status, 0, "You are being blocked from accessing our API temporarily")
		default:
			if fault.Done {
				mux.ServeHTTP(httptest.NewRecorder(), r)
			}
			body := refusal{fault.Code, http.StatusText(fault.Status), fault.RetryAfter.Seconds(), fault.Global}
			answer(w, fault.Status, body)
		}
	})
}

type refusal struct {
	Code       int     `json:"code"`
	Message    string  `json:"message"`
	RetryAfter float64 `json:"retry_after,omitempty"`
	Global     bool    `json:"global,omitempty"`
}

func refuse(w http.ResponseWriter, status, code int, message string) {
	answer(w, status, refusal{Code: code, Message: message})
}

func answer[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller may have gone
}

// invalid refuses a body that breaks a limit, and reports whether it did.
func (d *Discord) invalid(w http.ResponseWriter, r *http.Request, faults ...error) bool {
	err := errors.Join(faults...)
	if err != nil {
		d.t.Errorf("Discord would refuse %s %s: %v", r.Method, r.URL.Path, err)
		refuse(w, http.StatusBadRequest, discordgo.ErrCodeInvalidFormBody, "Invalid Form Body")
	}
	return err != nil
}

type application struct {
	ID        string  `json:"id"`
	Name      string  `json:"name"`
	VerifyKey string  `json:"verify_key"`
	Endpoint  string  `json:"interactions_endpoint_url,omitempty"`
	Bot       Account `json:"bot"`
}

type member struct {
	User  Account  `json:"user"`
	Roles []string `json:"roles"`
}

func (d *Discord) application(w http.ResponseWriter, _ *http.Request) {
	bot := Account{ApplicationID, "testbot"}
	answer(w, http.StatusOK, application{ApplicationID, "Test Bot", d.PublicKey(), d.Endpoint(), bot})
}

// editApplication takes an interactions URL only if it answers a ping, and refuses a forged one.
func (d *Discord) editApplication(w http.ResponseWriter, r *http.Request) {
	var edit application
	if d.invalid(w, r, json.NewDecoder(r.Body).Decode(&edit)) {
		return
	}
	ping := []byte(`{"id":"1","application_id":"` + ApplicationID + `","type":1,"version":1}`)
	signed, err := d.deliver(edit.Endpoint, ping, ping)
	forged, forgedErr := d.deliver(edit.Endpoint, ping, nil)
	if err != nil || forgedErr != nil || signed.Type != discordgo.InteractionResponsePong ||
		forged.Status != http.StatusUnauthorized {
		refuse(w, http.StatusBadRequest, discordgo.ErrCodeInvalidFormBody, "Invalid Form Body")
		return
	}
	d.SetEndpoint(edit.Endpoint)
	d.application(w, r)
}

func (d *Discord) overwriteCommands(w http.ResponseWriter, r *http.Request) {
	var commands []Command
	if !d.invited || r.PathValue("guild") != Guild {
		refuse(w, http.StatusForbidden, discordgo.ErrCodeMissingAccess, "Missing Access")
	} else if err := json.NewDecoder(r.Body).Decode(&commands); !d.invalid(w, r, err, checkCommands(commands, 100)) {
		d.commands = commands
		answer(w, http.StatusOK, commands)
	}
}

func (d *Discord) inGuild(w http.ResponseWriter, r *http.Request) bool {
	in := d.invited && r.PathValue("guild") == Guild
	if !in {
		refuse(w, http.StatusNotFound, discordgo.ErrCodeUnknownGuild, "Unknown Guild")
	}
	return in
}

func (d *Discord) guild(w http.ResponseWriter, r *http.Request) {
	if d.inGuild(w, r) {
		answer(w, http.StatusOK, discordgo.Guild{ID: Guild, Name: "Test Guild", OwnerID: "1", Roles: []*discordgo.Role{
			{ID: Guild, Name: "@everyone", Permissions: mayPost},
			{ID: ApproverRole, Name: "Approvers"},
			{ID: AdminRole, Name: "Admins"},
		}})
	}
}

func (d *Discord) member(w http.ResponseWriter, r *http.Request) {
	if !d.inGuild(w, r) {
		return
	}
	if roles, in := d.members[r.PathValue("user")]; in {
		answer(w, http.StatusOK, member{Account{ID: r.PathValue("user")}, roles})
	} else {
		refuse(w, http.StatusNotFound, discordgo.ErrCodeUnknownMember, "Unknown Member")
	}
}

// may reports whether the bot has permissions in the request's channel, and refuses if not.
func (d *Discord) may(w http.ResponseWriter, r *http.Request, permissions int64) bool {
	switch user, direct := d.dms[r.PathValue("channel")]; {
	case direct && d.closed[user] != 0:
		refuse(w, http.StatusForbidden, d.closed[user], "Cannot send messages to this user")
	case direct, d.invited && r.PathValue("channel") == PlayersChannel:
		return true
	case r.PathValue("channel") != Channel:
		refuse(w, http.StatusNotFound, discordgo.ErrCodeUnknownChannel, "Unknown Channel")
	case !d.invited || d.denied&mayView != 0:
		refuse(w, http.StatusForbidden, discordgo.ErrCodeMissingAccess, "Missing Access")
	case d.denied&permissions != 0:
		refuse(w, http.StatusForbidden, discordgo.ErrCodeMissingPermissions, "Missing Permissions")
	default:
		return true
	}
	return false
}

func (d *Discord) channel(w http.ResponseWriter, r *http.Request) {
	if !d.may(w, r, mayView) {
		return
	}
	if r.PathValue("channel") == PlayersChannel {
		answer(w, http.StatusOK, discordgo.Channel{ID: PlayersChannel, GuildID: Guild, Name: "playing"})
		return
	}
	everyone := &discordgo.PermissionOverwrite{ID: Guild, Type: discordgo.PermissionOverwriteTypeRole, Deny: d.denied}
	if !d.public {
		everyone.Deny |= mayView
	}
	bot := &discordgo.PermissionOverwrite{ID: ApplicationID, Type: discordgo.PermissionOverwriteTypeMember, Allow: mayView}
	answer(w, http.StatusOK, discordgo.Channel{
		ID: Channel, GuildID: Guild, Name: "applications",
		PermissionOverwrites: []*discordgo.PermissionOverwrite{everyone, bot},
	})
}

func (d *Discord) openDM(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Recipient string `json:"recipient_id"`
	}
	if err := json.NewDecoder(r.Body).Decode(&body); !d.invalid(w, r, err, length("recipient_id", body.Recipient, 1, 20)) {
		id := "7" + body.Recipient
		d.dms[id] = body.Recipient
		answer(w, http.StatusOK, discordgo.Channel{ID: id, Type: discordgo.ChannelTypeDM})
	}
}

func (d *Discord) post(w http.ResponseWriter, r *http.Request) {
	m := new(Message)
	if !d.may(w, r, mayPost) || d.invalid(w, r, json.NewDecoder(r.Body).Decode(m), m.check()) {
		return
	}
	if i := slices.IndexFunc(d.messages, func(old *Message) bool {
		return m.EnforceNonce && old.Nonce == m.Nonce && d.Now().Sub(old.posted) < nonceLife
	}); i >= 0 {
		m = d.messages[i]
	} else {
		m.ID, m.Channel, m.posted = d.newID(), r.PathValue("channel"), d.Now()
		d.messages = append(d.messages, m)
	}
	answer(w, http.StatusOK, m)
}

func (d *Discord) edit(w http.ResponseWriter, r *http.Request) {
	edit := new(Message)
	if !d.may(w, r, mayView) || d.invalid(w, r, json.NewDecoder(r.Body).Decode(edit), edit.check()) {
		return
	}
	if m := d.rewrite(r.PathValue("message"), edit); m != nil {
		answer(w, http.StatusOK, m)
	} else {
		refuse(w, http.StatusNotFound, discordgo.ErrCodeUnknownMessage, "Unknown Message")
	}
}

// rewrite edits a message, if there is one with that id. A list that the edit leaves out stays.
func (d *Discord) rewrite(id string, edit *Message) *Message {
	i := slices.IndexFunc(d.messages, func(m *Message) bool { return m.ID == id })
	if i < 0 {
		return nil
	}
	m := d.messages[i]
	m.Content = edit.Content
	if edit.Embeds != nil {
		m.Embeds = edit.Embeds
	}
	if edit.Components != nil {
		m.Components = edit.Components
	}
	return m
}
