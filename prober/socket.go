package prober

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/opence-serverless/master/shared/ops/sleep"
	"github.com/opence-serverless/master/shared/protocol"
)

// Socket is the part of a UDP socket that a prober uses.
type Socket interface {
	ReadFromUDPAddrPort(packet []byte) (int, netip.AddrPort, error)
	WriteToUDPAddrPort(packet []byte, to netip.AddrPort) (int, error)
	Close() error
}

// Listen opens a prober's socket.
func Listen(address string) (*net.UDPConn, error) {
	local, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, fmt.Errorf("MASTER_PROBE_LISTEN: %w", err)
	}
	socket, err := net.ListenUDP("udp", local)
	if err != nil {
		return nil, fmt.Errorf("MASTER_PROBE_LISTEN: %w", err)
	}
	_ = socket.SetReadBuffer(4 << 20) // if this is refused, the system's own size will do
	return socket, nil
}

// readAnswers reads answers until the socket is closed.
func (p *Prober) readAnswers(ctx context.Context) error {
	// Room for any datagram, since Windows reports one that doesn't fit as an error.
	packet := make([]byte, 1<<16)
	for {
		n, from, err := p.Socket.ReadFromUDPAddrPort(packet)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return errors.New("the prober's socket was closed")
		case err != nil:
			sleep.For(ctx, time.Millisecond) // so that a lasting error doesn't make a busy loop
			continue
		}
		if p.stun.answeredBy(packet[:n]) {
			p.pending.heardFromInternet()
			continue
		}
		answer, valid := protocol.ParseProbeAnswer(packet[:n])
		if !valid {
			p.Work.Dropped(Malformed)
			continue
		}
		switch answered := p.pending.match(answer, from); {
		case answered == nil:
			p.Work.Dropped(Stray)
		case answered.round != nil:
			p.report(ctx, answered.round, answered.outcome)
		}
	}
}
