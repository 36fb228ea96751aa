//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

// workDir holds all that a campaign writes.
type workDir string

// guard is a copy of the binary, which a rebuild cannot change in mid-campaign.
func (d workDir) guard() string { return filepath.Join(string(d), "guard") }

// disk holds the state directories, and is a small tmpfs where one may be mounted.
func (d workDir) disk() string { return filepath.Join(string(d), "disk") }

func (d workDir) round(name string) string { return filepath.Join(string(d), name) }

// self is a copy of this program, which the keeper can run even if it is another user.
func (d workDir) self() string { return filepath.Join(string(d), "torture") }

func (d workDir) prepare(guard string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return errors.Join(copyProgram(guard, d.guard()), copyProgram(self, d.self()), os.Mkdir(d.disk(), 0o700))
}

func copyProgram(from, to string) error {
	binary, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, binary, 0o700)
}

func (d workDir) giveTo(uid, gid int) (err error) {
	for _, path := range []string{d.guard(), d.self(), d.disk(), string(d)} {
		err = errors.Join(err, os.Lchown(path, uid, gid))
	}
	return err
}

func launch(args []string) (status int, err error) {
	o, err := parseOptions(args)
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "torture")
	if err != nil {
		return 0, err
	}
	defer func() {
		if status != statusViolated {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	// Guard starts its workers by its real path, and they are recognised by it.
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return 0, err
	}
	if err := workDir(resolved).prepare(o.guard); err != nil {
		return 0, err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	for _, isolation := range isolations() {
		status, err = runKeeper(ctx, workDir(resolved), isolation, args)
		if err == nil && status != statusNotIsolated {
			break
		}
	}
	return status, err
}

// nobody is the user and group that a campaign started by root becomes.
const nobody = 65534

// isolations are the ways to start the keeper, best first. Mounts and processes in a namespace cannot outlast
// the keeper, however it ends. Root would rather be nobody, since the limit on processes does not bind root.
func isolations() []syscall.SysProcAttr {
	const private = syscall.CLONE_NEWNS | syscall.CLONE_NEWPID
	as := func(uid, gid int) syscall.SysProcAttr {
		return syscall.SysProcAttr{
			Cloneflags:  private | syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: gid, Size: 1}},
		}
	}
	ways := []syscall.SysProcAttr{{Cloneflags: private}, as(os.Geteuid(), os.Getegid()), {}}
	if os.Geteuid() != 0 {
		return ways
	}
	asNobody := as(nobody, nobody)
	asNobody.Credential, asNobody.GidMappingsEnableSetgroups = &syscall.Credential{}, true
	return slices.Insert(ways, 0, asNobody)
}

func runKeeper(ctx context.Context, dir workDir, isolation syscall.SysProcAttr, args []string) (int, error) {
	uid, gid := os.Geteuid(), os.Getegid()
	if isolation.Credential != nil {
		uid, gid = nobody, nobody
	}
	if err := dir.giveTo(uid, gid); err != nil {
		return 0, err
	}
	keeper := exec.CommandContext(ctx, dir.self(), append([]string{keeperPart, string(dir)}, args...)...)
	keeper.Dir = string(dir)
	// With no terminal, guard behaves the same in a shell as in CI.
	isolation.Setsid = true
	keeper.SysProcAttr, keeper.Stdout, keeper.Stderr = &isolation, os.Stdout, os.Stderr
	keeper.Env = append(os.Environ(), fmt.Sprintf("%s=%t", isolatedVariable, isolation.Cloneflags != 0))
	lifeline, err := keeper.StdinPipe()
	if err != nil {
		return 0, err
	}
	keeper.Cancel = lifeline.Close
	if err := keeper.Run(); keeper.ProcessState == nil || !keeper.ProcessState.Exited() {
		return 0, fmt.Errorf("the keeper: %w", err)
	}
	return keeper.ProcessState.ExitCode(), nil
}
