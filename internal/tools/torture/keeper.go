//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/testkit/redistest"
)

// isolatedVariable is "true" for a keeper, and its campaign, in namespaces of their own.
const isolatedVariable = "TORTURE_ISOLATED"

func isIsolated() bool { return os.Getenv(isolatedVariable) == "true" }

// keep runs the campaign, collects the orphans that it makes, and leaves no process behind.
// It is a process apart because waiting for any child would steal the statuses that the campaign waits for.
func keep(dir workDir, args []string) (int, error) {
	o, err := parseOptions(args)
	if err != nil {
		return 0, err
	}
	// A server that root has installed for itself may be out of reach for another user.
	lacksRedis := o.needsRedis() && !redistest.Installed()
	if isIsolated() && (os.Getpid() != 1 || lacksRedis || mountPrivately(dir) != nil) {
		return statusNotIsolated, nil
	}
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("cannot adopt orphans: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	campaign, err := syscall.ForkExec(self, append([]string{self, campaignPart, string(dir)}, args...),
		&syscall.ProcAttr{Env: append([]string{"TMPDIR=" + string(dir)}, inherited("PATH", isolatedVariable)...), Files: []uintptr{0, 1, 2}})
	if err != nil {
		return 0, err
	}
	stopping := make(chan struct{}, 2)
	go func() {
		// The input ends when the launcher is interrupted, or dies.
		_, _ = io.Copy(io.Discard, os.Stdin)
		stopping <- struct{}{}
	}()
	go func() {
		for <-stopping; ; time.Sleep(10 * time.Millisecond) {
			for _, p := range descendants(os.Getpid()) {
				p.signal(syscall.SIGKILL)
			}
		}
	}()
	for status := statusBroken; ; {
		var result syscall.WaitStatus
		child, err := syscall.Wait4(-1, &result, 0, nil)
		if errors.Is(err, syscall.ECHILD) {
			return status, nil
		}
		if child == campaign {
			if campaign = 0; result.Exited() {
				status = result.ExitStatus()
			}
			stopping <- struct{}{}
		}
	}
}

func inherited(names ...string) []string {
	var env []string
	for _, name := range names {
		env = append(env, name+"="+os.Getenv(name))
	}
	return env
}

func mountPrivately(dir workDir) error {
	// Without this first step, the mounts would show outside the namespace.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	const plain = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	if err := unix.Mount("proc", "/proc", "proc", plain, ""); err != nil {
		return err
	}
	return unix.Mount("tmpfs", dir.disk(), "tmpfs", plain, fmt.Sprintf("size=%d,mode=0700", diskSize))
}
