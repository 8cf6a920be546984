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
func (r rig) added(id protocol.DiscordID) *client.Client {
	r.T.Helper()
	game := r.game()
	_, err := r.Links().Add(r.T.Context(), mastertest.Admin, players.Player{ID: id, Name: "nelly"}, game.Key.Public())
	r.Check(err)
	return game
}

func (r rig) passQuery(game *client.Client, skew int64) string {
	return "/v1/pass?" + protocol.ToGetPass.Sign(game.Key, r.Key.ID(), r.Now().Unix()+skew).Query()
}

func TestEveryAnswerToAPassRequestIsUncachedAndOpenToTheWeb(t *testing.T) {
	const reason = `Cheating: see "rule 4" & <appeal>`
	r := newRig(t, "DISCORD_CLIENT_ID=", "DISCORD_CLIENT_SECRET=")
	linked, revoked := r.added(nelly), r.added(7)
	_, err := r.Links().Revoke(t.Context(), mastertest.Admin, 7, reason)
	r.Check(err)
	linked.Master.URL = "http://master.test" // a pass needs no HTTPS
	want := func(target string, status int, code protocol.Code) client.Answer {
		t.Helper()
		answer, err := linked.Get(t.Context(), target)
		r.Check(err)
		if r.Want(code, answer.Err()); answer.Status != status || answer.Header.Get("Cache-Control") != "no-store" || answer.Header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("%s: got %d %v", code, answer.Status, answer.Header)
		}
		return answer
	}
	if pass := want(r.passQuery(linked, 0), 200, ""); len(pass.Body) != 170 || pass.Header.Get("Content-Type") != "application/octet-stream" {
		t.Errorf("got %v %x", pass.Header, pass.Body)
	}
	if got := want(r.passQuery(revoked, 0), 403, protocol.CodeLinkRevoked).Err().Error(); got != reason {
		t.Errorf("the message is %q", got)
	}
	want(r.passQuery(r.game(), 0), 404, protocol.CodeNotLinked)
	want(r.passQuery(linked, -301), 401, protocol.CodeClock)
	want("/v1/pass", 401, protocol.CodeBadSignature)
	r.Spy.Intercept(func(context.Context, storetest.Call, func() error) error { return storetest.ErrInjected })
	want(r.passQuery(linked, 0), 500, protocol.CodeInternal)
}

func TestPassesCostOneWriteADayPerKey(t *testing.T) {
	r := newRig(t, "LIST_RATE=1000") // so that the address's counter stays out of it
	game, stranger := r.added(nelly), r.game()
	r.Spy.Drain()
	for range 3 * 4 {
		r.Clock.Advance(6 * time.Hour)
		for range 30 { // all that a key may ask in a minute
			if pass := r.wantPass(game, ""); pass.Issued != r.Now().Unix() || pass.Expires != pass.Issued+72*3600 {
				t.Fatalf("got %+v", pass)
			}
			r.wantPass(stranger, protocol.CodeNotLinked)
		}
	}
	writes := 0
	for _, call := range r.Spy.Drain() {
		if call.Method == storetest.Commit || call.Method == storetest.Add {
			writes += len(call.Keys)
		}
	}
	if writes != 3 {
		t.Errorf("three days of passes wrote %d items", writes)
	}
}

func TestPassesAreLimitedByKeyAndByAddressAndAForgeryCostsTheKeyNothing(t *testing.T) {
	r := newRig(t)
	game := r.added(nelly)
	for range 28 {
		answer, err := game.Get(t.Context(), strings.Replace(r.passQuery(game, 0), "ts=1760900000", "ts=1760900001", 1))
		r.Check(err)
		r.Want(protocol.CodeBadSignature, answer.Err())
	}
	for range 30 {
		r.wantPass(game, "")
	}
	r.wantPass(game, protocol.CodeRateLimited)
	r.wantPass(r.game(), protocol.CodeNotLinked) // the address's 60th
	r.wantPass(r.game(), protocol.CodeRateLimited)
	r.Clock.Advance(time.Minute)
	r.wantPass(game, "")
}
