// Package stats answers programs' questions about the master's history, and describes every JSON route.
package stats

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/stats"
	"github.com/opence-serverless/master/shared/web/api"
)

const defaultLimit = 20

var caching = fmt.Sprintf("public, max-age=%.0f", history.MaxAge.Seconds())

type handler struct {
	history  *history.History
	identity *config.Identity
	name     string
	answers  api.Cache[history.Stamp]
}

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{history: m.PublicHistory(), identity: m.Identity, name: m.Settings.Name}
	// Apart from the list's limit, so that a program can't use up what its address's game needs.
	limit := m.Limiter("requests for history", m.Settings.ListRate)
	mux := api.NewMux(m.Web)
	mux.Handle("GET /v1/stats", api.Limited(limit, cached(h, h.totals)))
	mux.Handle("GET /v1/stats/servers/{id}", api.Limited(limit, cached(h, h.server)))
	mux.Handle("GET /v1/stats/rankings", api.Limited(limit, cached(h, h.rankings)))
	mux.Handle("GET /v1/games", api.Limited(limit, cached(h, h.games)))
	mux.Handle("GET /v1/games/{id}", api.Limited(limit, cached(h, h.game)))
	description := sync.OnceValues(func() (*api.Body, error) { return describe(m.Settings.Name, m.Settings.BasePath()) })
	mux.Handle("GET /v1/openapi.json", api.Limited(limit, func(w http.ResponseWriter, r *http.Request) error {
		body, err := description()
		if err == nil {
			body.Serve(w, r, caching)
		}
		return err
	}))
	return master.Function{Handler: mux}
}

// cached returns a handler that works out an answer once for each reading of the history.
// The edge and browsers may keep it too.
func cached[T any](h *handler, answer func(*http.Request) (T, error)) api.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		stamp, err := h.history.Stamp(r.Context())
		if err != nil {
			return err
		}
		body, err := h.answers.Get(stamp, r.URL.RequestURI(), func() (*api.Body, error) {
			value, err := answer(r)
			if err != nil {
				return nil, err
			}
			data, err := protocol.Marshal(value)
			return api.NewBody(api.JSON, data), err
		})
		if err != nil {
			return err
		}
		body.Serve(w, r, caching)
		return nil
	}
}

func (h *handler) totals(r *http.Request) (stats.Totals, error) {
	period, step, err := periodAndStep(r)
	if err != nil {
		return stats.Totals{}, err
	}
	return h.history.Totals(r.Context(), period, step)
}

func (h *handler) server(r *http.Request) (stats.Server, error) {
	period, step, err := periodAndStep(r)
	if err != nil {
		return stats.Server{}, err
	}
	return h.history.Server(r.Context(), protocol.ServerID(r.PathValue("id")), period, step)
}

func (h *handler) rankings(r *http.Request) (stats.Rankings, error) {
	period, err := stats.ParsePeriod(r.URL.Query().Get("period"))
	if err != nil {
		return stats.Rankings{}, err
	}
	return h.history.Rankings(r.Context(), period, limitOf(r))
}

func (h *handler) games(r *http.Request) (stats.Games, error) {
	q, err := history.ParseGameQuery(r.URL.Query(), limitOf(r))
	if err != nil {
		return stats.Games{}, err
	}
	return h.history.Games(r.Context(), q)
}

func (h *handler) game(r *http.Request) (stats.SignedGame, error) {
	game, err := h.history.Game(r.Context(), stats.GameID(r.PathValue("id")))
	if err != nil {
		return stats.SignedGame{}, err
	}
	key, err := h.identity.SecretKey(r.Context())
	if err != nil {
		return stats.SignedGame{}, err
	}
	return stats.SignGame(key, h.name, game)
}

func periodAndStep(r *http.Request) (stats.Period, stats.Step, error) {
	query := r.URL.Query()
	period, periodErr := stats.ParsePeriod(query.Get("period"))
	step, stepErr := stats.ParseStep(query.Get("step"))
	return period, step, cmp.Or(stepErr, periodErr)
}

func limitOf(r *http.Request) int {
	text := r.URL.Query().Get("limit")
	if text == "" {
		return defaultLimit
	}
	limit, _ := strconv.Atoi(text) // history refuses the 0 that a bad number gives, and says what is allowed
	return limit
}
