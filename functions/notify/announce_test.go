package notify_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bwmarrin/discordgo"

	"github.com/opence-serverless/master/functions/notify"
	"github.com/opence-serverless/master/functions/publish"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
)

const (
	liveChannel   = "DISCORD_LIVE_CHANNEL=" + discordtest.PlayersChannel
	digestChannel = "DISCORD_DIGEST_CHANNEL=" + discordtest.PlayersChannel

	pia, paul protocol.DiscordID = 333333333333333333, 444444444444444444
)

var (
	harmfulLink = discordtest.Fault{Status: http.StatusBadRequest, Code: 240000}
	rateLimit   = discordtest.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Second}
	lostAnswer  = discordtest.Fault{Status: http.StatusBadGateway, Done: true}
)

// arena is a master with games on it.
type arena struct {
	fixture
	games []*gamesim.Game
}

func newArena(t *testing.T, settings ...string) *arena {
	a := &arena{fixture: newFixture(t, append(settings, "PROBE=false", "DISCORD_CHANNEL=")...)}
	a.Serve(routes.Publish, publish.New)
	return a
}

func (a *arena) add(name string, players uint8) *gamesim.Game {
	game := a.Approved(0).Game("main")
	game.Change(func(l *protocol.Listing) { l.Name, l.Players = name, players })
	a.games = append(a.games, game)
	return game
}

func (a *arena) publishAfter(wait time.Duration) {
	a.T.Helper()
	a.Clock.Advance(wait)
	for _, game := range a.games {
		_, err := game.Publish(a.T.Context())
		a.Check(err)
	}
}

// pass has the games publish after a wait, and then runs the job in three new processes at once.
func (a *arena) pass(wait time.Duration) {
	a.T.Helper()
	a.publishAfter(wait)
	var runs sync.WaitGroup
	for range 3 {
		job := a.Serve(routes.Notify, notify.New).Job
		runs.Go(func() {
			if err := job(a.T.Context()); err != nil {
				a.T.Error(err)
			}
		})
	}
	runs.Wait()
}

func (a *arena) hide(game *gamesim.Game) {
	a.T.Helper()
	_, err := a.Servers.Hide(a.T.Context(), mastertest.Admin, a.Ref(game.ID()), "", 0)
	a.Check(err)
}

func (a *arena) wantNowhere(messages []discordtest.Message, phrase string) {
	a.T.Helper()
	for _, m := range messages {
		if strings.Contains(m.Text(), phrase) {
			a.T.Errorf("%q is in:\n%s", phrase, m.Text())
		}
	}
}

func TestNothingIsAnnouncedUnlessSomeoneAsks(t *testing.T) {
	a := newArena(t)
	a.SimulateHistory(1, 9*24*time.Hour)
	a.add("Gulch", 16)
	a.pass(time.Minute)
	a.wantCalls(0)
}

func TestOneLiveMessageFollowsTheListAndComesBackIfDeleted(t *testing.T) {
	a := newArena(t, liveChannel)
	gulch := a.add("Gulch", 3)
	a.pass(0)
	a.wantMessages(a.discord.PlayersPosts(), "3 people are playing now")
	a.pass(time.Minute)
	a.wantCalls(2)
	a.pass(time.Minute)
	a.wantCalls(0) // nothing has changed

	a.add("Creek", 5)
	a.hide(gulch)
	a.Memory.Wipe(store.Live)
	a.pass(time.Minute)
	a.wantMessages(a.discord.PlayersPosts(), "5 people are playing now")
	a.wantNowhere(a.discord.PlayersPosts(), "`Gulch`")
	a.wantCalls(1)

	a.discord.DeletePosts()
	a.pass(5 * time.Minute)
	a.wantMessages(a.discord.PlayersPosts(), "`Creek`")
}

func TestALiveMessageWhoseAnswerWasLostIsNotPostedAgain(t *testing.T) {
	a := newArena(t, liveChannel)
	a.add("Gulch", 3)
	a.discord.Fail(lostAnswer)
	a.pass(0)
	a.add("Creek", 5)
	a.pass(time.Minute)
	a.pass(time.Minute)
	a.wantMessages(a.discord.PlayersPosts(), "8 people are playing now")
}

func TestALiveMessageThatIsTurnedOffNamesNoServer(t *testing.T) {
	a := newArena(t, liveChannel)
	a.add("Gulch", 3)
	a.pass(0)
	a.Settings.Discord.LiveChannel = ""
	a.pass(time.Minute)
	a.wantMessages(a.discord.PlayersPosts(), "`/servers` shows")
	a.wantNowhere(a.discord.PlayersPosts(), "`Gulch`")
	a.wantCalls(2)
	a.pass(time.Hour)
	a.wantCalls(0)
}

func TestAListThatAnOutageEmptiedIsNotAnnounced(t *testing.T) {
	a := newArena(t, liveChannel)
	a.add("Gulch", 3)
	a.Check(a.Monitor.CheckWrites(t.Context(), time.Minute))
	a.pass(0)
	a.run(3 * time.Minute)
	a.wantMessages(a.discord.PlayersPosts(), "3 people are playing now")
}

func TestARefusedLiveMessageHoldsUpNothing(t *testing.T) {
	a := newArena(t, liveChannel)
	game := a.add("Gulch", 3)
	a.discord.Fail(harmfulLink)
	a.pass(0)
	a.wantMessages(a.discord.PlayersPosts(), "**3/16** players · [Join](https://master.test/servers/"+string(game.ID()))
	a.wantNowhere(a.discord.PlayersPosts(), "`Gulch`")

	a.ask(pia, 1)
	a.discord.Fail(harmfulLink, harmfulLink)
	a.pass(time.Minute)
	a.wantMessages(a.discord.DMs(pia.String()), "`Gulch`")
}

func TestALiveChannelThatStaysBrokenRaisesTheAlarm(t *testing.T) {
	a := newArena(t, "DISCORD_LIVE_CHANNEL=42")
	a.Approved(0)
	for _, wait := range []time.Duration{0, 14 * time.Minute, time.Minute} {
		if strings.Contains(a.Logged.String(), routes.StuckNotices.Message) {
			t.Fatalf("the alarm came early:\n%s", a.Logged)
		}
		a.pass(wait)
	}
	if !strings.Contains(a.Logged.String(), routes.StuckNotices.Message) {
		t.Errorf("there is no alarm:\n%s", a.Logged)
	}
}

func TestAGlobalRateLimitStopsEveryAnnouncement(t *testing.T) {
	a := newArena(t, liveChannel)
	a.add("Gulch", 3)
	a.ask(pia, 1)
	a.discord.Fail(discordtest.Fault{Status: http.StatusTooManyRequests, Global: true, RetryAfter: 10 * time.Minute})
	a.pass(0)
	a.pass(9 * time.Minute)
	a.wantCalls(1)
	a.pass(2 * time.Minute)
	a.wantMessages(a.discord.DMs(pia.String()), "`Gulch`")
}

// sample has the history record the games for some minutes.
func (a *arena) sample(minutes int) {
	for range minutes {
		a.publishAfter(time.Minute)
		a.Check(a.History.Sample(a.T.Context(), a.List))
	}
}

// moveTo sets the clock to a time in March 2031, whose 2nd is a Sunday.
func (a *arena) moveTo(day, hour, minute int) {
	a.Clock.Advance(time.Date(2031, time.March, day, hour, minute, 0, 0, time.UTC).Sub(a.Now()))
}

func TestADigestHasExactlyItsPeriodAndComesOnce(t *testing.T) {
	for setting, title := range map[string]string{
		"daily": "Sunday 2 March 2031", "weekly": "The week from Monday 24 February 2031",
	} {
		t.Run(setting, func(t *testing.T) {
			a := newArena(t, digestChannel, "DISCORD_DIGEST="+setting)
			a.moveTo(2, 23, 29)
			a.add("Gulch", 6)
			a.add("Creek", 2)
			a.add("Overfull", 99)
			rude := a.add("Rude", 16)
			a.sample(30)
			a.pass(30 * time.Second)
			a.wantCalls(0) // the period before has no history, and this one is not over
			a.sample(10)
			a.hide(rude)
			a.discord.Fail(lostAnswer)
			a.pass(10 * time.Second)
			a.pass(time.Minute)
			a.Memory.Wipe(store.Live)
			a.pass(time.Hour)

			posts := a.discord.PlayersPosts()
			for _, phrase := range []string{
				title, "**4.0 player-hours** in all", "**8 players** at once", "1. `Gulch` · 3.0 player-hours",
				"2. `Creek` · 1.0 player-hours", "`Blood Gulch` 100%", "hours that the master has no record of",
			} {
				a.wantMessages(posts, phrase)
			}
			a.wantNowhere(posts, "Rude")
			a.wantNowhere(posts, "Overfull")

			a.moveTo(4, 0, 5)
			a.sample(1)
			a.pass(0)
			if setting == "weekly" {
				a.wantMessages(a.discord.PlayersPosts(), title)
				a.moveTo(10, 0, 5)
				a.pass(0)
			}
			a.wantMessages(a.discord.PlayersPosts(), title, "Monday 3 March 2031")
		})
	}
}

func TestADigestNamesAServerWithNoNameAsThePagesDo(t *testing.T) {
	a := newArena(t, digestChannel, "DISCORD_DIGEST=daily")
	a.moveTo(2, 23, 55)
	a.add("gulch", 6).Change(func(l *protocol.Listing) { l.Name = "" })
	a.sample(10)
	a.pass(0)
	a.wantMessages(a.discord.PlayersPosts(), "1. `Unnamed game`")
}

func TestARefusedDigestGoesWithoutNames(t *testing.T) {
	a := newArena(t, digestChannel)
	a.SimulateHistory(8, 15*24*time.Hour)
	a.discord.Fail(harmfulLink)
	a.pass(0)
	a.wantMessages(a.discord.PlayersPosts(), "5. A server")
	a.wantMessages(a.discord.PlayersPosts(), "history is simulated")
	a.wantNowhere(a.discord.PlayersPosts(), "`")
}

func (a *arena) ask(user protocol.DiscordID, players int) {
	a.T.Helper()
	_, err := a.Players().SetAlert(a.T.Context(), user, players)
	a.Check(err)
}

func TestAPlayerIsToldAtTheirNumberAndAtMostOnceADay(t *testing.T) {
	a := newArena(t)
	a.ask(pia, 8)
	a.add("Gulch", 7)
	a.add("Overfull", 99)
	rude := a.add("Rude", 16)
	a.publishAfter(0)
	a.hide(rude)
	a.pass(time.Minute)
	a.wantCalls(0)

	a.add("Creek", 1)
	a.pass(time.Minute)
	a.ask(pia, 2)
	a.pass(24*time.Hour - time.Minute)
	a.wantMessages(a.discord.DMs(pia.String()), "8 people are playing now")
	a.pass(time.Minute)
	a.wantMessages(a.discord.DMs(pia.String()), "8 people", "8 people")

	_, err := a.Players().DeleteData(t.Context(), pia)
	a.Check(err)
	a.discord.Calls()
	a.pass(48 * time.Hour)
	a.wantCalls(0)
}

func TestAPlayersAlertThatFailsComesOnceAndHoldsUpNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		faults []discordtest.Fault
		want   []string
	}{
		"a lost answer":   {[]discordtest.Fault{{}, lostAnswer}, []string{"`Gulch`"}},
		"an outage":       {[]discordtest.Fault{{Status: http.StatusBadGateway}}, []string{"`Gulch`"}},
		"a rate limit":    {[]discordtest.Fault{{}, rateLimit}, []string{"`Gulch`"}},
		"a refused name":  {[]discordtest.Fault{{}, harmfulLink}, []string{"**3/16** players"}},
		"refused as well": {[]discordtest.Fault{{}, harmfulLink, {}, harmfulLink}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			a := newArena(t)
			a.ask(pia, 1)
			a.ask(paul, 1)
			a.add("Gulch", 3)
			a.discord.Fail(c.faults...)
			a.pass(0)
			a.pass(10 * time.Minute)
			a.wantMessages(a.discord.DMs(pia.String()), c.want...)
			a.wantMessages(a.discord.DMs(paul.String()), "`Gulch`")
		})
	}
}

func TestAPlayerWhomDiscordAlwaysRefusesHoldsUpNoOther(t *testing.T) {
	a := newArena(t)
	a.ask(pia, 1)
	a.ask(paul, 1)
	a.discord.CloseDMs(pia.String(), discordgo.ErrCodeMissingAccess)
	a.add("Gulch", 3)
	a.pass(0)
	a.pass(time.Minute)
	a.wantMessages(a.discord.DMs(paul.String()), "`Gulch`")
}

func TestTheAlertOfAPlayerWhoCantBeReachedIsDeleted(t *testing.T) {
	a := newArena(t)
	a.ask(pia, 1)
	a.ask(paul, 1)
	a.discord.CloseDMs(pia.String(), discordgo.ErrCodeCannotSendMessagesToThisUser)
	a.add("Gulch", 3)
	a.pass(0)
	a.wantMessages(a.discord.DMs(paul.String()), "`Gulch`")
	if a.Holds(pia.String()) {
		t.Error("the player's id is still stored")
	}
}

func TestAMasterWithNoPublisherPostsNoLiveMessageThatARestoreWouldOrphan(t *testing.T) {
	a := newArena(t, liveChannel)
	a.pass(time.Minute)
	if posts := a.discord.PlayersPosts(); len(posts) != 0 {
		t.Fatalf("it posted %+v", posts)
	}
	a.Approved(0)
	a.pass(time.Minute)
	if posts := a.discord.PlayersPosts(); len(posts) != 1 {
		t.Errorf("with a publisher it posted %+v", posts)
	}
}
