package load

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/shared/web/html/htmltest"
)

// requestsEach is how many single requests a timing is the median of.
const requestsEach = 7

// BenchmarkSingleRequests times one request at a time, to each public route and to the bot.
func BenchmarkSingleRequests(b *testing.B) {
	for on := range sizes {
		b.Run(on.String(), func(b *testing.B) {
			discord := discordtest.New(b)
			m := newSampleMaster(b, on, append(discord.LinkSettings(), discord.Settings()...)...).start()
			timeReads(b, on, m)
			m.publishAll()
			timeSignedRequests(b, on, m)
			timeLinking(b, on, m)
			discord.SetEndpoint(m.URL + "/discord/interactions")
			timeInteractions(b, on, m, discord)
			m.Set("PUBLIC_URL=" + m.URL)
			timing(b, "`discord setup`", on, m.measure("discord", "setup").whole)
			timing(b, "`test-alarm`", on, m.measure("test-alarm").whole)
		})
	}
}

// timeReads gives each request a query of its own, so that no page or figure comes from a cache of answers.
func timeReads(b *testing.B, on size, m *sampleMaster) {
	draw, reader := random(), m.Client(protocol.SecretKey{})
	played := must(openDirectly(b, m.Master).History.Games(b.Context(), history.GameQuery{Limit: 100})).Games
	for _, route := range []string{
		"/v1/servers", "/v1/servers?q={text}", "/v1/servers/{server}", "/v1/publishers/{publisher}",
		"/v1/master", "/healthz", "/metrics", "/v1/probes/status", "/v1/openapi.json",
		"/v1/stats?period=year", "/v1/stats/servers/{server}?period=year", "/v1/stats/rankings?period=month",
		"/v1/games", "/v1/games?server={server}", "/v1/games/{game}",
		"/", "/?q={text}", "/embed", "/servers/{server}", "/servers/{server}/badge.svg", "/publishers/{publisher}",
		"/stats", "/stats/rankings", "/games", "/games/{game}", "/link/manage",
	} {
		timing(b, "`GET "+route+"`", on, median(requestsEach, func() {
			withHistory := draw.IntN(min(len(m.games), protocol.MaxListEntries))
			target := strings.NewReplacer(
				"{server}", string(m.games[withHistory].ID()), "{publisher}", string(m.publishers[withHistory/serversEach].id),
				"{game}", string(played[draw.IntN(len(played))].ID), "{text}", fmt.Sprint(draw.IntN(100)),
			).Replace(route)
			r := must(reader.Request(b.Context(), http.MethodGet, target, nil))
			r.URL.RawQuery += fmt.Sprint("&unused=", draw.Uint64())
			if answer := must(reader.Do(r)); answer.Status != http.StatusOK {
				b.Fatalf("%s: %d %.300s", target, answer.Status, answer.Body)
			}
		}))
	}
}

func timeSignedRequests(b *testing.B, on size, m *sampleMaster) {
	ctx, draw := b.Context(), random()
	order := draw.Perm(len(m.games))
	eachGame := func(work string, send func(*gamesim.Game)) {
		sent := 0
		timing(b, work, on, median(requestsEach, func() {
			send(m.games[order[sent]])
			sent++
		}))
	}
	eachGame("A heartbeat", func(g *gamesim.Game) { must(g.Publish(ctx)) })
	eachGame("`GET /v1/me`", func(g *gamesim.Game) { must(g.Client.Me(ctx)) })
	eachGame("Closing a server", func(g *gamesim.Game) { must(g.Close(ctx)) })
	eachGame("A server's first publish after that", func(g *gamesim.Game) { must(g.Publish(ctx)) })

	eachGame("`POST /v1/keys`", func(g *gamesim.Game) {
		body := fmt.Appendf(nil, `{"public_key":%q}`, protocol.GenerateKey().Public())
		check(must(g.Client.Signed(ctx, http.MethodPost, "/v1/keys", body)).Err())
	})
}

// timeLinking times a player's way from the game's link, through the stand-in for Discord, to a pass.
func timeLinking(b *testing.B, on size, m *sampleMaster) {
	browser, player := htmltest.NewBrowser(b, http.DefaultTransport), m.Client(protocol.GenerateKey())
	target, code := mastertest.LinkURL(player)
	timing(b, "A player links a game: the three pages", on, median(1, func() {
		browser.Open(target).Want(http.StatusOK, code).Click("#continue").Click("#authorize").Want(http.StatusOK)
	}))
	timing(b, "`GET /v1/pass`", on, median(requestsEach, func() { must(player.Pass(b.Context())) }))
}
