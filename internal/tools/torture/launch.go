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
	"syscall"
)

// workDir holds all that a campaign writes.
type workDir string

// guard is a copy of the binary, which a rebuild cannot change in mid-campaign.
func (d workDir) guard() string { return filepath.Join(string(d), "guard") }

// disk holds the state directories, and is a small tmpfs where one may be mounted.
func (d workDir) disk() string { return filepath.Join(string(d), "disk") }

func (d workDir) round(name string) string { return filepath.Join(string(d), name) }

func (d workDir) prepare(guard string) error {
	binary, err := os.ReadFile(guard)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(d.guard(), binary, 0o700), os.Mkdir(d.disk(), 0o700))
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
		status, err = runKeeper(ctx, isolation, append([]string{keeperPart, resolved}, args...))
		if err == nil && status != statusNotIsolated {
			break
		}
	}
	return status, err
}

// isolations are the ways to start the keeper, best first: as root, as anyone, and with no namespaces.
// Mounts and processes in a namespace cannot outlast the keeper, however it ends.
func isolations() []syscall.SysProcAttr {
	const private = syscall.CLONE_NEWNS | syscall.CLONE_NEWPID
	return []syscall.SysProcAttr{
		{Cloneflags: private},
		{
			Cloneflags:  private | syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		},
		{},
	}
}

func runKeeper(ctx context.Context, isolation syscall.SysProcAttr, args []string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	keeper := exec.CommandContext(ctx, self, args...)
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
