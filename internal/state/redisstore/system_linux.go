package redisstore

import (
	"time"

	"golang.org/x/sys/unix"
)

func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}

func unacknowledged(socket int) (bytes int, err error) {
	return unix.IoctlGetInt(socket, unix.SIOCOUTQ)
}
