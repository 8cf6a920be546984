package links_test

import (
	"net/http"
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
)

func TestAPlayerUnlinksOneKeyAndThenDeletesEverything(t *testing.T) {
	r := newRig(t, "PUBLIC_URL=https://master.test/halo")
	first, second, b := r.game(), r.game(), r.browser()
	b.link(first)
	b.link(second)
	firstID, secondID := string(first.Key.Public().ID()), string(second.Key.Public().ID())
	manage := b.signIn().want(http.StatusOK, "nelly", firstID, secondID).submit("unlink", "key="+firstID).want(http.StatusOK, "not linked any more")
	r.wantPass(first, protocol.CodeNotLinked)
	r.wantPass(second, "")

	manage.submit("delete", "").want(http.StatusOK, "Your data is deleted", "Sign in with Discord")
	if r.wantPass(second, protocol.CodeNotLinked); r.Holds("nelly") || r.Holds(nelly.String()) || r.Holds(second.Key.Public().String()) {
		t.Error("something of the player is still stored")
	}
}

func TestDeletingOnesDataDoesNotLiftARevocation(t *testing.T) {
	r := newRig(t)
	game, b := r.game(), r.browser()
	b.link(game)
	_, err := r.Links().Revoke(t.Context(), mastertest.Admin, nelly, "Ban evasion")
	r.Check(err)
	b.signIn().want(http.StatusOK, "Ban evasion").submit("delete", "").want(http.StatusOK, "The revocation stays")
	r.wantPass(game, protocol.CodeLinkRevoked)
	b.link(r.game()).want(http.StatusForbidden, "Ban evasion")
	if r.Holds("nelly") {
		t.Error("the name is still stored")
	}
}

func TestAFormActsOnlyWithItsOwnLiveSessionAndOnItsOwnKeys(t *testing.T) {
	r := newRig(t)
	game, own, other := r.game(), r.browser(), r.browser()
	own.link(game)
	manage := own.signIn()
	r.discord.SignIn(discordtest.Account{ID: "7", Username: "other"})
	other.link(r.game())
	others := other.signIn().submit("unlink", "key="+string(game.Key.Public().ID()))
	refused := func(b *browser, token string) {
		t.Helper()
		for _, action := range []string{"unlink", "delete"} {
			b.send(http.MethodPost, manage.resolve(action), "key="+string(game.Key.Public().ID())+"&token="+token).want(http.StatusForbidden, "nothing was changed")
		}
	}
	refused(own, "")
	refused(own, others.token())
	refused(r.browser(), manage.token())

	cookies := other.http.Jar.Cookies(others.url)
	others.submit("signout", "").want(http.StatusOK, "You are signed out")
	other.http.Jar.SetCookies(others.url, cookies)
	refused(other, others.token())

	r.Clock.Advance(players.SessionLife)
	refused(own, manage.token())
	r.wantPass(game, "")
}
