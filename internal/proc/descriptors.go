package proc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// firstPrivateFD is above the descriptors that shell scripts name.
const firstPrivateFD = 10

// descriptors are copies made for one fork.
type descriptors []int

func (d *descriptors) close() {
	for _, fd := range *d {
		_ = unix.Close(fd)
	}
}

// duplicate reports a shortage as one. The kernel says EINVAL if the lowest number is itself past the limit.
func duplicate(fd uintptr, how, lowest int) (int, error) {
	copied, err := unix.FcntlInt(fd, how, lowest)
	if errors.Is(err, unix.EINVAL) {
		err = unix.EMFILE
	}
	return copied, err
}

// inherit makes a copy that the child keeps, at a number that nothing else has.
func (d *descriptors) inherit(file *os.File) error {
	fd, err := duplicate(file.Fd(), unix.F_DUPFD, firstPrivateFD)
	if err == nil {
		*d = append(*d, fd)
	}
	return err
}

// redirect makes a copy to become a standard stream. ForkExec may overwrite the number after the
// highest one that it is given, so that one must not be a descriptor that the child inherits.
func (d *descriptors) redirect(from uintptr) (uintptr, error) {
	for lowest := firstPrivateFD; ; {
		fd, err := duplicate(from, unix.F_DUPFD_CLOEXEC, lowest)
		if err != nil {
			return 0, err
		}
		*d = append(*d, fd)
		if flags, err := unix.FcntlInt(uintptr(fd+1), unix.F_GETFD, 0); err != nil || flags&unix.FD_CLOEXEC != 0 {
			return uintptr(fd), nil
		}
		lowest = fd + 2
	}
}

// SealDescriptors keeps what this process inherited from any process that it starts from now on.
// A worker that held its caller's pipe or lock would keep the caller waiting.
func SealDescriptors() {
	for _, fd := range InheritedDescriptors() {
		syscall.CloseOnExec(fd)
	}
}

// KeepForWriting checks that guard was given a descriptor to write to. Beyond stderr, no child will inherit it.
func KeepForWriting(fd int) error {
	mode, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || mode&unix.O_ACCMODE == unix.O_RDONLY || fd > 2 && !slices.Contains(InheritedDescriptors(), fd) {
		return fmt.Errorf("descriptor %d is not open for writing", fd)
	}
	if fd > 2 {
		syscall.CloseOnExec(fd)
	}
	return nil
}

// NamedPipeDescriptor finds in a command line the path of a pipe that guard has inherited, such as /dev/fd/63.
func NamedPipeDescriptor(line string) string {
	if !strings.Contains(line, "/fd/") {
		return ""
	}
	for _, match := range regexp.MustCompile(`/(?:dev|proc/self)/fd/(\d+)`).FindAllStringSubmatch(line, -1) {
		var stat unix.Stat_t
		fd, _ := strconv.Atoi(match[1])
		if slices.Contains(InheritedDescriptors(), fd) && unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFIFO {
			return match[0]
		}
	}
	return ""
}

// InheritedDescriptors lists those beyond stderr that a new process would be given.
func InheritedDescriptors() (inherited []int) {
	for _, fd := range possibleDescriptors() {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > 2 && flags&unix.FD_CLOEXEC == 0 {
			inherited = append(inherited, fd)
		}
	}
	return inherited
}

// InputOffsets tells how far each inherited file that is open only for reading has been read.
func InputOffsets() map[int]int64 {
	offsets := map[int]int64{}
	for _, fd := range InheritedDescriptors() {
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0); err == nil && flags&unix.O_ACCMODE == unix.O_RDONLY {
			offsets[fd], _ = unix.Seek(fd, 0, io.SeekCurrent)
		}
	}
	return offsets
}

// maxProbedFD bounds the search for descriptors where the system does not list them.
const maxProbedFD = 1 << 12

// possibleDescriptors lists the open descriptors or, as without /proc, every number that is worth a try.
func possibleDescriptors() (numbers []int) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		for fd := range maxProbedFD {
			numbers = append(numbers, fd)
		}
		return numbers
	}
	defer dir.Close()
	// On macOS, ReadDir examines each entry, and gives up at a kqueue.
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		numbers = append(numbers, fd)
	}
	return numbers
}

// Stream writes straight to a descriptor. Through os.Stderr, a closed pipe would kill guard
// before it had recorded the run.
type Stream int

// The standard streams.
const (
	Stdout Stream = 1
	Stderr Stream = 2
)

func (s Stream) Write(data []byte) (done int, err error) {
	for done < len(data) {
		n, err := unix.Write(int(s), data[done:])
		switch err {
		case nil:
			done += n
		case unix.EAGAIN:
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s), Events: unix.POLLOUT}}, -1)
		case unix.EINTR:
		default:
			return done, err
		}
	}
	return done, nil
}

// InForeground reports whether the stream is a terminal that this process may write to unasked.
func (s Stream) InForeground() bool {
	group, err := unix.IoctlGetInt(int(s), unix.TIOCGPGRP)
	return err == nil && int32(group) == int32(syscall.Getpgrp())
}

func hasTerminal() bool {
	fd, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err == nil {
		_ = unix.Close(fd)
	}
	return err == nil
}

// UnreadBytes is how much a pipe or a socket holds.
func UnreadBytes(fd int) int {
	count, _ := unix.IoctlGetInt(fd, unreadBytesRequest)
	// The kernel fills in only a C int.
	return int(int32(count))
}
