//go:build !linux

package api

import "syscall"

// cork does nothing, since TCP_CORK is Linux's.
func cork(syscall.RawConn, bool) {}
