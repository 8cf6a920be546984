// Package netlist builds and serves the netlist.
package netlist

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/api"
)

const (
	caching = "public, max-age=300"
	// Every game server asks a master that has no netlist too, so CloudFront may keep that answer briefly.
	unavailableCaching = "public, max-age=30"
	retryAfter         = 300 // seconds
)

type handler struct {
	netlist *netlist.Netlist
	secrets *config.Secrets
	signer  *api.Signer
	log     *slog.Logger
	now     func() time.Time

	mu     sync.Mutex
	build  netlist.Build
	signed *api.Signed // of build
}

// New returns the function.
func New(m *master.Master) master.Function {
	h := &handler{netlist: m.Netlist(), secrets: m.Secrets, signer: m.BodySigner, log: m.Log, now: m.Now}
	mux := api.NewMux(m.Web)
	mux.Handle("GET /v1/netlist", api.Limited(m.ListLimit, h.serve))
	return master.Function{Handler: mux, Job: h.run}
}

func (h *handler) run(ctx context.Context) error {
	if on, err := h.secrets.NetlistOn(ctx); !on {
		return err
	}
	if err := h.netlist.Run(ctx, false); err != nil {
		return err
	}
	status, err := h.netlist.Status(ctx)
	for _, trouble := range status.Troubles(h.now()) {
		h.log.Error(routes.StuckNetlist.Message, "why", trouble)
	}
	return err
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	on, err := h.secrets.NetlistOn(ctx)
	if err != nil {
		return err
	}
	if !on {
		return unavailable(w, "this master serves no netlist")
	}
	signed, err := h.body(ctx)
	if err != nil {
		return err
	}
	if signed == nil {
		return unavailable(w, "this master has not built its netlist yet")
	}
	signed.Serve(w, r, caching)
	return nil
}

func unavailable(w http.ResponseWriter, why string) error {
	w.Header().Set("Cache-Control", unavailableCaching)
	return &protocol.Error{Code: protocol.CodeNetlistUnavailable, Message: why, RetryAfter: retryAfter}
}

// body returns the published build, if there is one. A process reads and signs each build once.
func (h *handler) body(ctx context.Context) (*api.Signed, error) {
	current, err := h.netlist.Current(ctx)
	if err != nil || !current.Exists() {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if current == h.build {
		return h.signed, nil
	}
	list, build, err := h.netlist.Published(ctx)
	if err != nil || !build.Exists() {
		return nil, err
	}
	signed, err := h.signer.Sign(ctx, "application/octet-stream", list.Bytes(), time.Unix(list.Built, 0))
	if err == nil {
		h.build, h.signed = build, signed
	}
	return signed, err
}
