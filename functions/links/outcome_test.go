package links_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
)

func TestAFormSentTwiceSaysWhatItDid(t *testing.T) {
	for action, notice := range map[string]string{
		"delete": "Your data is deleted", "signout": "You are signed out", "unlink": "not linked any more",
	} {
		f := newFixture(t)
		b := f.browser()
		b.link(f.game())
		manage := b.signIn()
		for range 2 {
			manage.Submit(action).Want(http.StatusOK, notice).Lacks("nothing was changed")
		}
	}
}

func TestAnOldPageNeverClaimsADeletionThatItDidNotMake(t *testing.T) {
	f := newFixture(t)
	game, b := f.game(), f.browser()
	b.link(game)
	manage := b.signIn()
	manage.Submit("signout")
	manage.Submit("delete").Want(http.StatusForbidden, "nothing was changed")

	manage = b.signIn()
	manage.Submit("delete")
	f.Clock.Advance(time.Minute)
	b.link(game)
	manage.Submit("delete").Want(http.StatusForbidden, "nothing was changed")
	f.wantPass(game, "")
}

func TestANoticeShowsOnceAndNeverComesFromTheAddress(t *testing.T) {
	f := newFixture(t)
	game, b := f.game(), f.browser()
	b.link(game)
	deleted := b.signIn().Submit("delete").Want(http.StatusOK, "Your data is deleted")
	b.link(game)
	b.Open(deleted.Request.URL.String()).Lacks("is deleted")
	b.Open(b.masterURL + "/link/manage?done=deleted").Lacks("is deleted")
}

func TestDeletingEndsEverySessionOfThatPlayerAlone(t *testing.T) {
	f := newFixture(t)
	desktop, phone, stranger := f.browser(), f.browser(), f.browser()
	desktop.link(f.game())
	manage := desktop.signIn()
	phone.signIn().Want(http.StatusOK, "Sign out")
	f.discord.SignIn(discordtest.Account{ID: "7", Username: "other"})
	stranger.signIn()

	manage.Submit("delete")
	phone.Open(phone.masterURL+"/link/manage").Want(http.StatusOK, "Sign in with Discord")
	stranger.Open(phone.masterURL+"/link/manage").Want(http.StatusOK, "Sign out")
	if f.Holds(nelly.String()) {
		t.Error("the player's id is still stored")
	}
}

func TestAPlayerIsToldBeforeAndAfterThatOneGameTooManyUnlinksAnother(t *testing.T) {
	f := newFixture(t)
	first, third, b := f.game(), f.game(), f.browser()
	b.link(first)
	b.link(f.game())
	b.link(third).Lacks("make room")
	b.link(third).Lacks("make room")

	target, _ := mastertest.LinkURL(f.game())
	b.Open(target).Want(http.StatusOK, "can link 3 games").Click("#continue").Click("#authorize").
		Want(http.StatusOK, "make room", string(first.Key.Public().ID())).Lacks(string(third.Key.Public().ID()))
	f.wantPass(first, protocol.CodeNotLinked)
}

func TestAfterDiscordFailsAButtonTriesAgain(t *testing.T) {
	for _, path := range []string{"/oauth2/token", "/users/@me"} {
		f := newFixture(t)
		game, b := f.game(), f.browser()
		f.discord.Break(path)
		linking := b.link(game).Want(http.StatusServiceUnavailable)
		signingIn := b.signIn().Want(http.StatusServiceUnavailable)
		f.discord.Break("/nothing")
		linking.Follow("Try again").Click("#authorize").Want(http.StatusOK, "is linked to")
		f.wantPass(game, "")
		signingIn.Follow("Try again").Click("#authorize").Want(http.StatusOK, "Sign out")
	}
}
