package publish_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
)

func TestAWholeQuotaMayPublishAtFullSpeedFromOneKeyAndAddress(t *testing.T) {
	f := newFixture(t, "PUBLISH_RATE=120", "PUBLISH_MIN_INTERVAL=5")
	o := f.Approved(64)
	var games []*gamesim.Game
	for i := range 64 {
		games = append(games, o.Game(protocol.Instance(fmt.Sprint(i))))
	}
	for range 16 {
		for _, game := range games {
			f.publish("", game)
		}
		f.wait(5)
	}
	for range 2 {
		for _, game := range games {
			f.close(game)
		}
	}
}

func TestReplaysFromAPublishersOwnAddressDoNotSpendItsBudget(t *testing.T) {
	f := newFixture(t, "PUBLISH_RATE=12")
	game := f.Approved(0).Game("main")
	body, _ := protocol.Marshal(game.Next())
	genuine, err := game.Client.SignedRequest(t.Context(), http.MethodPut, "/v1/servers/"+string(game.ID()), body)
	f.Check(err)
	for range 30 {
		copied, _ := game.Client.Request(t.Context(), http.MethodPut, genuine.URL.Path, body)
		copied.Header = genuine.Header
		_, err := game.Client.Do(copied)
		f.Check(err)
	}
	f.publish("", game)
}
