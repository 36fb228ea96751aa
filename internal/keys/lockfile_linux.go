package keys

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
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

func isFlocked(path string) bool {
	var stat unix.Stat_t
	return unix.Stat(path, &stat) == nil &&
		flockedFiles()[fmt.Sprintf("%02x:%02x:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev), stat.Ino)]
}

// inheritsFlock reports whether the lock on a file is held through a descriptor that this process was given.
func inheritsFlock(path string) bool {
	file, err := os.Stat(path)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	return err == nil && slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		open, err := os.Stat("/proc/self/fd/" + fd.Name())
		info, _ := os.ReadFile("/proc/self/fdinfo/" + fd.Name())
		return err == nil && os.SameFile(file, open) && strings.Contains(string(info), " FLOCK ")
	})
}
