package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"
)

// crashes runs serve, and leaves the record of its run as a kill or a power cut would.
func (f folder) crashes(flags ...string) {
	_, stop := f.serve(flags...)
	running := f.read("master.db.serve")
	stop()
	f.write("master.db.serve", running)
}

// initFolderWithWebhook returns a new master's folder, and a check of the next alarm that its owner gets.
func initFolderWithWebhook(t *testing.T) (f folder, wantAlarm func(name string)) {
	posted := make(chan string, 10)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posted <- string(body)
	}))
	t.Cleanup(webhook.Close)
	return initFolder(t).with("MASTER_ALARM_WEBHOOK=" + webhook.URL), func(name string) {
		t.Helper()
		select {
		case alarm := <-posted:
			if !strings.Contains(alarm, "Alarm "+name) {
				t.Errorf("the owner got %s", alarm)
			}
		case <-time.After(20 * time.Second):
			t.Fatal("the owner got no alarm")
		}
	}
}

func TestAServeThatCrashedRaisesAnAlarmWhenItIsBack(t *testing.T) {
	f, wantAlarm := initFolderWithWebhook(t)
	alarmTime := func() string {
		return regexp.MustCompile(`"crash_alarm_at":"[^"]+"`).FindString(f.read("master.db.serve"))
	}
	url, stop := f.serve()
	stop()
	samePort := "--listen=" + strings.TrimPrefix(url, "http://")
	f.crashes(samePort)
	if alarmTime() != "" {
		t.Fatal("a clean stop counted as a crash")
	}

	_, stop = f.serve(samePort)
	wantAlarm("crashed")
	first := alarmTime()
	stop()

	f.crashes(samePort)
	f.serve(samePort)
	if first == "" || alarmTime() != first {
		t.Errorf("a second crash at once moved the alarm from %s to %s", first, alarmTime())
	}
}
