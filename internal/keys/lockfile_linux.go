package keys

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"guard/internal/pid"

	"golang.org/x/sys/unix"
)

// lockTableLife lets a listing of many keys read /proc/locks now and then, and not once for each.
const lockTableLife = time.Second

var lockTable struct {
	sync.Mutex
	readAt time.Time
	// files is the set of device:inode that have an flock.
	files map[string]bool
}

func isFlocked(path string) bool {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_MNT_ID, &stat) != nil {
		return false
	}
	lockTable.Lock()
	defer lockTable.Unlock()
	if time.Since(lockTable.readAt) > lockTableLife {
		lockTable.readAt, lockTable.files = time.Now(), map[string]bool{}
		for _, lock := range pid.Flocks() {
			lockTable.files[lock.File] = true
		}
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	major, minor := superblockDevice(string(mounts), &stat)
	return lockTable.files[fmt.Sprintf("%02x:%02x:%d", major, minor, stat.Ino)]
}

// superblockDevice is the device that /proc/locks shows for a file. On btrfs and some overlays that is not the one that stat gives.
func superblockDevice(mountinfo string, stat *unix.Statx_t) (major, minor uint32) {
	for line := range strings.Lines(mountinfo) {
		var id, parent uint64
		_, err := fmt.Sscanf(line, "%d %d %d:%d", &id, &parent, &major, &minor)
		if err == nil && stat.Mask&unix.STATX_MNT_ID != 0 && id == stat.Mnt_id {
			return major, minor
		}
	}
	return stat.Dev_major, stat.Dev_minor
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
