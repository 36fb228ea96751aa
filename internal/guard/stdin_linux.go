package guard

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// pollHangUp asks poll for the end of a pipe's or a socket's writer.
const pollHangUp = unix.POLLHUP | unix.POLLRDHUP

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

// parentsPartIn reports whether the parent process has a pipe as its own stdin, and whether it can write to it.
// A parent that guard may not look into, such as sudo or sshd, is taken to share it.
func parentsPartIn(pipe fs.FileInfo) (shares, writes bool) {
	dir := "/proc/" + strconv.Itoa(os.Getppid()) + "/fd/"
	descriptors, err := os.ReadDir(dir)
	if err != nil || !pid.HasTable() {
		return true, false
	}
	for _, descriptor := range descriptors {
		open, err := os.Stat(dir + descriptor.Name())
		if errors.Is(err, fs.ErrPermission) {
			return true, false
		}
		if err == nil && os.SameFile(open, pipe) {
			// The permissions of the link are the mode in which the descriptor was opened.
			link, err := descriptor.Info()
			shares, writes = shares || descriptor.Name() == "0", writes || err == nil && link.Mode()&0o200 != 0
		}
	}
	return shares, writes
}
