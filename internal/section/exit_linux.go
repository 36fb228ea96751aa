package section

import (
	"errors"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// awaitExit returns when the process has ended, or at once on a kernel that has no pidfd.
func awaitExit(process pid.Identity) {
	fd, err := unix.PidfdOpen(process.PID, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	// The check follows the opening, so the descriptor cannot be that of a later owner of the pid.
	for process.Liveness() == pid.Alive {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}
