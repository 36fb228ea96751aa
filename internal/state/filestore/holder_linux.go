package filestore

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// findHolder names the process that has locked a directory, or nobody if /proc does not show it.
func findHolder(path string) (holder pid.Identity, isGuard bool) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil {
		return pid.Identity{}, false
	}
	device := fmt.Sprintf("%02x:%02x:", unix.Major(stat.Dev), unix.Minor(stat.Dev))
	table, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(table)) {
		// A holder's line is "1: FLOCK ADVISORY WRITE PID MAJOR:MINOR:INODE 0 EOF". A waiter's has "->" second.
		fields := strings.Fields(line)
		if len(fields) < 6 || fields[1] != "FLOCK" || !strings.HasSuffix(fields[5], fmt.Sprint(":", stat.Ino)) {
			continue
		}
		number, _ := strconv.Atoi(fields[4])
		candidate, process := pid.Of(number), "/proc/"+fields[4]
		// The device in the table is not st_dev on btrfs or overlays, so an open descriptor is the proof.
		// Another user's descriptors are hidden, and then the device must do.
		isOpen := hasOpen(process, path)
		isGuard = isOpen && runsGuard(process)
		// Liveness comes last, to catch a pid that was reused meanwhile. It also rejects a foreign /proc.
		if (isOpen || strings.HasPrefix(fields[5], device)) && candidate.Liveness() == pid.Alive {
			return candidate, isGuard
		}
	}
	return pid.Identity{}, false
}

func hasOpen(process, path string) bool {
	descriptors, _ := filepath.Glob(process + "/fd/*")
	return slices.ContainsFunc(descriptors, func(descriptor string) bool { return sameFile(descriptor, path) })
}

// runsGuard accepts this program's file, and one of the same name, as after an upgrade.
func runsGuard(process string) bool {
	theirs, err := os.Readlink(process + "/exe")
	own, _ := os.Executable()
	sameName := err == nil && filepath.Base(strings.TrimSuffix(theirs, " (deleted)")) == filepath.Base(own)
	return sameName || sameFile(process+"/exe", "/proc/self/exe")
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
