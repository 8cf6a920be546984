package api

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

const (
	// oneWrite is the size of net/http's buffer. It sends a longer answer in two writes, and TLS in one for each 16 kB.
	oneWrite = 4 << 10
	// maxGathered is room for one TLS record. A caller who reads slowly holds no more than this.
	maxGathered = 18 << 10
)

// GatherWrites returns a listener whose connections can join several writes into one system call.
// The Router does that for long answers, if the http.Server's ConnContext is WithConn.
func GatherWrites(listener net.Listener) net.Listener { return gatheringListener{listener} }

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, isTCP := conn.(*net.TCPConn); isTCP {
		return &gatheringConn{TCPConn: tcp}, nil
	}
	return conn, err
}

// gatheringConn holds back writes between gather and flush, for as long as they fit its buffer.
type gatheringConn struct {
	*net.TCPConn
	mu   sync.Mutex // TLS may also write while it reads or closes
	held *[]byte    // nil unless it is gathering
}

var gatherBuffers = sync.Pool{New: func() any { return new(make([]byte, 0, maxGathered)) }}

func (c *gatheringConn) gather() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held, _ = gatherBuffers.Get().(*[]byte)
}

func (c *gatheringConn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.TCPConn.Write(data)
	}
	held := *c.held
	if len(held)+len(data) <= maxGathered {
		*c.held = append(*c.held, data...)
		return len(data), nil
	}
	*c.held = held[:0]
	sent, err := (&net.Buffers{held, data}).WriteTo(c.TCPConn)
	return max(0, int(sent)-len(held)), err
}

// flush sends what is held, and stops gathering.
func (c *gatheringConn) flush() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(*c.held) > 0 {
		_, err = c.TCPConn.Write(*c.held)
	}
	*c.held = (*c.held)[:0]
	gatherBuffers.Put(c.held)
	c.held = nil
	if err != nil {
		// net/http believes that these bytes were sent, and would use the connection for another answer.
		_ = c.Close()
	}
	return err
}

type connKey struct{}

// WithConn is an http.Server's ConnContext. See GatherWrites.
func WithConn(ctx context.Context, conn net.Conn) context.Context {
	if secure, isTLS := conn.(*tls.Conn); isTLS {
		conn = secure.NetConn()
	}
	return context.WithValue(ctx, connKey{}, conn)
}

// connOf returns the connection of a request that has one to itself, if it can gather writes.
func connOf(r *http.Request) *gatheringConn {
	if r.ProtoMajor != 1 {
		return nil
	}
	conn, _ := r.Context().Value(connKey{}).(*gatheringConn)
	return conn
}
