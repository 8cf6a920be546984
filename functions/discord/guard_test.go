package discord_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/functions/discord"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/store/storetest"
)

const ping = `{"id":"1","type":1}`

func TestAPingIsAnsweredWithAPong(t *testing.T) {
	if a := newGuild(t).discord.Send([]byte(ping)); string(bytes.TrimSpace(a.Raw)) != `{"type":1}` {
		t.Errorf("got %d %s", a.Status, a.Raw)
	}
}

func TestOnlyAFreshSignedBodyWithinTheLimitTouchesTheStore(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	press := fmt.Appendf(nil, `{"id":"2","type":3,"guild_id":%q,`+
		`"member":{"user":{"id":"3","username":"anna"},"roles":[%q]},"message":{},"data":{"custom_id":%q}}`,
		discordtest.Guild, discordtest.ApproverRole, post.Buttons()[0].CustomID)
	huge := append(bytes.Repeat([]byte(" "), 64<<10), press...)
	signedAt := func(offset time.Duration) func(*http.Request, []byte) {
		return func(r *http.Request, body []byte) {
			g.discord.Now = func() time.Time { return g.Now().Add(offset) }
			g.discord.Sign(r, body)
			g.discord.Now = g.Now
		}
	}
	stranger := discordtest.New(t)
	stranger.Now = g.Now
	for _, c := range []struct {
		name string
		body []byte
		sign func(*http.Request, []byte)
		want int
	}{
		{"unsigned", press, func(*http.Request, []byte) {}, 401},
		{"another application's", press, stranger.Sign, 401},
		{"altered", press, func(r *http.Request, _ []byte) { g.discord.Sign(r, []byte(ping)) }, 401},
		{"redated", press, func(r *http.Request, body []byte) {
			signedAt(-time.Hour)(r, body)
			r.Header.Set("X-Signature-Timestamp", fmt.Sprint(g.Now().Unix()))
		}, 401},
		{"stale", press, signedAt(-301 * time.Second), 401},
		{"from the future", press, signedAt(301 * time.Second), 401},
		{"oversized", huge, g.discord.Sign, 413},
		{"not an interaction", []byte("[]"), g.discord.Sign, 400},
		{"over plain HTTP", press, func(r *http.Request, body []byte) {
			g.discord.Sign(r, body)
			r.URL.Scheme = "http"
		}, 403},
		{"just fresh enough", press, signedAt(-300 * time.Second), 200},
	} {
		request, err := http.NewRequest(http.MethodPost, g.discord.Endpoint(), bytes.NewReader(c.body))
		g.Check(err)
		c.sign(request, c.body)
		g.Spy.Drain()
		response, err := g.discord.HTTP.Do(request)
		g.Check(err)
		response.Body.Close()
		if calls := g.Spy.Drain(); response.StatusCode != c.want || (len(calls) > 0) != (c.want == 200) {
			t.Errorf("%s: got %d after %d calls to the store, want %d", c.name, response.StatusCode, len(calls), c.want)
		}
	}
	if a := g.applications()[0]; a.Status != protocol.Approved {
		t.Errorf("the one good press left the application %s", a.Status)
	}
}

func TestWithoutABotOrItsKeyTheEndpointSaysWhatIsMissing(t *testing.T) {
	g := newGuild(t)
	for setting, want := range map[string]string{
		"DISCORD_GUILD=":         "MASTER_DISCORD_GUILD",
		"DISCORD_PUBLIC_KEY=":    "discord setup",
		"DISCORD_PUBLIC_KEY=abc": "discord setup",
	} {
		g.restart(setting)
		a := g.discord.Send([]byte(ping))
		if a.Status != http.StatusServiceUnavailable || !bytes.Contains(a.Raw, []byte(want)) {
			t.Errorf("with %s: got %d %s", setting, a.Status, a.Raw)
		}
	}
}

func TestAnotherGuildAndADirectMessageAreRefused(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	for _, elsewhere := range []string{"123456", ""} {
		g.approver.Guild = elsewhere
		g.refused("own Discord server", func() discordtest.Answer { return g.approver.Press(post, "Approve") })
		g.refused("own Discord server", func() discordtest.Answer { return runApply(g.approver, 1) })
	}
}

func TestOnlyAnApproversRoleDecidesAndWithNoneSetNobodyDoes(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	denial := g.approver.Press(post, "Deny")
	wantRefused := func(u *discordtest.User) {
		t.Helper()
		g.refused("approver's role", func() discordtest.Answer { return u.Press(post, "Approve") })
		g.refused("approver's role", func() discordtest.Answer { return u.Press(post, "Deny") })
		g.refused("approver's role", func() discordtest.Answer {
			return u.Submit(denial, map[string]string{"reason": "no"})
		})
		g.refused("approver's role", func() discordtest.Answer { return u.Run("review") })
		if choices := u.Complete("review", discordtest.Text("application", "")); len(choices) > 0 {
			t.Errorf("%s is shown %v", u.Name, choices)
		}
	}
	wantRefused(g.operator)
	wantRefused(g.admin)
	g.restart("DISCORD_APPROVER_ROLES=")
	wantRefused(g.approver)
	g.restart()
	g.discord.SetMember(g.approver.ID) // with the form still open
	wantRefused(g.approver)
}

func TestEveryAdminCommandRefusesOtherRoles(t *testing.T) {
	g := newGuild(t)
	key, id := g.approved(g.operator)
	_, err := g.publish(key, "main")
	g.Check(err)
	walked := 0
	for _, c := range discord.Commands(&g.Settings.Discord) {
		subcommands := map[string][]*discordgo.ApplicationCommandOption{"admin": {{}}, "mod": c.Options}[c.Name]
		for _, sub := range subcommands {
			name := strings.TrimSpace(c.Name + " " + sub.Name)
			g.refused("admin's role", func() discordtest.Answer {
				return g.approver.Run(name, discordtest.Text("publisher", string(id)))
			})
			for _, o := range sub.Options {
				if choices := g.approver.Complete(name, discordtest.Text(o.Name, "")); len(choices) > 0 {
					t.Errorf("/%s suggests %v", name, choices)
				}
			}
			walked++
		}
	}
	if walked != 14 {
		t.Errorf("walked %d commands", walked)
	}
	question := g.admin.Run("mod revoke", discordtest.Text("target", string(id)))
	g.discord.SetMember(g.admin.ID)
	g.refused("admin's role", func() discordtest.Answer { return g.admin.Press(question.Message, "Revoke") })
}

func TestAnotherUsersOrAnExpiredNonceIsRefused(t *testing.T) {
	g, key := newGuild(t, "REQUIRE_PROOF=false"), protocol.GenerateKey()
	steps := runApply(g.operator, 1)
	f := g.open(g.operator, steps)
	wantRefused := func(u *discordtest.User) {
		t.Helper()
		g.refused("run /apply again", func() discordtest.Answer { return u.Press(steps.Message, "Open the form") })
		g.refused("run /apply again", func() discordtest.Answer { return u.Submit(f.Answer, f.filled(key)) })
		g.refused("run /apply again", func() discordtest.Answer { return u.Submit(f.Answer, f.filled(key, "proof", "")) })
	}
	wantRefused(g.admin)
	own := g.form(g.admin)
	g.refused("not this key's signature", func() discordtest.Answer { return g.admin.Submit(own.Answer, f.filled(key)) })
	g.Clock.Advance(applications.ChallengeLife + time.Second)
	wantRefused(g.operator)
}

func TestATamperedCustomIDIsRefused(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	g.Clock.Advance(time.Second)
	g.apply(g.admin)
	approve, a := post.Buttons()[0].CustomID, g.applications()
	for _, id := range []string{
		strings.Replace(approve, ":4:", ":1000:", 1), strings.Replace(approve, string(a[0].ID), string(a[1].ID), 1),
		strings.Replace(approve, "approve", "deny", 1), approve[:strings.LastIndex(approve, ":")],
		approve + "A", "approve", ":",
	} {
		g.refused("did not make that button", func() discordtest.Answer { return g.approver.PressID(post, id) })
	}
	f := g.form(g.approver)
	for _, id := range []string{strings.Replace(f.CustomID, ":eu:2:", ":eu:64:", 1), approve} {
		f.CustomID = id
		g.refused("did not make that button", func() discordtest.Answer {
			return g.approver.Submit(f.Answer, f.filled(protocol.GenerateKey()))
		})
	}
}

func TestAReplayedInteractionIsRefusedByAnyProcess(t *testing.T) {
	g := newGuild(t)
	_, id := g.approved(g.operator)
	publisher := discordtest.Text("publisher", string(id))
	replays := []discordtest.Answer{g.admin.Run("mod suspend", publisher), g.admin.Run("admin"), g.operator.Run("status")}
	g.wantText(g.admin.Run("mod resume", publisher).Message, "resumed")
	g.restart()
	g.Clock.Advance(10 * time.Minute) // the longest that one signature can be fresh
	for _, first := range replays {
		g.wantUnchanged(func() {
			a := g.discord.Send(first.Sent)
			if a.Status != http.StatusUnauthorized || !bytes.Contains(a.Raw, []byte(`"replay"`)) {
				t.Errorf("got %d %s", a.Status, a.Raw)
			}
		})
	}
}

func TestAStoreFailureIsToldPrivatelyAndLogged(t *testing.T) {
	g := newGuild(t)
	_, post := g.apply(g.operator)
	g.Spy.Intercept(func(context.Context, storetest.Call, func() error) error { return storetest.ErrInjected })
	answer := g.refused("The master failed", func() discordtest.Answer { return g.approver.Press(post, "Approve") })
	g.wantNoText(answer.Message, "injected")
	if !strings.Contains(g.Logged.String(), "injected") {
		t.Error("the cause is not in the log")
	}
}

func TestAnInteractionIsAnsweredInTimeWhicheverStorageCallHangs(t *testing.T) {
	g := newGuild(t)
	synctest.Test(t, func(t *testing.T) {
		for hung, hangs := int64(1), true; hangs; hung++ {
			var calls atomic.Int64
			g.Spy.Intercept(func(_ context.Context, _ storetest.Call, proceed func() error) error {
				if calls.Add(1) == hung {
					time.Sleep(5 * time.Second) // as a locked database does, it ignores the deadline
					return errors.New("the connection is dead")
				}
				return proceed()
			})
			start := time.Now()
			answer := g.operator.Run("status")
			hangs = calls.Load() >= hung
			if took := time.Since(start); took > 2500*time.Millisecond || hangs != strings.Contains(answer.Text(), "too slow") {
				t.Errorf("with call %d hung, it answered after %s: %s", hung, took, answer.Raw)
			}
			time.Sleep(5 * time.Second)
		}
	})
}
