package load

import (
	"net/http"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/history"
)

func BenchmarkListWithAYearOfHistory(b *testing.B) {
	f := newFleet(b, 512, "--probe", "off")
	var past []history.SimulatedServer
	for _, game := range f.games {
		owner := must(f.direct.Registry.KeyHolder(b.Context(), game.Client.Key.Public().ID()))
		past = append(past, history.SimulatedServer{
			Publisher: owner.Publisher, Key: owner.PublicKey, Instance: game.Instance, Name: string(game.ID()), Region: game.Region,
		})
	}
	if err := history.Simulate(b.Context(), f.direct.History, past, 365*24*time.Hour, *seed); err != nil {
		b.Fatal(err)
	}
	f.publish(f.URL, len(f.games))
	f.keepPublishing()
	var questions [][]byte
	for _, target := range []string{"/v1/stats?period=year", "/v1/stats/rankings?period=month&limit=100", "/v1/games",
		"/v1/stats/servers/" + string(f.games[0].ID()) + "?period=year"} {
		questions = append(questions, rawRequest(must(f.games[0].Client.Request(b.Context(), http.MethodGet, target, nil))))
	}
	list := rawRequest(f.listRequest(""))
	sendAll(b, f.URL, 30000, func(i int) []byte {
		if i%50 == 0 {
			return questions[i/50%len(questions)]
		}
		return list
	})
	atMost(b, "`serve` at 512 servers, under load, with a year of history", peakMB(f.serve), 64, "MB")
}
