// Package master puts together the parts that one process of a master needs.
// Every function, job and command starts from a Master, and takes from it only
// the parts that it uses. None of those parts imports this package.
package master

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

// Version is the release, which the linker sets.
var Version = "dev"

// Parts are what a master runs on.
type Parts struct {
	Settings *config.Settings
	Key      protocol.PublicKey
	Store    store.Store
	Vault    config.Vault
	Now      func() time.Time
	Log      *slog.Logger
	// Secret is the master's key. If it is nil, the first signature reads it from Vault.
	Secret *protocol.SecretKey
	// RateSecret keys the hashes that name rate counters. If it is empty, the master's key does.
	RateSecret string
	// StartStandby starts a run of the standby function, and doesn't wait for it. It is nil where there is none.
	StartStandby func(context.Context) error
}

// Master holds one process's parts, ready to use.
type Master struct {
	Parts
	*config.Identity
	Secrets      *config.Secrets
	Registry     *registry.Registry
	Applications *applications.Applications
	Servers      *servers.Servers
	List         *list.Cache
	Probes       *probing.Probes
	Status       *status.Reporter
	History      *history.History
	Metrics      *metrics.Recorder
	Monitor      *health.Monitor

	Web        *api.Env
	BodySigner *api.Signer
	Verifier   *api.Verifier
	// ListLimit is the rate limit, by address, that the public routes share, but for the game's list.
	ListLimit *ratelimit.Limiter
}

// New joins the parts. It reads neither the store nor the vault.
func New(p Parts) *Master {
	m := &Master{Parts: p}
	m.Secrets = config.NewSecrets(p.Settings, p.Vault, p.Now)
	m.Identity = config.NewIdentity(m.Secrets, p.Key, p.Secret)
	m.Registry = registry.New(p.Store, p.Now, p.Log, p.Settings, p.Key.ID())
	m.Applications = applications.New(p.Store, p.Now, p.Settings, m.Registry)
	m.Servers = servers.New(p.Store, p.Now, p.Log, p.Settings, m.Registry)
	m.List = list.New(p.Store, p.Now, p.Settings, m.Servers)
	m.Probes = probing.New(p.Store, p.Now, p.Settings, m.Servers)
	m.Status = status.New(p.Store, p.Now, m.Registry, m.Servers)
	m.History = history.New(p.Store, p.Now, p.Log, p.Settings, m.Registry, m.Servers)
	m.Servers.UseHistory(m.History.PastServers)
	m.Metrics = metrics.NewRecorder(p.Store, p.Now, p.Log)
	m.Monitor = &health.Monitor{Store: p.Store, Settings: p.Settings, Metrics: m.Metrics, Now: p.Now, Version: Version}
	m.Web = &api.Env{Settings: p.Settings, Log: p.Log, Metrics: m.Metrics, Now: p.Now, Version: Version}
	m.BodySigner = api.NewSigner(m.Identity, p.Settings.Name)
	m.Verifier = &api.Verifier{Master: p.Key.ID(), Store: p.Store, Registry: m.Registry, Now: p.Now}
	if p.Settings.Provisioned {
		m.Verifier.Unapproved = api.NewUnapprovedLimit(p.Store, p.Now, p.Log, m.Registry)
	}
	m.ListLimit = m.Limiter("list requests", p.Settings.ListRate)
	return m
}

// NewLog returns the log that the settings ask for.
func NewLog(w io.Writer, s *config.Settings) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: s.LogLevel}))
}

// Limiter returns a rate limit of so many requests a minute. what names them, in the plural.
func (m *Master) Limiter(what string, perMinute int) *ratelimit.Limiter {
	return ratelimit.New(m.Store, m.Now, m.Log, what, perMinute).Keyed(m.rateSecret)
}

func (m *Master) rateSecret(ctx context.Context) (string, error) {
	if m.RateSecret != "" {
		return m.RateSecret, nil
	}
	key, err := m.SecretKey(ctx)
	if err != nil {
		return "", err
	}
	return key.KeyFile(), nil
}

// Guard returns the checks of a signed route, limited at the publish rate. what names its requests, in the plural.
func (m *Master) Guard(what string) *api.Guard {
	g := &api.Guard{
		Verifier:   m.Verifier,
		Unverified: m.Limiter("unverified "+what+" from this address", m.Settings.PublishRate),
		Nonces:     ratelimit.NewLocal(m.Now, "uses of this nonce", 1),
		ByAddress:  m.Limiter(what+" with this key from this address", m.Settings.PublishRate),
		ByKey:      m.Limiter(what+" with this key", m.Settings.PublishRate),
	}
	if m.Settings.OnDynamoDB() {
		g.AllUnverified = ratelimit.NewLocal(m.Now, "unverified "+what, unverifiedAMinute)
	}
	return g
}

// A stack's Registry table serves 2,000 read units a second by default, and heartbeats need some. These
// keep strangers' share of them low.
const (
	unverifiedAMinute   = 120    // made-up keys that one process looks up
	historyUnitsAMinute = 30_000 // among all processes
)

// PublicHistory returns the history for answering anyone's questions. One of those may read hundreds of items, so
// on DynamoDB they are rationed.
func (m *Master) PublicHistory() *history.History {
	if !m.Settings.OnDynamoDB() {
		return m.History
	}
	rationed := ratelimit.RationReads(m.Store, m.Now, "history", historyUnitsAMinute)
	return history.New(rationed, m.Now, m.Log, m.Settings, m.Registry, m.Servers)
}

// Players returns the players' accounts.
func (m *Master) Players() *players.Accounts { return players.New(m.Store, m.Now, m.Settings) }

// Netlist returns the netlist.
func (m *Master) Netlist() *netlist.Netlist { return netlist.New(m.Store, m.Now, m.Log, m.Settings) }

// Function is the code of one row of the route table. Either field may be nil.
type Function struct {
	Handler http.Handler
	Job     func(context.Context) error
}
