// Package master joins the parts that one process of a master needs. Every
// function, job and command starts from a Master.
package master

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/ops/metrics"
	"github.com/opence-serverless/master/shared/ops/ratelimit"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/list"
	"github.com/opence-serverless/master/shared/servers/probing"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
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
}

// Master is one process's view of a master.
type Master struct {
	Parts
	Registry *registry.Registry
	Servers  *servers.Servers
	List     *list.Cache
	Probes   *probing.Probes
	Status   *status.Reporter
	Metrics  *metrics.Recorder
	// ListLimit is the budget, by address, that the public routes share.
	ListLimit *ratelimit.Limiter

	mu     sync.Mutex
	stored map[config.Name]storedValue
}

// New joins the parts. It makes no call.
func New(p Parts) *Master {
	m := &Master{Parts: p, stored: map[config.Name]storedValue{}}
	m.Registry = registry.New(p.Store, p.Now, p.Log, p.Settings, p.Key.ID())
	m.Servers = servers.New(p.Store, p.Now, p.Log, p.Settings, m.Registry)
	m.List = list.New(p.Store, p.Now, p.Settings, m.Servers)
	m.Probes = probing.New(p.Store, p.Now, p.Settings, m.Servers)
	m.Status = status.New(p.Store, p.Now, m.Registry, m.Servers)
	m.Metrics = metrics.NewRecorder(p.Store, p.Now, p.Log)
	m.ListLimit = m.Limiter("list requests", p.Settings.ListRate)
	return m
}

// NewLog returns the log that the settings ask for.
func NewLog(w io.Writer, s *config.Settings) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: s.LogLevel}))
}

// Limiter returns a budget of so many requests a minute. what names them, in the plural.
func (m *Master) Limiter(what string, perMinute int) *ratelimit.Limiter {
	return ratelimit.New(m.Store, m.Now, m.Log, what, perMinute)
}

// Envelope returns the beginning of a body signed at the given time.
func (m *Master) Envelope(at time.Time) protocol.Envelope {
	return protocol.Envelope{Protocol: protocol.Version, Master: protocol.MasterInfo{Name: m.Settings.Name, KeyID: m.Key.ID(), Time: at.Unix()}}
}

// Function is the code of one row of the route table. Either half may be nil.
type Function struct {
	Handler http.Handler
	Job     func(context.Context) error
}

// pulseEvery keeps a job that runs each second from writing a pulse as often.
const pulseEvery = 30 * time.Second

// Pulsing returns job, made to leave a pulse and its counts behind it. The
// result must not be called concurrently.
func (m *Master) Pulsing(name string, every time.Duration, job func(context.Context) error) func(context.Context) error {
	var lastBeat time.Time
	var lastTrouble string
	return func(ctx context.Context) error {
		err := job(ctx)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		m.Metrics.FlushIfDue(ctx)
		var trouble string
		if err != nil {
			trouble = "its last run failed: see the log"
		}
		if now := m.Now(); trouble != lastTrouble || now.Sub(lastBeat).Abs() >= pulseEvery {
			if beatErr := health.Beat(ctx, m.Store, now, name, max(every, pulseEvery), trouble); beatErr != nil {
				return errors.Join(err, fmt.Errorf("recording the pulse: %w", beatErr))
			}
			lastBeat, lastTrouble = now, trouble
		}
		return err
	}
}
