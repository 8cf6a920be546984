package cli

import (
	"context"

	"github.com/opence-serverless/master/shared/backup"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/distribution"
	"github.com/opence-serverless/master/shared/history"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/netlist"
	"github.com/opence-serverless/master/shared/players"
	"github.com/opence-serverless/master/shared/registry"
	"github.com/opence-serverless/master/shared/registry/applications"
	"github.com/opence-serverless/master/shared/servers"
	"github.com/opence-serverless/master/shared/servers/lookup"
	"github.com/opence-serverless/master/shared/servers/status"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/pagetext"
	"github.com/opence-serverless/master/shared/web/sessions"
)

// providers returns a function for each type that a command's Run may take as a
// parameter. kong calls only those that the chosen command needs.
func (e *env) providers(ctx context.Context) []any {
	return []any{
		func() context.Context { return ctx },
		func() *env { return e },
		func() *output { return e.output },
		func() terminal { return terminal{stdin: e.stdin, stderr: e.stderr} },
		e.actor,
		func() (*config.Settings, error) { return e.settings(ctx) },
		func() (awsAccount, error) { return e.account(ctx) },
		func() (*distribution.Switch, error) { return e.openSwitch(ctx) },

		fromMaster(ctx, e, func(m *master.Master) store.Store { return m.Store }),
		// The vault comes with the master, so that a command run in the wrong folder leaves no secret there.
		fromMaster(ctx, e, func(m *master.Master) config.Vault { return m.Vault }),
		fromMaster(ctx, e, func(m *master.Master) *config.Secrets { return m.Secrets }),
		fromMaster(ctx, e, func(m *master.Master) *config.Identity { return m.Identity }),
		fromMaster(ctx, e, func(m *master.Master) *registry.Registry { return m.Registry }),
		fromMaster(ctx, e, func(m *master.Master) *applications.Applications { return m.Applications }),
		fromMaster(ctx, e, func(m *master.Master) *servers.Servers { return m.Servers }),
		fromMaster(ctx, e, func(m *master.Master) *history.History { return m.History }),
		fromMaster(ctx, e, func(m *master.Master) *status.Reporter { return m.Status }),
		fromMaster(ctx, e, func(m *master.Master) *players.Accounts { return m.Players() }),
		fromMaster(ctx, e, func(m *master.Master) *netlist.Netlist { return m.Netlist() }),
		fromMaster(ctx, e, func(m *master.Master) *sessions.Sessions { return sessions.New(m.Store, m.Now) }),
		fromMaster(ctx, e, func(m *master.Master) *pagetext.Texts { return pagetext.New(m.Store, m.Now) }),
		fromMaster(ctx, e, newNames),
		fromMaster(ctx, e, func(m *master.Master) *backup.Importer {
			return &backup.Importer{
				Self: m.Key.ID(), Settings: m.Settings, Registry: m.Registry, Store: m.Store, Now: m.Now, Log: m.Log,
				Servers: m.Servers,
			}
		}),
	}
}

func newNames(m *master.Master) *lookup.Names {
	return lookup.New(m.Store, m.Registry, m.Applications, m.Servers)
}

// fromMaster returns a provider that opens the master and picks one part of it.
// It doesn't take the master from kong, which would put a type's name before the error.
func fromMaster[T any](ctx context.Context, e *env, pick func(*master.Master) T) func() (T, error) {
	return func() (part T, err error) {
		m, err := e.master(ctx)
		if err != nil {
			return part, err
		}
		return pick(m), nil
	}
}
