package cli_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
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

// lastingAddress returns a free address that stays free between two runs of serve. Its port is below those
// that the system hands out to other tests.
func lastingAddress(t *testing.T) string {
	for range 100 {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.N(10000)))
		if err == nil && listener.Close() == nil {
			return listener.Addr().String()
		}
	}
	t.Fatal("no port is free")
	return ""
}

func TestAServeThatCrashedRaisesAnAlarmWhenItIsBack(t *testing.T) {
	f, wantAlarm := initFolderWithWebhook(t)
	alarmTime := func() string {
		return regexp.MustCompile(`"crash_alarm_at":"[^"]+"`).FindString(f.read("master.db.serve"))
	}
	samePort := "--listen=" + lastingAddress(t)
	_, stop := f.serve(samePort)
	stop()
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
