package keys

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"guard/internal/proc"
)

// flockedFiles is the set of device:inode in /proc/locks, read once for a whole listing.
var flockedFiles = sync.OnceValue(func() map[string]bool {
	table, _ := os.ReadFile("/proc/locks")
	files := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "FLOCK" {
			files[fields[5]] = true
		}
	}
	return files
})

// isFlocked looks without touching: trying the lock could refuse someone else's flock -n.
func isFlocked(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil &&
		flockedFiles()[fmt.Sprintf("%02x:%02x:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev), stat.Ino)]
}

// inheritsFlock reports whether the lock on a file is held through a descriptor that this process was given.
func inheritsFlock(path string) bool {
	file, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(proc.InheritedDescriptors(), func(fd int) bool {
		open, err := os.Stat("/proc/self/fd/" + strconv.Itoa(fd))
		info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(fd))
		return err == nil && os.SameFile(file, open) && strings.Contains(string(info), " FLOCK ")
	})
}
