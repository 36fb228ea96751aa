package e2e

import (
	"io/fs"
	"path/filepath"
	"testing"
)

func TestCronAndALoginShellFindTheSameLock(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("GUARD_STATE_DIR")
	s.with("XDG_STATE_HOME="+s.path("xdg"), "XDG_RUNTIME_DIR="+s.path("xdg")).hold("login", "--key", "k")
	s.sh(`cd /; env -i HOME="$HOME" `+guardPath()+" run --key k true").exits(75, "busy")
	s.with("GUARD_STATE_DIR=~/.local/state/guard").ask("").exits(75, "busy")
	s.with("GUARD_STATE_DIR=").ask("").exits(75, "busy")
	s.with("GUARD_STATE_DIR=elsewhere").ask("--state-dir .local/state/guard").exits(75, "busy")
	s.with("GUARD_STATE_DIR=elsewhere").ask("").exits(0)
}

func TestStateIsPrivateWhateverTheUmask(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh("umask 0; guard run --state-dir state/deep/er --key k --cooldown 1h true").exits(0)
	must(t, filepath.Walk(s.stateDir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode() != 0o600 && info.Mode() != fs.ModeDir|0o700 {
			t.Errorf("%s is %s", path, info.Mode())
		}
		return err
	}))
}

func TestAnUnusableStoreRunsNothingUnlessTold(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("state", "a file")
	s.guard(onKey("", "echo", "ran")...).exits(125, s.stateDir).prints("").inOneLine()
	s.guard(onKey("--on-store-error local", "echo", "ran")...).exits(125, s.stateDir).prints("")
	s.guard(onKey("--on-store-error run", "echo", "ran")...).exits(0, "warning", "unguarded").prints("ran\n").inOneLine()
}
