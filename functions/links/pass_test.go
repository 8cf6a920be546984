package links_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/client"
	"github.com/opence-serverless/master/shared/store/storetest"
)

// added returns a game that an admin has linked.
func (f fixture) added(id protocol.DiscordID) *client.Client {
	f.T.Helper()
	game := f.game()
	_, err := f.Players().Add(f.T.Context(), mastertest.Admin, players.Player{ID: id, Name: "nelly"}, game.Key.Public())
	f.Check(err)
	return game
}

func (f fixture) passQuery(game *client.Client, skew int64) string {
	return "/v1/pass?" + protocol.ToGetPass.Sign(game.Key, f.Key.ID(), f.Now().Unix()+skew).Query()
}

func TestEveryAnswerToAPassRequestIsUncachedAndOpenToTheWeb(t *testing.T) {
	const reason = `Cheating: see "rule 4" & <appeal>`
	f := newFixture(t, "DISCORD_CLIENT_ID=", "DISCORD_CLIENT_SECRET=")
	linked, revoked := f.added(nelly), f.added(7)
	_, err := f.Players().Revoke(t.Context(), mastertest.Admin, 7, reason)
	f.Check(err)
	linked.Master.URL = "http://master.test" // a pass needs no HTTPS
	want := func(target string, status int, code protocol.Code) client.Answer {
		t.Helper()
		answer, err := linked.Get(t.Context(), target)
		f.Check(err)
		f.Want(code, answer.Err())
		if answer.Status != status || answer.Header.Get("Cache-Control") != "no-store" ||
			answer.Header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("%s: got %d %v", code, answer.Status, answer.Header)
		}
		return answer
	}
	if pass := want(f.passQuery(linked, 0), 200, ""); len(pass.Body) != 170 ||
		pass.Header.Get("Content-Type") != "application/octet-stream" {
		t.Errorf("got %v %x", pass.Header, pass.Body)
	}
	if got := want(f.passQuery(revoked, 0), 403, protocol.CodeLinkRevoked).Err().Error(); got != reason {
		t.Errorf("the message is %q", got)
	}
	want(f.passQuery(f.game(), 0), 404, protocol.CodeNotLinked)
	want(f.passQuery(linked, -301), 401, protocol.CodeClock)
	want("/v1/pass", 401, protocol.CodeBadSignature)
	f.Spy.Intercept(func(context.Context, storetest.Call, func() error) error { return storetest.ErrInjected })
	want(f.passQuery(linked, 0), 500, protocol.CodeInternal)
}

func TestPassesCostOneWriteADayPerKey(t *testing.T) {
	f := newFixture(t, "LIST_RATE=1000") // so that the address's counter stays out of it
	game, stranger := f.added(nelly), f.game()
	f.Spy.Drain()
	for range 3 * 4 {
		f.Clock.Advance(6 * time.Hour)
		for range 30 { // all that a key may ask in a minute
			if pass := f.wantPass(game, ""); pass.Issued != f.Now().Unix() || pass.Expires != pass.Issued+72*3600 {
				t.Fatalf("got %+v", pass)
			}
			f.wantPass(stranger, protocol.CodeNotLinked)
		}
	}
	writes := 0
	for _, call := range f.Spy.Drain() {
		if call.Method == storetest.Commit || call.Method == storetest.Add {
			writes += len(call.Keys)
		}
	}
	if writes != 3 {
		t.Errorf("three days of passes wrote %d items", writes)
	}
}

func TestPassesAreLimitedByKeyAndByAddressAndAForgeryCostsTheKeyNothing(t *testing.T) {
	f := newFixture(t)
	game := f.added(nelly)
	for range 28 {
		answer, err := game.Get(t.Context(), strings.Replace(f.passQuery(game, 0), "ts=1760900000", "ts=1760900001", 1))
		f.Check(err)
		f.Want(protocol.CodeBadSignature, answer.Err())
	}
	for range 30 {
		f.wantPass(game, "")
	}
	f.wantPass(game, protocol.CodeRateLimited)
	for range 29 { // up to the address's 60th that verifies
		f.wantPass(f.game(), protocol.CodeNotLinked)
	}
	f.wantPass(f.game(), protocol.CodeRateLimited)
	f.Clock.Advance(time.Minute)
	f.wantPass(game, "")
}
