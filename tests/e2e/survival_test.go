package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/opence-serverless/master/shared/protocol"
	"github.com/opence-serverless/master/shared/protocol/gamesim"
	"github.com/opence-serverless/master/tests/blackbox"
)

func TestKillingServeLosesNoAcknowledgedDecision(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite, "PROBE=off", "PUBLISH_MIN_INTERVAL=0")
	var acknowledged sync.Map // of key ids
	for range 3 {
		var keys []protocol.SecretKey
		for range 4 {
			_, key := m.Publisher()
			keys = append(keys, key)
		}
		serve := m.Serve()
		var added atomic.Int32
		var load sync.WaitGroup
		for _, key := range keys {
			c := m.Client(key)
			load.Go(func() { // heartbeats, whose commits aren't synced, until the master dies
				game := gamesim.NewGame(c, "main")
				for err := error(nil); err == nil; {
					_, err = game.Publish(t.Context())
				}
			})
			load.Go(func() {
				for range protocol.MaxActiveKeys - 1 {
					fresh := protocol.GenerateKey().Public()
					answer, err := c.Signed(t.Context(), http.MethodPost, "/v1/keys",
						fmt.Appendf(nil, `{"public_key":%q}`, fresh))
					if errors.Join(err, answer.Err()) != nil {
						return
					}
					acknowledged.Store(fresh.ID(), nil)
					if added.Add(1) == 12 {
						serve.Signal(os.Kill) // with others' decisions in flight
					}
				}
			})
		}
		blackbox.Eventually(t, "twelve keys are added", func() bool { return added.Load() >= 12 })
		load.Wait()
	}
	publishers, trail := m.Must("list-publishers"), m.Must("audit", "--limit", "0", "add key")
	acknowledged.Range(func(id, _ any) bool {
		if text := fmt.Sprint(id); !strings.Contains(publishers, text) || !strings.Contains(trail, text) {
			t.Errorf("key %s was acknowledged, and is lost or has no audit entry", text)
		}
		return true
	})
}

func TestSlowAndEndlessRequestsAreCutOff(t *testing.T) {
	t.Parallel()
	m := blackbox.New(t, blackbox.SQLite)
	m.Serve()
	const start = "PUT /v1/servers/0000000000000000 HTTP/1.1\r\nHost: master\r\n"
	var callers sync.WaitGroup
	for what, c := range map[string]struct {
		head, repeated string
		pause          time.Duration
	}{
		"silence":         {pause: time.Second},
		"slow headers":    {start, "X: y\r\n", 300 * time.Millisecond},
		"a slow body":     {start + "Content-Length: 16000\r\n\r\n", " ", 300 * time.Millisecond},
		"endless headers": {start, "X: " + strings.Repeat("y", 4000) + "\r\n", 0},
		"an endless body": {
			start + "Transfer-Encoding: chunked\r\n\r\n", "1000\r\n" + strings.Repeat(" ", 0x1000) + "\r\n", 0,
		},
		"a vast body": {start + "Content-Length: 99999999999\r\n\r\n", strings.Repeat(" ", 4096), 0},
	} {
		callers.Go(func() {
			conn := must(net.Dial("tcp", strings.TrimPrefix(m.URL, "http://")))
			defer conn.Close()
			ctx, cutOff := context.WithTimeout(t.Context(), 2*time.Minute) // only a master that never hangs up meets this
			go func() {
				defer cutOff()
				_, _ = io.Copy(io.Discard, conn)
			}()
			// More than the kernel's buffers hold, so the master must have read it.
			const taken = 64 << 20
			sent, err := io.WriteString(conn, c.head)
			for n := 0; err == nil && ctx.Err() == nil && sent < taken; sent += n {
				time.Sleep(c.pause)
				n, err = io.WriteString(conn, c.repeated)
			}
			if errors.Is(ctx.Err(), context.DeadlineExceeded) || sent >= taken {
				t.Errorf("%s: the master is still listening, after %d bytes", what, sent)
			}
		})
	}
	callers.Wait()
	blackbox.Listed(t, m.Client(protocol.SecretKey{}))
}
