package api

import "syscall"

// cork makes a socket hold back packets that are not full, or sends what it has held. A failure costs only speed.
func cork(socket syscall.RawConn, hold bool) {
	value := 0
	if hold {
		value = 1
	}
	_ = socket.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_CORK, value) })
}
