package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store/sqlite"
	"github.com/opence-serverless/master/shared/web/api"
)

type serveCmd struct {
	kong.Plugins
	NoProber bool `help:"Leave probing to a separate prober."`
}

func (serveCmd) Help() string {
	return "Each flag under Settings overrides its MASTER_ variable. " +
		"On first start it makes the database and the key.\n\n" + examples(
		"opence-master serve",
		`opence-master serve --name "EU Master" --public-url https://master.example.org --trusted-proxies 127.0.0.1`)
}

func (c *serveCmd) Run(ctx context.Context, e *env) error {
	e.environ = slices.Concat(e.environ, flagEnviron(c.Plugins[0]))
	return c.serve(ctx, e, func(*master.Master) {})
}

// serve runs the master until ctx ends. It calls ready once requests are accepted.
func (c *serveCmd) serve(ctx context.Context, e *env, ready func(*master.Master)) error {
	if e.stack != "" {
		return usageError("serve runs a master here, and takes no --stack")
	}
	if err := ensureKey(ctx, e); err != nil {
		return err
	}
	m, err := e.master(ctx)
	if err != nil {
		return err
	}
	if _, err := m.SecretKey(ctx); err != nil {
		return &config.Error{Setting: config.Key, Problem: "must be set, because serve signs lists"}
	}
	listener, err := listen(ctx, m.Settings)
	if err != nil {
		return err
	}
	defer listener.Close()
	line, err := m.Line(ctx)
	if err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	if m.Settings.Probe && !c.NoProber {
		socket, err := prober.Listen(m.Settings.Probing.Listen)
		if err != nil {
			return err
		}
		group.Go(func() error { return prober.OnStore(m, socket).Run(ctx) })
	}
	router := api.NewRouter(m.Web)
	for _, row := range routes.All() {
		f := functions[row.Name](m)
		router.Add(row, f.Handler)
		if row.Scheduled(m.Settings) {
			every := row.Schedule.Every
			if row.Schedule.Local != nil {
				every = row.Schedule.Local(m.Settings)
			}
			group.Go(repeat(ctx, m.Log, row.Name, every, m.Monitor.Track(row.Name, every, f.Job)))
		}
	}
	if db, ok := m.Store.(*sqlite.Store); ok {
		group.Go(repeat(ctx, m.Log, "sweep", time.Minute, db.Sweep))
	}
	group.Go(func() error { return serveHTTP(ctx, m, listener, router) })

	e.printf("listening on %s", m.Settings.LocalURL())
	e.printf("masters.txt line: %s", line)
	ready(m)
	return group.Wait()
}

// ensureKey makes the master's database and key on first start, and says so.
func ensureKey(ctx context.Context, e *env) error {
	settings, err := e.settings(ctx)
	if err != nil {
		return err
	}
	e.opener.Create = true
	made, err := e.opener.EnsureKey(ctx)
	if made {
		e.printf("made the master's key, %s: back it up, because players pin it", settings.Key)
	}
	return err
}

// listen opens the master's port, and notes in the settings which it got.
func listen(ctx context.Context, s *config.Settings) (net.Listener, error) {
	var certificate tls.Certificate
	if s.TLSCert != "" {
		var err error
		certificate, err = tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
		if err != nil {
			return nil, &config.Error{Setting: "TLS_CERT", Problem: "and MASTER_TLS_KEY can't be used: " + err.Error()}
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.Listen)
	if err != nil {
		return nil, fmt.Errorf("MASTER_LISTEN: %w", err)
	}
	s.Listen = listener.Addr().String()
	if s.TLSCert != "" {
		tlsConfig := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
		listener = tls.NewListener(listener, tlsConfig)
	}
	return listener, nil
}

// serveHTTP answers requests until ctx ends, and gives the last of them 3 seconds.
func serveHTTP(ctx context.Context, m *master.Master, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: 16 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second,
		WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute,
		ErrorLog: log.New(io.Discard, "", 0), // its lines name callers' addresses
	}
	if m.Settings.LogAddresses {
		server.ErrorLog = slog.NewLogLogger(m.Log.Handler(), slog.LevelWarn)
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	m.Metrics.Flush(ctx)
	return nil
}

// repeat returns a loop that runs job now, and then on its schedule until ctx ends.
func repeat(
	ctx context.Context, logger *slog.Logger, name string, every time.Duration, job func(context.Context) error,
) func() error {
	return func() error {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for {
			if err := job(ctx); err != nil && ctx.Err() == nil {
				logger.Error("a job failed", "job", name, "error", err)
			}
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return nil
			}
		}
	}
}

// newSettingFlags returns a struct, for kong, with a flag for each setting that
// isn't secret. A flag's value would show in the list of processes.
func newSettingFlags() any {
	var fields []reflect.StructField
	for _, s := range config.All() {
		if s.Secret {
			continue
		}
		flag, placeholder := strings.ReplaceAll(strings.ToLower(string(s.Name)), "_", "-"), "VALUE"
		if s.Default != "" && len(s.Default) <= 16 {
			placeholder = s.Default
		}
		fields = append(fields, reflect.StructField{
			Name: string(s.Name), Type: reflect.TypeFor[*string](),
			Tag: reflect.StructTag(fmt.Sprintf(`name:%q help:%q placeholder:%q group:"Settings"`, flag, s.Help,
				placeholder)),
		})
	}
	return reflect.New(reflect.StructOf(fields)).Interface()
}

// flagEnviron returns the flags that were given, as variables.
func flagEnviron(flags any) (environ []string) {
	for field, value := range reflect.ValueOf(flags).Elem().Fields() {
		if !value.IsNil() {
			environ = append(environ, config.Name(field.Name).Variable()+"="+value.Elem().String())
		}
	}
	return environ
}
