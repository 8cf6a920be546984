package api

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"syscall"
)

// oneWrite is the size of net/http's buffer. It sends a longer answer in two writes, and TLS in one for each 16 kB.
const oneWrite = 4 << 10

type socketKey struct{}

// WithSocket is an http.Server's ConnContext. It lets the Router send those writes in as few packets as it can.
func WithSocket(ctx context.Context, conn net.Conn) context.Context {
	if secure, isTLS := conn.(*tls.Conn); isTLS {
		conn = secure.NetConn()
	}
	tcp, isTCP := conn.(*net.TCPConn)
	if !isTCP {
		return ctx
	}
	socket, err := tcp.SyscallConn()
	if err != nil {
		return ctx
	}
	return context.WithValue(ctx, socketKey{}, socket)
}

func socketOf(r *http.Request) syscall.RawConn {
	socket, _ := r.Context().Value(socketKey{}).(syscall.RawConn)
	return socket
}
