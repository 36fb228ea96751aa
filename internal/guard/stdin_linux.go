package guard

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// watchReads returns a file that has something to read once any process has taken bytes from the stream.
// It is nil where that cannot be had, as for a pipe that another user made.
func watchReads(stream *os.File) (events *os.File) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	events = os.NewFile(uintptr(fd), "inotify")
	withDescriptor(stream, func(watched int) {
		_, err = unix.InotifyAddWatch(fd, "/proc/self/fd/"+strconv.Itoa(watched), unix.IN_ACCESS|unix.IN_ONESHOT)
	})
	if err != nil {
		_ = events.Close()
		return nil
	}
	return events
}
