package section

import (
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// awaitExit returns when the process may have ended, and at the latest after the limit.
func awaitExit(process pid.Identity, limit time.Duration) {
	fd, err := unix.PidfdOpen(process.PID, 0)
	if err == nil {
		defer unix.Close(fd)
	}
	// The check follows the opening, so the descriptor cannot be that of a later owner of the pid.
	if liveness := process.Liveness(); liveness == pid.Alive && err == nil {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(limit.Milliseconds()))
	} else if liveness != pid.Dead {
		time.Sleep(lookEvery)
	}
}
