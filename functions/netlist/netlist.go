// Package netlist builds and serves the netlist.
package netlist

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/web/api"
)

const (
	caching = "public, max-age=300"
	// Every game server asks a master that has no netlist too, so the edge answers for a little while.
	cachingWithout = "public, max-age=30"
	retryAfter     = 300 // seconds
)

type function struct {
	*master.Master

	mu     sync.Mutex
	build  netlist.Build
	signed *api.Signed // of build
}

// New returns the function.
func New(m *master.Master) master.Function {
	f := &function{Master: m}
	mux := api.NewMux(m.Web)
	mux.Handle("GET /v1/netlist", api.Limited(m.ListLimit, f.serve))
	return master.Function{Handler: mux, Job: f.run}
}

func (f *function) run(ctx context.Context) error {
	if on, err := f.NetlistOn(ctx); !on {
		return err
	}
	if err := f.Netlist().Run(ctx, false); err != nil {
		return err
	}
	status, err := f.Netlist().Status(ctx)
	for _, trouble := range status.Troubles(f.Now()) {
		f.Log.Error(routes.StuckNetlist.Message, "why", trouble)
	}
	return err
}

func (f *function) serve(w http.ResponseWriter, r *http.Request) error {
	ctx := r.Context()
	on, err := f.NetlistOn(ctx)
	if err != nil {
		return err
	}
	if !on {
		return unavailable(w, "this master serves no netlist")
	}
	signed, err := f.body(ctx)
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
	w.Header().Set("Cache-Control", cachingWithout)
	return &protocol.Error{Code: protocol.CodeNetlistUnavailable, Message: why, RetryAfter: retryAfter}
}

// body returns the published build, if there is one. A process reads and signs each build once.
func (f *function) body(ctx context.Context) (*api.Signed, error) {
	current, err := f.Netlist().Current(ctx)
	if err != nil || !current.Exists() {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if current == f.build {
		return f.signed, nil
	}
	list, build, err := f.Netlist().Published(ctx)
	if err != nil || !build.Exists() {
		return nil, err
	}
	signed, err := f.BodySigner.Sign(ctx, "application/octet-stream", list.Bytes(), time.Unix(list.Built, 0))
	if err == nil {
		f.build, f.signed = build, signed
	}
	return signed, err
}
