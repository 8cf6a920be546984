package load

import (
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/history"
)

// fleetWithHistory returns 512 listed games that keep publishing, and have a year of history.
func fleetWithHistory(b *testing.B) *fleet {
	f := newFleet(b, 512, "--probe", "off")
	var past []history.SimulatedServer
	for _, game := range f.games {
		owner := must(f.direct.Registry.KeyHolder(b.Context(), game.Client.Key.Public().ID()))
		past = append(past, history.SimulatedServer{
			Publisher: owner.Publisher, Key: owner.PublicKey, Instance: game.Instance,
			Name: string(game.ID()), Region: game.Region,
		})
	}
	if err := history.Simulate(b.Context(), f.direct.History, past, 365*24*time.Hour, *seed); err != nil {
		b.Fatal(err)
	}
	f.publish(f.URL, len(f.games))
	f.keepPublishing()
	return f
}

// BenchmarkWithAYearOfHistory times the public pages, and then takes serve's peak memory over all of its loads.
func BenchmarkWithAYearOfHistory(b *testing.B) {
	f := fleetWithHistory(b)
	game := f.games[random().IntN(len(f.games))]
	server := string(game.ID())
	publisher := string(must(f.direct.Registry.KeyHolder(b.Context(), game.Client.Key.Public().ID())).Publisher)
	played := must(f.direct.History.Games(b.Context(), history.GameQuery{Limit: 1})).Games[0].ID

	var questions [][]byte
	for _, target := range []string{"/v1/stats?period=year", "/v1/stats/rankings?period=month&limit=100", "/v1/games",
		"/v1/stats/servers/" + server + "?period=year"} {
		questions = append(questions, rawRequest(f.browserGet(target)))
	}
	list := rawRequest(f.browserGet("/v1/servers"))
	sendAll(b, f.URL, 30000, func(i int) []byte {
		if i%50 == 0 {
			return questions[i/50%len(questions)]
		}
		return list
	})
	b.Logf("%.1f MB before the pages", peakMB(f.serve))

	for _, page := range []struct{ name, target string }{
		{"The list page", "/"},
		{"A server's page", "/servers/" + server},
		{"A server's badge", "/servers/" + server + "/badge.svg"},
		{"A publisher's page", "/publishers/" + publisher},
		{"The list for other sites", "/embed"},
		{"The statistics page", "/stats"},
		{"The rankings page", "/stats/rankings"},
		{"The page of games", "/games"},
		{"A game's page", "/games/" + string(played)},
		{"The page on how to apply", "/apply"},
		{"The privacy page", "/privacy"},
		{"The terms", "/terms"},
	} {
		atLeast(b, page.name, f.getAgainstBare(f.browserGet(page.target), 2000), 0.4)
	}
	atMost(b, "`serve` at 512 servers, under load, with a year of history", peakMB(f.serve), 64, "MB")
}
