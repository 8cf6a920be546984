// Package peersync serves peer masters our words (our decisions on publishers and keys), and fetches theirs.
package peersync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/web/api"
)

const (
	// requestsPerMinute is twice what a peer sends at the shortest interval.
	requestsPerMinute = 120
	// maxPlainBytes fits Lambda's 6 MiB in base64. Gzipped, peers.MaxAnswerBytes does.
	maxPlainBytes = 4 << 20
)

type handler struct {
	settings *config.Settings
	registry *registry.Registry
	verifier *api.Verifier
	signer   *api.Signer
	limit    *ratelimit.Limiter
	metrics  *metrics.Recorder
	now      func() time.Time
}

// New returns the function.
func New(m *master.Master) master.Function {
	endTimers := m.Watch().Guard(m.Registry.EndTimers)
	h := &handler{
		settings: m.Settings, registry: m.Registry, verifier: m.Verifier, signer: m.BodySigner,
		limit: m.Limiter("requests from this peer", requestsPerMinute), metrics: m.Metrics, now: m.Now,
	}
	mux := api.NewMux(m.Web)
	mux.Handle("GET /v1/publishers", h.publishers)
	syncer := peers.Syncer{Settings: m.Settings, Registry: m.Registry, Store: m.Store, Now: m.Now, Log: m.Log}
	return master.Function{Handler: mux, Job: syncJob(m.Identity, syncer, endTimers)}
}

// syncJob returns the job that fetches the peers' words. The key is not read until the job runs.
func syncJob(identity *config.Identity, syncer peers.Syncer, endTimers func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		key, err := identity.SecretKey(ctx)
		if err != nil {
			return err
		}
		withKey := syncer
		withKey.Key = key
		// Upkeep ends timers too, but less often, and peers learn of the end only once it is recorded.
		return errors.Join(endTimers(ctx), withKey.Sync(ctx))
	}
}

func (h *handler) publishers(w http.ResponseWriter, r *http.Request) error {
	peer, err := h.authenticate(r)
	if err != nil {
		return err
	}
	if err := h.limit.Spend(r.Context(), string(peer)); err != nil {
		return err
	}
	h.metrics.Count(metrics.PeerRequests, "")
	return h.share(w, r)
}

// authenticate returns the configured peer that signed r. A peer may ask whether or not we trust it.
func (h *handler) authenticate(r *http.Request) (protocol.KeyID, error) {
	if err := api.CallerOf(r).RequireTLS(); err != nil {
		return "", err
	}
	body, err := api.ReadBody(r, protocol.MaxBody)
	if err != nil {
		return "", err
	}
	signed, err := h.verifier.Parse(r, body)
	if err != nil {
		return "", err
	}
	others := h.settings.Peering.Others(h.verifier.Master)
	i := slices.IndexFunc(others, func(peer protocol.Master) bool { return peer.Key.ID() == signed.Key })
	if i < 0 {
		return "", protocol.Refuse(protocol.CodeNotAPeer,
			"master %s is not a peer of this one: ask this master's owner to add it to MASTER_PEERS", signed.Key)
	}
	if err := signed.Verify(others[i].Key); err != nil {
		return "", err
	}
	return signed.Key, h.verifier.SpendNonce(r.Context(), signed.Key, signed.Nonce)
}

func (h *handler) share(w http.ResponseWriter, r *http.Request) error {
	since, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get("since"), "0"), 10, 64)
	if err != nil {
		return protocol.BadField("since", "must be a time in Unix seconds")
	}
	at := h.now() // before the reads, since the peer's next fetch begins from it
	publishers, err := h.registry.Share(r.Context(), since)
	if err != nil {
		return err
	}
	body, err := protocol.Marshal(protocol.SharedPublishers{Envelope: h.signer.Envelope(at), Publishers: publishers})
	if err != nil {
		return err
	}
	switch size := fmt.Sprintf("the answer has %d publishers in %d bytes", len(publishers), len(body)); {
	case len(body) > peers.MaxAnswerBytes:
		return protocol.Refuse(protocol.CodeUnavailable,
			"%s, over the limit of %d: import this master's public export, and then fetch only later changes", size,
			peers.MaxAnswerBytes)
	case len(body) > maxPlainBytes && !api.AcceptsGzip(r):
		return protocol.Refuse(protocol.CodeUnavailable, "%s, which is too large to send plain: accept gzip", size)
	}
	signed, err := h.signer.Sign(r.Context(), api.JSON, body, at)
	if err != nil {
		return err
	}
	signed.Serve(w, r, "no-store")
	return nil
}
