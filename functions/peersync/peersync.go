// Package peersync shares our words with peers, and fetches theirs.
package peersync

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry/peers"
	"github.com/opence-serverless/master/shared/web/api"
)

const (
	// requestsPerMinute is twice what a peer sends at the shortest interval.
	requestsPerMinute = 120
	// maxPlainBytes fits Lambda's 6 MiB in base64. Gzipped, peers.MaxAnswerBytes does.
	maxPlainBytes = 4 << 20
)

// New returns the function.
func New(m *master.Master) master.Function {
	limit := m.Limiter("requests from this peer", requestsPerMinute)
	mux := api.NewMux(m.Web)
	mux.Handle("GET /v1/publishers", func(w http.ResponseWriter, r *http.Request) error {
		peer, err := authenticate(m, r)
		if err != nil {
			return err
		}
		if err := limit.Spend(r.Context(), string(peer)); err != nil {
			return err
		}
		m.Metrics.Count(metrics.PeerRequests, "")
		return share(m, w, r)
	})
	return master.Function{Handler: mux, Job: func(ctx context.Context) error {
		key, err := m.Signer(ctx)
		if err != nil {
			return err
		}
		return (&peers.Syncer{Key: key, Settings: m.Settings, Registry: m.Registry, Store: m.Store, Now: m.Now, Log: m.Log}).Sync(ctx)
	}}
}

// authenticate returns the configured peer that signed r. Whether we trust its words is no matter here.
func authenticate(m *master.Master, r *http.Request) (protocol.KeyID, error) {
	if err := api.CallerOf(r).RequireTLS(); err != nil {
		return "", err
	}
	body, err := api.ReadBody(r, protocol.MaxBody)
	if err != nil {
		return "", err
	}
	signed, err := m.Verifier.Parse(r, body)
	if err != nil {
		return "", err
	}
	others := m.Settings.Peering.Others(m.Key.ID())
	i := slices.IndexFunc(others, func(peer protocol.Master) bool { return peer.Key.ID() == signed.Key })
	if i < 0 {
		return "", protocol.Refuse(protocol.CodeNotAPeer, "master %s is not a peer of this one: ask its operator to add it to MASTER_PEERS", signed.Key)
	}
	if err := signed.Verify(others[i].Key); err != nil {
		return "", err
	}
	return signed.Key, m.Verifier.SpendNonce(r.Context(), signed.Key, signed.Nonce)
}

func share(m *master.Master, w http.ResponseWriter, r *http.Request) error {
	since, err := strconv.ParseInt(cmp.Or(r.URL.Query().Get("since"), "0"), 10, 64)
	if err != nil {
		return protocol.BadField("since", "must be a time in Unix seconds")
	}
	at := m.Now() // before the reads, since the peer's next fetch begins from it
	publishers, err := m.Registry.Share(r.Context(), since)
	if err != nil {
		return err
	}
	body, err := protocol.Marshal(protocol.SharedPublishers{Envelope: m.BodySigner.Envelope(at), Publishers: publishers})
	if err != nil {
		return err
	}
	switch size := fmt.Sprintf("the answer has %d publishers in %d bytes", len(publishers), len(body)); {
	case len(body) > peers.MaxAnswerBytes:
		return protocol.Refuse(protocol.CodeUnavailable, "%s, over the limit of %d: begin from this master's export", size, peers.MaxAnswerBytes)
	case len(body) > maxPlainBytes && !api.AcceptsGzip(r):
		return protocol.Refuse(protocol.CodeUnavailable, "%s, which is too large to send plain: accept gzip", size)
	}
	signed, err := m.BodySigner.Sign(r.Context(), api.JSON, body, at)
	if err != nil {
		return err
	}
	signed.Serve(w, r, "no-store")
	return nil
}
