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
	for _, lock := range pid.Flocks() {
		if !strings.HasSuffix(lock.File, fmt.Sprint(":", stat.Ino)) {
			continue
		}
		candidate, process := pid.Of(lock.PID), "/proc/"+strconv.Itoa(lock.PID)
		// The device in the table is not st_dev on btrfs or overlays, so an open descriptor is the proof.
		// Another user's descriptors are hidden, and then the device must do.
		isOpen := hasOpen(process, path)
		isGuard = isOpen && runsGuard(process)
		// Liveness comes last, to catch a pid that was reused meanwhile. It also rejects a foreign /proc.
		if (isOpen || strings.HasPrefix(lock.File, device)) && candidate.Liveness() == pid.Alive {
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
