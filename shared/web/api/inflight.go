package api

import (
	"cmp"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/opence-serverless/master/shared/ops/ratelimit"
)

const (
	// maxInFlight bounds the memory of the answers that callers have yet to read: some 35 full lists.
	maxInFlight = 16 << 20
	// smallAnswer fits a socket's buffer, so writing it doesn't wait for the caller.
	smallAnswer = 16 << 10
)

// inFlight is the large answers that are being written. When they pass maxInFlight, the oldest of the caller
// who holds the most are cut off. A body that many callers are sent counts once.
type inFlight struct {
	mu      sync.Mutex
	answers []*answer // oldest first
	readers map[*byte]int
	bytes   int
}

type answer struct {
	caller netip.Addr
	body   []byte
	w      http.ResponseWriter
}

func (f *inFlight) add(a *answer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers == nil {
		f.readers = map[*byte]int{}
	}
	f.answers = append(f.answers, a)
	f.readers[&a.body[0]]++
	if f.readers[&a.body[0]] == 1 {
		f.bytes += len(a.body)
	}
	for f.bytes > maxInFlight && len(f.readers) > 1 {
		oldest := f.oldestOfLargestHolder()
		// If this fails, the connection has ended already.
		_ = http.NewResponseController(oldest.w).SetWriteDeadline(time.Unix(1, 0))
		f.forget(oldest)
	}
}

func (f *inFlight) oldestOfLargestHolder() *answer {
	held := map[netip.Addr]int{}
	for _, a := range f.answers {
		held[a.caller] += len(a.body) / f.readers[&a.body[0]]
	}
	return slices.MaxFunc(f.answers, func(a, b *answer) int { return held[a.caller] - held[b.caller] })
}

func (f *inFlight) done(a *answer) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forget(a)
}

func (f *inFlight) forget(a *answer) {
	i := slices.Index(f.answers, a)
	if i < 0 {
		return
	}
	f.answers = slices.Delete(f.answers, i, i+1)
	f.readers[&a.body[0]]--
	if f.readers[&a.body[0]] == 0 {
		delete(f.readers, &a.body[0])
		f.bytes -= len(a.body)
	}
}

// countedWriter counts its large writes as in flight while they last, and sends them in few system calls.
type countedWriter struct {
	http.ResponseWriter
	inFlight *inFlight
	caller   netip.Addr
	conn     *gatheringConn // may be nil
}

func (w countedWriter) Write(body []byte) (int, error) {
	if len(body) > smallAnswer {
		a := &answer{caller: ratelimit.Network(w.caller), body: body, w: w.ResponseWriter}
		w.inFlight.add(a)
		defer w.inFlight.done(a)
	}
	if len(body) <= oneWrite || w.conn == nil {
		return w.ResponseWriter.Write(body)
	}
	w.conn.gather()
	written, err := w.ResponseWriter.Write(body)
	return written, cmp.Or(err, w.conn.flush())
}

// Unwrap is for http.ResponseController.
func (w countedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
