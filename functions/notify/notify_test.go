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

type fixture struct {
	*mastertest.Master
	discord *discordtest.Discord
}

func newFixture(t *testing.T, settings ...string) fixture {
	d := discordtest.New(t)
	m := mastertest.New(t, slices.Concat(d.Settings(), settings)...)
	d.Now = m.Now
	return fixture{m, d}
}

// try runs the job once, in a new process.
func (f fixture) try() error { return f.Serve(routes.Notify, notify.New).Job(f.T.Context()) }

func (f fixture) run(after time.Duration) {
	f.T.Helper()
	f.Clock.Advance(after)
	f.Check(f.try())
}

func (f fixture) apply(user string) protocol.ApplicationID {
	return f.Apply(protocol.GenerateKey(), registry.Contact{DiscordID: user, DiscordName: "someone"}).ID
}

func (f fixture) approve(id protocol.ApplicationID) protocol.PublisherID {
	f.T.Helper()
	decision, err := f.Applications.Approve(f.T.Context(), mastertest.Admin, id, 0)
	f.Check(err)
	return decision.Application.Publisher
}

func (f fixture) wantQueued(want int) []store.Record[outbox.Notice] {
	f.T.Helper()
	notices, err := outbox.Waiting(f.T.Context(), f.Memory, 0)
	f.Check(err)
	if len(notices) != want {
		f.T.Fatalf("%d notices wait, want %d\n%s", len(notices), want, f.Logged)
	}
	return notices
}

// wantMessages fails the test unless there is one message for each phrase, in order.
func (f fixture) wantMessages(messages []discordtest.Message, phrases ...string) {
	f.T.Helper()
	contains := func(m discordtest.Message, phrase string) bool { return strings.Contains(m.Text(), phrase) }
	if !slices.EqualFunc(messages, phrases, contains) {
		f.T.Fatalf("want %q, got %+v\n%s", phrases, messages, f.Logged)
	}
}

func (f fixture) wantCalls(want int) {
	f.T.Helper()
	if calls := f.discord.Calls(); len(calls) != want {
		f.T.Fatalf("the calls are %v, want %d", calls, want)
	}
}

func TestADecisionFromAnywhereFinishesThePostAndTellsTheApplicant(t *testing.T) {
	f := newFixture(t)
	approved, denied := f.apply(olga), f.apply(omar)
	f.run(0)
	f.wantMessages(f.discord.Posts(), "waits for a decision", "waits for a decision")
	f.approve(approved)
	_, err := f.Applications.Deny(t.Context(), audit.Actor{Via: audit.AdminPages, Name: "paula"}, denied, "No")
	f.Check(err)
	f.run(0)
	f.wantMessages(f.discord.Posts(), "**Approved** by `admin (command line)`", "**Denied** by `paula (admin pages)`: `No`")
	f.wantMessages(f.discord.DMs(olga), "**approved**")
	f.wantMessages(f.discord.DMs(omar), "**denied**")
	if len(f.discord.Posts()[0].Buttons()) > 0 {
		t.Error("a decided application has buttons")
	}
	f.wantQueued(0)
}

// queueFourNotices queues a post, its edit and two direct messages, and returns the check of their delivery.
func (f fixture) queueFourNotices() (wantDelivered func()) {
	_, err := f.Registry.Suspend(f.T.Context(), mastertest.Admin, f.approve(f.apply(olga)), "", 0)
	f.Check(err)
	return func() {
		f.T.Helper()
		f.wantMessages(f.discord.Posts(), "**Approved**")
		f.wantMessages(f.discord.DMs(olga), "**approved**", "**suspended**")
		f.wantQueued(0)
	}
}

func TestWhicheverCallFailsEachNoticeArrivesOnceAndInOrder(t *testing.T) {
	const calls = 6
	for _, fault := range []discordtest.Fault{
		{Status: 503}, {Status: 502, Done: true}, {Status: 500, Done: true}, {Status: 429, RetryAfter: 30 * time.Second},
	} {
		for at := range calls {
			f := newFixture(t)
			wantDelivered := f.queueFourNotices()
			f.discord.Fail(append(make([]discordtest.Fault, at), fault)...)
			f.run(0)
			f.wantCalls(at + 1) // nothing overtakes it
			f.run(time.Minute)
			wantDelivered()
		}
	}
}

func TestACrashAtAnyCallToTheStoreLosesAndRepeatsNothing(t *testing.T) {
	for _, applied := range []bool{false, true} {
		for at, crashed := 0, true; crashed; at++ {
			f := newFixture(t)
			wantDelivered, seen := f.queueFourNotices(), 0
			f.Spy.Intercept(func(_ context.Context, _ storetest.Call, proceed func() error) error {
				seen++
				if seen <= at {
					return proceed()
				}
				if applied && seen == at+1 {
					f.Check(proceed())
				}
				return storetest.ErrInjected
			})
			crashed = f.try() != nil
			if !crashed && at < 10 {
				t.Fatalf("a failure of call %d went unreported", at)
			}
			f.Spy.Intercept(nil)
			f.run(time.Minute)
			wantDelivered()
		}
	}
}

func TestRunsThatOverlapSendNothingTwice(t *testing.T) {
	for _, during := range []store.Kind{store.Delivery, store.Post} {
		f := newFixture(t)
		wantDelivered := f.queueFourNotices()
		f.Spy.Before(func(c storetest.Call) bool { return c.Touches(during) }, func() { f.run(0) })
		f.run(0)
		f.wantCalls(6)
		wantDelivered()
	}
}

func TestAShortRateLimitIsWaitedForAndALongOneIsLeftToALaterRun(t *testing.T) {
	f := newFixture(t)
	f.apply(olga)
	f.discord.Fail(discordtest.Fault{Status: 429, RetryAfter: time.Millisecond})
	f.run(0)
	f.wantCalls(2)

	f.apply(omar)
	f.discord.Fail(discordtest.Fault{Status: 429, RetryAfter: 10 * time.Minute})
	f.run(0)
	f.run(10 * time.Minute)
	f.wantCalls(1)
	f.run(time.Second)
	f.wantMessages(f.discord.Posts(), olga, omar)
}

func TestOneUsersFailureBlocksNobodyElseButAGlobalLimitBlocksEveryone(t *testing.T) {
	for _, global := range []bool{false, true} {
		f := newFixture(t, "DISCORD_CHANNEL=")
		f.approve(f.apply(olga))
		f.approve(f.apply(omar))
		f.discord.Fail(discordtest.Fault{Status: 429, RetryAfter: time.Minute, Global: global})
		f.run(0)
		f.run(30 * time.Second)
		if told := len(f.discord.DMs(omar)) == 1; told == global {
			t.Errorf("with a global limit %t, the second user was told: %t", global, told)
		}
		f.run(time.Minute)
		f.wantQueued(0)
	}
}

func TestALongOutageBacksOffRaisesTheAlarmAndLosesNothing(t *testing.T) {
	f := newFixture(t)
	wantDelivered := f.queueFourNotices()
	f.discord.Fail(slices.Repeat([]discordtest.Fault{{Status: 503}}, 100)...)
	for range 14 * 6 {
		f.run(10 * time.Second)
	}
	alarmed := func() bool {
		return strings.Contains(f.Logged.String(), `level=ERROR msg="`+routes.StuckNotices.Message)
	}
	if calls := len(f.discord.Calls()); calls > 10 || alarmed() {
		t.Errorf("after 14 minutes: %d calls, alarm %t", calls, alarmed())
	}
	f.run(24 * time.Hour)
	if failure := f.wantQueued(4)[0].Value.Failure; !alarmed() || !strings.Contains(failure.Trouble, "503") {
		t.Errorf("after a day: alarm %t, and the failure is %+v", alarmed(), failure)
	}
	f.discord.Fail()
	f.run(5 * time.Minute)
	wantDelivered()
}

func TestALogChannelThatRefusesTheBotKeepsItsPostsButNoDirectMessage(t *testing.T) {
	f := newFixture(t)
	wantDelivered := f.queueFourNotices()
	f.discord.Deny(discordgo.PermissionSendMessages)
	f.run(0)
	f.wantMessages(f.discord.DMs(olga), "**approved**", "**suspended**")
	trouble := f.wantQueued(2)[0].Value.Failure.Trouble
	if !strings.Contains(trouble, "Missing Permissions") || !strings.Contains(trouble, "discord setup") {
		t.Errorf("the trouble is %q", trouble)
	}
	f.discord.Deny(0)
	f.run(time.Minute)
	wantDelivered()
}

func TestNoticesWaitForAGoodToken(t *testing.T) {
	f := newFixture(t, "DISCORD_TOKEN=")
	wantDelivered := f.queueFourNotices()
	f.run(0)
	f.wantCalls(0)
	f.Check(f.Vault.Put(t.Context(), config.DiscordToken, "revoked-token"))
	f.run(0)
	f.run(0)
	f.wantCalls(1)
	f.Check(f.Vault.Put(t.Context(), config.DiscordToken, f.discord.Token))
	f.run(time.Minute)
	wantDelivered()
	if strings.Contains(f.Logged.String(), "revoked-token") {
		t.Error("the token is in the log")
	}
}

func TestNoticesThatWaitForATokenRaiseTheAlarmButNotEachSecond(t *testing.T) {
	f := newFixture(t, "DISCORD_TOKEN=")
	f.queueFourNotices()
	job := f.Serve(routes.Notify, notify.New).Job
	alarms := func(seconds int) int {
		for range seconds {
			f.Check(job(t.Context()))
			f.Clock.Advance(time.Second)
		}
		return strings.Count(f.Logged.String(), `level=ERROR msg="`+routes.StuckNotices.Message)
	}
	if early, late := alarms(15*60), alarms(6*60); early != 0 || late != 2 {
		t.Errorf("%d alarms in 15 minutes, and %d in 21:\n%s", early, late, f.Logged)
	}
}

func TestOpeningDirectMessagesTooFastIsALimitAndNotTheOperatorsFault(t *testing.T) {
	f := newFixture(t, "DISCORD_CHANNEL=")
	f.approve(f.apply(olga))
	f.discord.Fail(discordtest.Fault{Status: 400, Code: discordgo.ErrCodeOpeningDirectMessagesTooFast})
	f.run(0)
	if failure := f.wantQueued(1)[0].Value.Failure; failure.Tries != 1 || failure.Refused {
		t.Errorf("the failure is %+v", failure)
	}
	f.run(time.Minute)
	f.wantMessages(f.discord.DMs(olga), "**approved**")
}

func TestClosedDMsAndDeletedPostsAreFinalAndHarmless(t *testing.T) {
	for _, code := range []int{50007, 50278} {
		f := newFixture(t)
		id := f.apply(olga)
		f.run(0)
		f.discord.DeletePosts()
		f.discord.CloseDMs(olga, code)
		f.approve(id)
		f.approve(f.apply(omar))
		f.run(0)
		f.wantQueued(0)
		f.wantMessages(f.discord.DMs(omar), "**approved**")
		if f.Logged.String() != "" {
			t.Errorf("logged %s", f.Logged)
		}
	}
}

func TestAPostInAFormerLogChannelBlocksNothing(t *testing.T) {
	f := newFixture(t)
	id := f.apply(olga)
	f.run(0)
	f.approve(id)
	f.discord.Deny(discordgo.PermissionViewChannel)
	fixture{f.Twin(append(f.discord.Settings(), "DISCORD_CHANNEL=42")...), f.discord}.run(0)
	f.wantQueued(0)
}

func TestNothingPilesUpWithoutABotAChannelOrAContact(t *testing.T) {
	f := newFixture(t, "DISCORD_GUILD=")
	f.queueFourNotices()
	f.wantQueued(0)

	f = newFixture(t, "DISCORD_CHANNEL=")
	_, err := f.Registry.Revoke(t.Context(), mastertest.Admin, f.Approved(0).ID, "")
	f.Check(err)
	f.wantQueued(3)
	f.run(0)
	f.wantQueued(0)
	f.wantCalls(0)
}

func TestAnIdleRunIsOneReadAndTwoMoreEachMinute(t *testing.T) {
	f := newFixture(t)
	job := f.Serve(routes.Notify, notify.New).Job
	for _, want := range []int{3, 1} {
		f.Spy.Drain()
		f.Check(job(t.Context()))
		calls := f.Spy.Drain()
		if len(calls) != want || slices.ContainsFunc(calls, func(c storetest.Call) bool { return c.Method == storetest.Commit }) {
			t.Errorf("the calls are %+v, want %d reads", calls, want)
		}
	}
	f.wantCalls(0)
}

func TestAlertsGoOnlyToAnOwnerWhoStillWantsThem(t *testing.T) {
	f := newFixture(t)
	id := f.approve(f.apply(olga))
	const server = "0123456789abcdef"
	alert := func(wanted bool) {
		f.Check(f.Store.Commit(t.Context(),
			outbox.Queue(f.Now(), outbox.Notice{
				Event: outbox.Unreachable, Publisher: id, Server: server, Reason: "open *UDP* port 2302",
			}),
			outbox.Queue(f.Now(), outbox.Notice{Event: outbox.Reachable, Publisher: id, Server: server})))
		f.Check(f.Applications.SetAlerts(t.Context(), olga, wanted))
		f.run(0)
		f.wantQueued(0)
	}
	alert(true)
	alert(false)
	f.wantMessages(f.discord.DMs(olga), "**approved**", `**unreachable**: open \*UDP\* port 2302`, "**reachable again**")
}

func TestAnUnreadableNoticeIsReportedAndBlocksNothing(t *testing.T) {
	f := newFixture(t)
	f.Check(f.Store.Commit(t.Context(), store.Item{Key: store.Outbox.Key("0")}.Replace([]byte("?"), 0)))
	f.apply(olga)
	f.Check(f.try())
	f.wantQueued(0)
	if !strings.Contains(f.Logged.String(), `outbox \"0\" is damaged`) {
		t.Errorf("the log has %q", f.Logged)
	}
	f.wantMessages(f.discord.Posts(), olga)
}

func TestAMessageRefusedForItsContentGoesWithoutUsersTextAndBlocksNothing(t *testing.T) {
	for _, code := range []int{240000, 200000} {
		f, refused := newFixture(t), discordtest.Fault{Status: 400, Code: code}
		first := f.apply(olga)
		f.apply(omar)
		f.discord.Fail(refused)
		f.run(0)
		f.wantMessages(f.discord.Posts(), "Discord refused to show", "waits for a decision")
		if post := f.discord.Posts()[0]; strings.Contains(post.Text(), "Servers of") || len(post.Buttons()) != 1 {
			t.Errorf("an application that nobody can read has its name, or can be approved: %+v", post)
		}

		_, err := f.Applications.Deny(t.Context(), mastertest.Admin, first, "see bad.example")
		f.Check(err)
		pass := discordtest.Fault{}
		f.discord.Fail(refused, pass, pass, refused) // the edit and its repeat, then opening the DM and sending it
		f.run(0)
		f.wantMessages(f.discord.Posts(), "is denied", "waits for a decision")
		f.wantMessages(f.discord.DMs(olga), "`/status`")
		f.wantQueued(0)
	}
}

func TestANoticeThatIsRefusedEvenWithoutUsersTextIsDroppedAndLogged(t *testing.T) {
	f, refused := newFixture(t), discordtest.Fault{Status: 400, Code: 200000}
	f.apply(olga)
	f.apply(omar)
	f.discord.Fail(refused, refused)
	f.run(0)
	f.wantMessages(f.discord.Posts(), "waits for a decision")
	f.wantQueued(0)
	if !strings.Contains(f.Logged.String(), "level=ERROR") {
		t.Errorf("logged %q", f.Logged)
	}
}

func TestABanOfTheAddressStopsEveryCallUntilItEnds(t *testing.T) {
	f := newFixture(t)
	wantDelivered := f.queueFourNotices()
	f.discord.Fail(discordtest.Fault{Status: 429, Ban: true, RetryAfter: time.Hour})
	f.run(0)
	f.run(59 * time.Minute)
	f.wantCalls(1)
	f.run(2 * time.Minute)
	wantDelivered()
}
