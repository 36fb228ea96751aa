package redisstore

import (
	"time"

	"golang.org/x/sys/unix"
)

// uptime reads CLOCK_MONOTONIC, which on macOS runs on during sleep.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}

func unacknowledged(socket int) (bytes int, err error) {
	return unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_NWRITE)
}
