package redisstore

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// uptime reads CLOCK_MONOTONIC, which on macOS runs on during sleep.
func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}

// freeHead does nothing: the space comes back when the job ends.
func freeHead(*os.File, int64) {}
