package backend

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"guard/internal/systemd"
)

// serviceDir chooses the state directory of a systemd service, whose home may be missing, read-only or made anew at each start.
func serviceDir(inHome string, homeErr error) (string, error) {
	// A unit may have several state directories.
	first, _, _ := strings.Cut(os.Getenv("STATE_DIRECTORY"), ":")
	own := filepath.Join(first, "guard")
	existing := inHome
	for homeErr == nil && errors.Is(unix.Access(existing, unix.F_OK), unix.ENOENT) {
		existing = filepath.Dir(existing)
	}
	isForgetful := homeErr == nil && systemd.IsPrivateMemory(existing)
	homeServes := homeErr == nil && !isForgetful && unix.Access(existing, unix.W_OK) == nil
	switch {
	// Once the service's directory has state, it stays in use, or a change to the sandbox would reset every rule.
	case first != "" && (!homeServes || unix.Access(own+"/keys", unix.F_OK) == nil):
		return own, nil
	case isForgetful:
		return "", fmt.Errorf("%s is emptied when this service ends, so no rule would hold; give the service a StateDirectory=, or set GUARD_STATE_DIR", existing)
	}
	return inHome, homeErr
}

// ResumeAtBoot tells guard-resume.service of a queue outside the home's state directory, by a link that it follows.
// Where the home cannot be written, the jobs wait after a reboot for the next call on their directory.
func (c Choice) ResumeAtBoot() {
	if !systemd.Running() {
		return
	}
	stateDir, _ := c.Dir()
	inHome, err := AbsolutePath(homeStateDir)
	if err != nil || inHome == stateDir {
		return
	}
	links := filepath.Join(inHome, "elsewhere")
	name := fmt.Sprintf("%s/%.16x", links, sha256.Sum256([]byte(stateDir)))
	if os.MkdirAll(links, 0o700) != nil || os.Symlink(stateDir, name) != nil {
		return
	}
	others, _ := os.ReadDir(links)
	for _, other := range others {
		if link := filepath.Join(links, other.Name()); errors.Is(unix.Access(link, unix.F_OK), unix.ENOENT) {
			_ = os.Remove(link)
		}
	}
	if dir, err := os.Open(links); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
}
