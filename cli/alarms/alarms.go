// Package alarms tells the owner of a master under serve what AWS would e-mail. As on AWS, an alarm is an
// error in the log: it is sent once when it begins, and ends when the log has been quiet for a while.
package alarms

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/routes"
)

const (
	// minQuiet is the least time without its line that ends an alarm.
	minQuiet   = 15 * time.Minute
	retryAfter = time.Minute
)

// Watcher is a slog.Handler that notes each alarm that begins. Logging never waits for one to be sent.
type Watcher struct {
	wake chan struct{}

	mu       sync.Mutex
	lastSeen map[routes.Alarm]time.Time
	unsent   []routes.Alarm
}

// NewWatcher returns a watcher with no alarm on.
func NewWatcher() *Watcher {
	return &Watcher{wake: make(chan struct{}, 1), lastSeen: map[routes.Alarm]time.Time{}}
}

// Enabled implements slog.Handler.
func (w *Watcher) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

// WithAttrs implements slog.Handler. A line's attributes are never sent, since they may hold an address.
func (w *Watcher) WithAttrs([]slog.Attr) slog.Handler { return w }

// WithGroup implements slog.Handler.
func (w *Watcher) WithGroup(string) slog.Handler { return w }

// Handle implements slog.Handler.
func (w *Watcher) Handle(_ context.Context, line slog.Record) error {
	alarm, quiet := alarmOf(line.Message)
	w.mu.Lock()
	defer w.mu.Unlock()
	begins := time.Since(w.lastSeen[alarm]) > quiet
	w.lastSeen[alarm] = time.Now()
	if begins && !slices.Contains(w.unsent, alarm) {
		w.unsent = append(w.unsent, alarm)
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
	return nil
}

// alarmOf returns the alarm that an error's message raises, and how long a quiet ends it.
func alarmOf(message string) (routes.Alarm, time.Duration) {
	for _, f := range routes.All() {
		for _, alarm := range f.Alarms {
			if alarm.Message != message {
				continue
			}
			if f.Schedule == nil {
				return alarm, minQuiet
			}
			return alarm, max(minQuiet, 3*f.Schedule.Every)
		}
	}
	ofServe := []routes.Alarm{routes.UpkeepNotRunning, routes.BadCertificate, routes.FailingBackup, routes.Crashed}
	for _, alarm := range ofServe {
		if alarm.Message == message {
			return alarm, 3 * time.Hour // three runs of the slowest, the backup
		}
	}
	return routes.Errors, minQuiet
}

// WatchUpkeep wraps upkeep's job, which raises the alarms about all the others, so that one is raised if it hangs.
func WatchUpkeep(
	ctx context.Context, log *slog.Logger, every time.Duration, job func(context.Context) error,
) func(context.Context) error {
	watchdog := time.AfterFunc(3*every, func() { log.Error(routes.UpkeepNotRunning.Message) })
	context.AfterFunc(ctx, func() { watchdog.Stop() })
	return func(ctx context.Context) error {
		watchdog.Reset(3 * every)
		return job(ctx)
	}
}

// Run sends the alarms that begin until ctx ends, and keeps trying one that doesn't arrive.
func (w *Watcher) Run(ctx context.Context, log *slog.Logger, send func(context.Context, routes.Alarm) error) {
	for {
		w.mu.Lock()
		unsent := slices.Clone(w.unsent)
		w.mu.Unlock()
		var retry <-chan time.Time
		for _, alarm := range unsent {
			if err := send(ctx, alarm); err != nil && !errors.Is(err, ErrNowhere) {
				log.Warn("an alarm could not be sent, and will be tried again", "alarm", alarm.Name, "error", err)
				retry = time.After(retryAfter)
				break
			}
			w.mu.Lock()
			w.unsent = w.unsent[1:]
			w.mu.Unlock()
		}
		select {
		case <-w.wake:
		case <-retry:
		case <-ctx.Done():
			return
		}
	}
}
