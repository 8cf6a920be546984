package notify_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/functions/notify"
	"github.com/opence-serverless/master/shared/audit"
	"github.com/opence-serverless/master/shared/audit/outbox"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/store/storetest"
)

const olga, omar = "111111111111111111", "222222222222222222"

type office struct {
	*mastertest.Master
	discord *discordtest.Discord
}

func newOffice(t *testing.T, settings ...string) office {
	d := discordtest.New(t)
	m := mastertest.New(t, slices.Concat(d.Settings(), settings)...)
	d.Now = m.Now
	return office{m, d}
}

// try runs the job once, in a new process.
func (o office) try() error { return o.Serve(routes.Notify, notify.New).Job(o.T.Context()) }

func (o office) run(after time.Duration) {
	o.T.Helper()
	o.Clock.Advance(after)
	o.Check(o.try())
}

func (o office) apply(user string) protocol.ApplicationID {
	return o.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: user, DiscordName: "someone"}).ID
}

func (o office) approve(id protocol.ApplicationID) protocol.PublisherID {
	o.T.Helper()
	verdict, err := o.Registry.Approve(o.T.Context(), mastertest.Admin, id, 0)
	o.Check(err)
	return verdict.Application.Publisher
}

func (o office) waiting(want int) []store.Record[outbox.Notice] {
	o.T.Helper()
	notices, err := outbox.Waiting(o.T.Context(), o.Memory, 0)
	if o.Check(err); len(notices) != want {
		o.T.Fatalf("%d notices wait, want %d\n%s", len(notices), want, o.Logged)
	}
	return notices
}

// are fails the test unless there is one message for each phrase, in order.
func (o office) are(messages []discordtest.Message, phrases ...string) {
	o.T.Helper()
	if !slices.EqualFunc(messages, phrases, func(m discordtest.Message, phrase string) bool { return strings.Contains(m.Text(), phrase) }) {
		o.T.Fatalf("want %q, got %+v\n%s", phrases, messages, o.Logged)
	}
}

func (o office) calls(want int) {
	o.T.Helper()
	if calls := o.discord.Calls(); len(calls) != want {
		o.T.Fatalf("the calls are %v, want %d", calls, want)
	}
}

func TestADecisionThroughAnyDoorFinishesThePostAndTellsTheApplicant(t *testing.T) {
	o := newOffice(t)
	approved, denied := o.apply(olga), o.apply(omar)
	o.run(0)
	o.are(o.discord.Posts(), "waits for a decision", "waits for a decision")
	o.approve(approved)
	_, err := o.Registry.Deny(t.Context(), audit.Actor{Door: audit.AdminPages, Name: "paula"}, denied, "No")
	o.Check(err)
	o.run(0)
	o.are(o.discord.Posts(), "**Approved** by `admin (command line)`", "**Denied** by `paula (admin pages)`: `No`")
	o.are(o.discord.DMs(olga), "**approved**")
	o.are(o.discord.DMs(omar), "**denied**")
	if len(o.discord.Posts()[0].Buttons()) > 0 {
		t.Error("a decided application has buttons")
	}
	o.waiting(0)
}

// story queues a post, its edit and two direct messages, and returns the check of their delivery.
func (o office) story() (delivered func()) {
	_, err := o.Registry.Suspend(o.T.Context(), mastertest.Admin, o.approve(o.apply(olga)), "")
	o.Check(err)
	return func() {
		o.T.Helper()
		o.are(o.discord.Posts(), "**Approved**")
		o.are(o.discord.DMs(olga), "**approved**", "**suspended**")
		o.waiting(0)
	}
}

func TestWhicheverCallFailsEachNoticeArrivesOnceAndInOrder(t *testing.T) {
	const calls = 6
	for _, fault := range []discordtest.Fault{{Status: 503}, {Status: 502, Done: true}, {Status: 500, Done: true}, {Status: 429, RetryAfter: 30 * time.Second}} {
		for at := range calls {
			o := newOffice(t)
			delivered := o.story()
			o.discord.Fail(append(make([]discordtest.Fault, at), fault)...)
			o.run(0)
			o.calls(at + 1) // nothing overtakes it
			o.run(time.Minute)
			delivered()
		}
	}
}

func TestACrashAtAnyCallToTheStoreLosesAndRepeatsNothing(t *testing.T) {
	for _, applied := range []bool{false, true} {
		for at, crashed := 0, true; crashed; at++ {
			o := newOffice(t)
			delivered, seen := o.story(), 0
			o.Spy.Intercept(func(_ context.Context, _ storetest.Call, proceed func() error) error {
				if seen++; seen <= at {
					return proceed()
				}
				if applied && seen == at+1 {
					o.Check(proceed())
				}
				return storetest.ErrInjected
			})
			if crashed = o.try() != nil; !crashed && at < 10 {
				t.Fatalf("a failure of call %d went unreported", at)
			}
			o.Spy.Intercept(nil)
			o.run(time.Minute)
			delivered()
		}
	}
}

func TestRunsThatOverlapSendNothingTwice(t *testing.T) {
	for _, during := range []store.Kind{store.Delivery, store.Post} {
		o := newOffice(t)
		delivered := o.story()
		o.Spy.Before(func(c storetest.Call) bool { return c.Touches(during) }, func() { o.run(0) })
		o.run(0)
		o.calls(6)
		delivered()
	}
}

func TestAShortRateLimitIsSatOutAndALongOneIsKept(t *testing.T) {
	o := newOffice(t)
	o.apply(olga)
	o.discord.Fail(discordtest.Fault{Status: 429, RetryAfter: time.Millisecond})
	o.run(0)
	o.calls(2)

	o.apply(omar)
	o.discord.Fail(discordtest.Fault{Status: 429, RetryAfter: 10 * time.Minute})
	o.run(0)
	o.run(10 * time.Minute)
	o.calls(1)
	o.run(time.Second)
	o.are(o.discord.Posts(), olga, omar)
}

func TestOneUsersTroubleHoldsNobodyElseButAGlobalLimitHoldsEveryone(t *testing.T) {
	for _, global := range []bool{false, true} {
		o := newOffice(t, "DISCORD_CHANNEL=")
		o.approve(o.apply(olga))
		o.approve(o.apply(omar))
		o.discord.Fail(discordtest.Fault{Status: 429, RetryAfter: time.Minute, Global: global})
		o.run(0)
		o.run(30 * time.Second)
		if told := len(o.discord.DMs(omar)) == 1; told == global {
			t.Errorf("with a global limit %t, the second user was told: %t", global, told)
		}
		o.run(time.Minute)
		o.waiting(0)
	}
}

func TestALongOutageBacksOffRaisesTheAlarmAndLosesNothing(t *testing.T) {
	o := newOffice(t)
	delivered := o.story()
	o.discord.Fail(slices.Repeat([]discordtest.Fault{{Status: 503}}, 100)...)
	for range 14 * 6 {
		o.run(10 * time.Second)
	}
	alarmed := func() bool {
		return strings.Contains(o.Logged.String(), `level=ERROR msg="`+routes.StuckNotices.Message)
	}
	if calls := len(o.discord.Calls()); calls > 10 || alarmed() {
		t.Errorf("after 14 minutes: %d calls, alarm %t", calls, alarmed())
	}
	o.run(24 * time.Hour)
	if stall := o.waiting(4)[0].Value.Stall; !alarmed() || !strings.Contains(stall.Trouble, "503") {
		t.Errorf("after a day: alarm %t, and the stall is %+v", alarmed(), stall)
	}
	o.discord.Fail()
	o.run(5 * time.Minute)
	delivered()
}

func TestALogChannelThatRefusesTheBotKeepsItsPostsButNoDirectMessage(t *testing.T) {
	o := newOffice(t)
	delivered := o.story()
	o.discord.Deny(discordgo.PermissionSendMessages)
	o.run(0)
	o.are(o.discord.DMs(olga), "**approved**", "**suspended**")
	if trouble := o.waiting(2)[0].Value.Stall.Trouble; !strings.Contains(trouble, "Missing Permissions") || !strings.Contains(trouble, "discord setup") {
		t.Errorf("the trouble is %q", trouble)
	}
	o.discord.Deny(0)
	o.run(time.Minute)
	delivered()
}

func TestNoticesWaitForAGoodToken(t *testing.T) {
	o := newOffice(t, "DISCORD_TOKEN=")
	delivered := o.story()
	o.run(0)
	o.calls(0)
	o.Check(o.Vault.Put(t.Context(), config.DiscordToken, "revoked-token"))
	o.run(0)
	o.run(0)
	o.calls(1)
	o.Check(o.Vault.Put(t.Context(), config.DiscordToken, o.discord.Token))
	o.run(time.Minute)
	if delivered(); strings.Contains(o.Logged.String(), "revoked-token") {
		t.Error("the token is in the log")
	}
}

func TestNoticesThatWaitForATokenRaiseTheAlarmButNotEachSecond(t *testing.T) {
	o := newOffice(t, "DISCORD_TOKEN=")
	o.story()
	job := o.Serve(routes.Notify, notify.New).Job
	alarms := func(seconds int) int {
		for range seconds {
			o.Check(job(t.Context()))
			o.Clock.Advance(time.Second)
		}
		return strings.Count(o.Logged.String(), `level=ERROR msg="`+routes.StuckNotices.Message)
	}
	if early, late := alarms(15*60), alarms(6*60); early != 0 || late != 2 {
		t.Errorf("%d alarms in 15 minutes, and %d in 21:\n%s", early, late, o.Logged)
	}
}

func TestOpeningDirectMessagesTooFastIsALimitAndNotTheOperatorsFault(t *testing.T) {
	o := newOffice(t, "DISCORD_CHANNEL=")
	o.approve(o.apply(olga))
	o.discord.Fail(discordtest.Fault{Status: 400, Code: discordgo.ErrCodeOpeningDirectMessagesTooFast})
	o.run(0)
	if stall := o.waiting(1)[0].Value.Stall; stall.Tries != 1 || stall.Refused {
		t.Errorf("the stall is %+v", stall)
	}
	o.run(time.Minute)
	o.are(o.discord.DMs(olga), "**approved**")
}

func TestClosedDMsAndDeletedPostsAreFinalAndHarmless(t *testing.T) {
	for _, code := range []int{50007, 50278} {
		o := newOffice(t)
		id := o.apply(olga)
		o.run(0)
		o.discord.DeletePosts()
		o.discord.CloseDMs(olga, code)
		o.approve(id)
		o.approve(o.apply(omar))
		o.run(0)
		o.waiting(0)
		if o.are(o.discord.DMs(omar), "**approved**"); o.Logged.String() != "" {
			t.Errorf("logged %s", o.Logged)
		}
	}
}

func TestAPostInAChannelThatTheMasterHasLeftHoldsNothingUp(t *testing.T) {
	o := newOffice(t)
	id := o.apply(olga)
	o.run(0)
	o.approve(id)
	o.discord.Deny(discordgo.PermissionViewChannel)
	office{o.Twin(append(o.discord.Settings(), "DISCORD_CHANNEL=42")...), o.discord}.run(0)
	o.waiting(0)
}

func TestNothingPilesUpWithoutABotAChannelOrAContact(t *testing.T) {
	o := newOffice(t, "DISCORD_GUILD=")
	o.story()
	o.waiting(0)

	o = newOffice(t, "DISCORD_CHANNEL=")
	_, err := o.Registry.Revoke(t.Context(), mastertest.Admin, o.Approved(0).ID, "")
	o.Check(err)
	o.waiting(3)
	o.run(0)
	o.waiting(0)
	o.calls(0)
}

func TestAnIdleRunIsOneRead(t *testing.T) {
	o := newOffice(t)
	o.run(0)
	if calls := o.Spy.Drain(); len(calls) != 1 || calls[0].Method != storetest.Range {
		t.Errorf("the calls are %+v", calls)
	}
}

func TestAlertsGoOnlyToAnOwnerWhoStillWantsThem(t *testing.T) {
	o := newOffice(t)
	id := o.approve(o.apply(olga))
	alert := func(wanted bool) {
		o.Check(o.Store.Commit(t.Context(),
			outbox.Queue(o.Now(), outbox.Notice{Event: outbox.Unreachable, Publisher: id, Server: "0123456789abcdef", Reason: "open *UDP* port 2302"}),
			outbox.Queue(o.Now(), outbox.Notice{Event: outbox.Reachable, Publisher: id, Server: "0123456789abcdef"})))
		o.Check(o.Registry.SetAlerts(t.Context(), olga, wanted))
		o.run(0)
		o.waiting(0)
	}
	alert(true)
	alert(false)
	o.are(o.discord.DMs(olga), "**approved**", `**unreachable**: open \*UDP\* port 2302`, "**reachable again**")
}

func TestAnUnreadableNoticeIsReportedAndHoldsNothingUp(t *testing.T) {
	o := newOffice(t)
	o.Check(o.Store.Commit(t.Context(), store.Item{Key: store.Outbox.Key("0")}.Replace([]byte("?"), 0)))
	o.apply(olga)
	if o.try() == nil {
		t.Error("the run reported nothing")
	}
	o.are(o.discord.Posts(), olga)
}
