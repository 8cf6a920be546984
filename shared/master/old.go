package master

import (
	"context"
	"time"

	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/web/api"
)

// These forward to the parts that replace them, until no caller is left.

// WebEnv is m.Web.
func (m *Master) WebEnv() *api.Env { return m.Web }

// Stored is m.Secrets.Get.
func (m *Master) Stored(ctx context.Context, name config.Name) (string, error) {
	return m.Secrets.Get(ctx, name)
}

// Signer is m.Identity.SecretKey.
func (m *Master) Signer(ctx context.Context) (protocol.SecretKey, error) { return m.SecretKey(ctx) }

// Health is m.Monitor.Report.
func (m *Master) Health(ctx context.Context) (protocol.Health, error) { return m.Monitor.Report(ctx) }

// Pulsing is m.Monitor.Track.
func (m *Master) Pulsing(name string, every time.Duration, job func(context.Context) error) func(context.Context) error {
	return m.Monitor.Track(name, every, job)
}

// LinkingOn is m.Secrets.LinkingOn.
func (m *Master) LinkingOn(ctx context.Context) (bool, error) { return m.Secrets.LinkingOn(ctx) }

// NetlistOn is m.Secrets.NetlistOn.
func (m *Master) NetlistOn(ctx context.Context) (bool, error) { return m.Secrets.NetlistOn(ctx) }

// LocalURL is s.LocalURL.
func LocalURL(s *config.Settings) string { return s.LocalURL() }
