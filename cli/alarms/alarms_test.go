package alarms_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opence-serverless/master/cli/alarms"
	"github.com/opence-serverless/master/shared/discord/discordtest"
	"github.com/opence-serverless/master/shared/mastertest"
	"github.com/opence-serverless/master/shared/routes"
)

// owner gets a watcher's alarms, unless they are set to fail.
type owner struct {
	t   *testing.T
	log *slog.Logger

	mu   sync.Mutex
	got  []string
	fail error
}

func newOwner(t *testing.T) *owner {
	watcher := alarms.NewWatcher()
	o := &owner{t: t, log: slog.New(watcher)}
	go watcher.Run(t.Context(), o.log, func(_ context.Context, alarm routes.Alarm) error {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.fail == nil {
			o.got = append(o.got, alarm.Name)
		}
		return o.fail
	})
	return o
}

// want checks the alarms since its last call, and sets how later ones fail.
func (o *owner) want(names string, fail error) {
	o.t.Helper()
	synctest.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	if got := strings.Join(o.got, " "); got != names {
		o.t.Errorf("the owner got %q, want %q", got, names)
	}
	o.got, o.fail = nil, fail
}

func TestEveryAlarmOfTheStackIsSentUnderItsName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(t)
		all := []routes.Alarm{routes.UpkeepNotRunning, routes.BadCertificate, routes.FailingBackup, routes.Crashed}
		for _, f := range routes.All() {
			all = append(all, f.Alarms...)
		}
		for _, alarm := range all {
			time.Sleep(100 * time.Hour)
			o.log.With("peer", "x").Error(alarm.Message)
			o.want(alarm.Name, nil)
		}
		o.log.Warn("only a warning")
		o.want("", nil)
		o.log.Error("something else")
		o.want("errors", nil)
	})
}

func TestAnAlarmIsSentOnceUntilItHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(t)
		for range 20 {
			o.log.Error("a request failed")
			time.Sleep(14 * time.Minute)
		}
		o.want("errors", nil)
		time.Sleep(2 * time.Minute)
		o.log.Error("a request failed")
		o.want("errors", nil)
		for range 20 {
			o.log.Error(routes.FailingBackup.Message)
			time.Sleep(time.Hour)
		}
		o.want("failing-backup", nil)
	})
}

func TestAnAlarmThatDoesNotArriveIsSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(t)
		o.want("", errors.New("the network is down"))
		o.log.Error(routes.SilentProber.Message)
		o.log.Error("a request failed")
		time.Sleep(time.Hour)
		o.log.Error("a request failed")
		o.want("", nil)
		time.Sleep(time.Minute)
		o.want("silent-prober errors", nil)
	})
}

func TestUpkeepThatHangsRaisesAnAlarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := newOwner(t)
		job := alarms.WatchUpkeep(t.Context(), o.log, 5*time.Minute, func(context.Context) error { return io.EOF })
		for range 10 {
			if err := job(t.Context()); !errors.Is(err, io.EOF) {
				t.Fatalf("the job gave %v", err)
			}
			time.Sleep(5 * time.Minute)
		}
		o.want("", nil)
		time.Sleep(10 * time.Minute)
		o.want("upkeep-not-running", nil)
	})
}

func send(t *testing.T, settings ...string) error {
	m := mastertest.New(t, append(settings, "NAME=@everyone's")...)
	return alarms.Sender{Settings: m.Settings, Secrets: m.Secrets}.Send(t.Context(), routes.SilentProber)
}

func TestAnAlarmGoesToTheWebhookOrElseTheBotsChannel(t *testing.T) {
	bodies := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/hunter2" {
			http.Redirect(w, r, "/hunter2", http.StatusFound)
			return
		}
		bodies <- string(body)
	}))
	defer hook.Close()
	bot := discordtest.New(t)
	const text = "Alarm silent-prober on `@everyone's`: no prober is working."

	err := send(t, append(bot.Settings(), "ALARM_WEBHOOK="+hook.URL+"/hunter2")...)
	if err != nil || len(bodies) != 1 || len(bot.Posts()) != 0 {
		t.Fatalf("%v, with %d calls and the posts %v", err, len(bodies), bot.Posts())
	}
	body := <-bodies
	for _, want := range []string{`"content":"` + text, `"text":"` + text, `"parse":[]`} {
		if !strings.Contains(body, want) {
			t.Errorf("the webhook got %s, without %s", body, want)
		}
	}
	err = errors.Join(send(t, bot.Settings()...), send(t, append(bot.Settings(), "ALARM_WEBHOOK="+hook.URL+"/moved")...))
	if err != nil || strings.Count(fmt.Sprint(bot.Posts()), text) != 2 {
		t.Errorf("%v, with the posts %v", err, bot.Posts())
	}
	if err := send(t); !errors.Is(err, alarms.ErrNowhere) {
		t.Errorf("with nowhere to go: %v", err)
	}
	hook.Close()
	if err := send(t, "ALARM_WEBHOOK="+hook.URL+"/hunter2"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a webhook that is down gave %v", err)
	}
}
