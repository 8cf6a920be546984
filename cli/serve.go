package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/opence-serverless/master/cli/alarms"
	"github.com/opence-serverless/master/cli/certs"
	"github.com/opence-serverless/master/cli/pack"
	"github.com/opence-serverless/master/prober"
	"github.com/opence-serverless/master/shared/config"
	"github.com/opence-serverless/master/shared/master"
	"github.com/opence-serverless/master/shared/master/open"
	"github.com/opence-serverless/master/shared/ops/clock"
	"github.com/opence-serverless/master/shared/ops/health"
	"github.com/opence-serverless/master/shared/routes"
	"github.com/opence-serverless/master/shared/store"
	"github.com/opence-serverless/master/shared/web/api"
)

type serveCmd struct {
	kong.Plugins
	NoProber bool `help:"Don't probe game servers from this process. Run a separate prober instead."`

	hangups chan os.Signal
}

func (serveCmd) Help() string {
	return "The first start makes the master's database and key. Each flag under Settings overrides the same setting " +
		"in master.toml or in a MASTER_ variable.\n\n" + examples(
		"opence-master serve",
		`opence-master serve --name "EU Master" --public-url https://master.example.org --trusted-proxies 127.0.0.1`)
}

func (c *serveCmd) Run(ctx context.Context, e *env) error {
	e.sources.flags = flagValues(c.Plugins[0])
	// Tools that renew certificates send SIGHUP, which would otherwise end the process.
	c.hangups = make(chan os.Signal, 1)
	signal.Notify(c.hangups, syscall.SIGHUP)
	defer signal.Stop(c.hangups)
	return c.serve(ctx, e, func(*master.Master) {})
}

// serve runs the master until ctx ends. It calls ready once requests are accepted.
func (c *serveCmd) serve(ctx context.Context, e *env, ready func(*master.Master)) error {
	if e.stack != "" {
		return usageError("serve runs a master here, and takes no --stack")
	}
	e.ignoreRunningServe = true
	settings, err := e.settings(ctx)
	if err != nil {
		return err
	}
	if err := open.CheckNotLost(settings); err != nil {
		return err
	}
	watcher := alarms.NewWatcher()
	e.opener.AlsoLog = watcher
	m, err := openOrCreate(ctx, e)
	if err != nil {
		return err
	}
	if _, err := m.SecretKey(ctx); err != nil {
		return &config.Error{Setting: config.Key, Problem: "must be set, because serve signs lists"}
	}
	listener, keeper, err := listen(ctx, m.Settings)
	if err != nil {
		return err
	}
	defer listener.Close()
	line, err := m.Line(ctx)
	if err != nil {
		return err
	}

	ctx = store.LogDamage(ctx, m.Log) // where the alarms see it
	// Before any job or request meets what a wrong clock wrote.
	if err := m.Watch().Repair(ctx); err != nil {
		m.Log.Error("the clock could not be checked", "error", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	if m.Settings.Probe && !c.NoProber {
		socket, err := prober.Listen(m.Settings.Probing.Listen)
		if err != nil {
			return err
		}
		group.Go(func() error { return prober.OnStore(m, socket).Run(ctx) })
	}
	run, recordErr := recordRun(m.Settings, e.sources, m.Log)
	if recordErr != nil {
		e.warnf("other commands won't know serve's flags and variables: %v", recordErr)
	} else {
		recordAgain := func(context.Context) error { return run.recordAgain(m.Settings) }
		group.Go(repeat(ctx, m.Log, "settings record", time.Second, recordAgain))
	}
	warnOfMissingSetup(ctx, e.output, m)
	if keeper != nil {
		go keeper.Run(ctx, m.Log, c.hangups) // not in the group, since it may be slow to stop
	}
	group.Go(func() error {
		watcher.Run(ctx, m.Log, alarms.Sender{Settings: m.Settings, Secrets: m.Secrets}.Send)
		return nil
	})
	if m.Settings.BackupDays > 0 {
		group.Go(repeat(ctx, m.Log, "backup", pack.CheckEvery, backupJob(m, e.sources)))
	}
	router := api.NewRouter(m.Web)
	for _, row := range routes.All() {
		f := FunctionOf(row)(m)
		router.Add(row, f.Handler)
		if row.Scheduled(m.Settings) {
			every := row.Schedule.Every
			if row.Schedule.Local != nil {
				every = row.Schedule.Local(m.Settings)
			}
			if row.Name == routes.Upkeep.Name {
				f.Job = alarms.WatchUpkeep(ctx, m.Log, every, f.Job)
			}
			group.Go(repeat(ctx, m.Log, row.Name, every, m.Monitor.Track(row.Name, every, f.Job)))
		}
	}
	if os.Getenv("GOGC") == "" { // the owner's own setting stands
		group.Go(repeat(ctx, m.Log, "collector", time.Second, tuneCollector))
	}
	if !m.Settings.OnDynamoDB() {
		group.Go(watchDatabase(ctx, m.Settings.DB))
	}
	group.Go(repeat(ctx, m.Log, "sweep", time.Minute, sweepJob(m)))
	checkWrites := func(ctx context.Context) error { return m.Monitor.CheckWrites(ctx, health.LocalCheckEvery) }
	_ = checkWrites(ctx) // so that no request sees the last run's overdue check; the loop logs a failure
	group.Go(repeat(ctx, m.Log, "write check", health.LocalCheckEvery, checkWrites))
	group.Go(func() error { return serveHTTP(ctx, m, listener, router) })

	e.printf("listening on %s", m.Settings.LocalURL())
	e.printf("masters.txt line: %s", line)
	ready(m)
	if err := group.Wait(); err != nil {
		return err // to the next start, this is a crash
	}
	if recordErr == nil {
		e.closers = append(e.closers, func() error { return run.recordStop(m.Settings) })
	}
	return nil
}

// backupJob returns the job that keeps the daily backups. Its failures have an alarm of their own.
func backupJob(m *master.Master, from sources) func(context.Context) error {
	daily := pack.Daily{
		Folder: m.Settings.BackupFolder(), Days: m.Settings.BackupDays, Master: m.Key.ID(), Store: m.Store, Now: m.Now,
		Contents: packer{from: from, settings: m.Settings, identity: m.Identity, secrets: m.Secrets}.contents,
	}
	run := func(ctx context.Context) error {
		// By a clock that is far ahead, every backup is overdue, and a new one would lack the links that seem expired.
		step, err := m.Watch().DoubtedStep(ctx)
		if err != nil || step > clock.MaxOutage {
			return err
		}
		daily.KeepOld = step > 0
		return daily.Run(ctx)
	}
	return func(ctx context.Context) error {
		if err := run(ctx); err != nil && ctx.Err() == nil {
			m.Log.Error(routes.FailingBackup.Message, "error", err)
		}
		return nil
	}
}

// listen opens the master's port, and notes in the settings which it got. For plain HTTP the keeper is nil.
func listen(ctx context.Context, s *config.Settings) (listener net.Listener, keeper *certs.Keeper, err error) {
	if s.ServesTLS() {
		keeper, err = certs.New(s)
		if err != nil {
			return nil, nil, err
		}
	}
	// The server's timeouts end dead connections. TCP's keep-alive would cost each new one four system calls.
	listener, err = (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", s.Listen)
	if errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w: a port below 1024 needs special permission: run the master with opence-master.service, "+
			"which grants it, or use a higher port", err)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("MASTER_LISTEN: %w", err)
	}
	s.Listen = listener.Addr().String()
	listener = api.GatherWrites(listener)
	if keeper != nil {
		listener = tls.NewListener(listener, keeper.TLSConfig())
	}
	return listener, keeper, nil
}

// serveHTTP answers requests until ctx ends, and gives the last of them 3 seconds.
func serveHTTP(ctx context.Context, m *master.Master, listener net.Listener, handler http.Handler) error {
	requests := context.WithoutCancel(ctx)
	server := &http.Server{
		Handler: handler, ConnContext: api.WithConn, MaxHeaderBytes: 16 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second,
		WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return requests },
		ErrorLog:    log.New(io.Discard, "", 0), // its lines name callers' addresses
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
	ctx, cancel := context.WithTimeout(requests, 3*time.Second)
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
