package pid

import (
	"os"
	"strconv"
	"strings"
)

// Flock is a lock that some process holds.
type Flock struct {
	PID int
	// File is MAJOR:MINOR:INODE, the first two in hex. They are the superblock's, which on btrfs and overlays is not what stat gives.
	File string
}

// Flocks reads the kernel's table of locks.
func Flocks() (held []Flock) {
	table, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(table)) {
		// A holder's line is "1: FLOCK ADVISORY WRITE PID FILE 0 EOF". A waiter's has "->" second.
		if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "FLOCK" {
			holder, _ := strconv.Atoi(fields[4])
			held = append(held, Flock{holder, fields[5]})
		}
	}
	return held
}
