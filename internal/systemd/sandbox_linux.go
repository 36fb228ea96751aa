package systemd

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// IsPrivateMemory reports whether a path is on a tmpfs that only this process's service has, as with ProtectHome=tmpfs.
func IsPrivateMemory(path string) bool {
	var system unix.Statfs_t
	var file unix.Stat_t
	if unix.Statfs(path, &system) != nil || system.Type != unix.TMPFS_MAGIC || !Running() || unix.Stat(path, &file) != nil {
		return false
	}
	shared, err := os.ReadFile("/proc/1/mountinfo")
	return err == nil && !strings.Contains(string(shared), fmt.Sprintf(" %d:%d ", unix.Major(file.Dev), unix.Minor(file.Dev)))
}

// Confinement spells what a service can impose on this process that neither a scope nor a job's runner can undo:
// its capabilities, seccomp filters, idle I/O class and raised OOM score.
func Confinement() (spelled []string) {
	if !Running() {
		return nil
	}
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":\t")
		if (name == "CapBnd" || name == "CapAmb" || name == "Seccomp_filters") && strings.Trim(value, "0") != "" {
			spelled = append(spelled, name+"="+value)
		}
	}
	if score, _ := os.ReadFile("/proc/self/oom_score_adj"); len(score) > 0 && score[0] > '0' {
		spelled = append(spelled, "oom_score_adj="+strings.TrimSpace(string(score)))
	}
	// See ioprio_get(2).
	const ofProcess, classShift, idleClass = 1, 13, 3
	if priority, _, _ := unix.Syscall(unix.SYS_IOPRIO_GET, ofProcess, 0, 0); priority>>classShift == idleClass {
		spelled = append(spelled, "ioprio=idle")
	}
	return spelled
}
