//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/tools/torture/checker"
)

// heartbeat bounds how much of a killed command's life goes unlogged.
const heartbeat = 5 * time.Millisecond

// habit is a way in which a command makes life hard for guard.
type habit string

const (
	plain habit = "plain"
	// closing drops its inherited descriptors, as ssh does.
	closing habit = "closing"
	// daemonic leaves a process behind that keeps them.
	daemonic habit = "daemonic"
	// stubborn ignores TERM.
	stubborn habit = "stubborn"
	// parental has a stubborn child in another session, which a timeout must end too.
	parental habit = "parental"

	child  habit = "child"
	daemon habit = "daemon"
)

const daemonLife = 500 * time.Millisecond

// command is what guard is asked to run: it lives for a while, and logs that it does.
type command struct {
	log    string
	call   int
	life   time.Duration
	status int
	habit  habit
}

func (c command) args(self string) []string {
	return []string{self, commandPart, c.log, fmt.Sprintf("%d %d %d %s", c.call, c.life, c.status, c.habit)}
}

func now() checker.Instant {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t)
	return checker.Instant(t.Nano())
}

func actAsCommand(args []string) (int, error) {
	if len(args) != 2 {
		return 0, errors.New("a command takes a log and a description")
	}
	c := command{log: args[0]}
	if _, err := fmt.Sscan(args[1], &c.call, &c.life, &c.status, &c.habit); err != nil {
		return 0, err
	}
	if c.habit == daemon {
		time.Sleep(c.life)
		return 0, nil
	}
	return c.status, c.live()
}

func (c command) live() error {
	log, err := os.OpenFile(c.log, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	attempt, _ := strconv.Atoi(os.Getenv("GUARD_ATTEMPT"))
	mark := func(event checker.Event) {
		if c.habit == child {
			event = checker.ChildAlive
		}
		m := checker.Mark{Call: c.call, Attempt: attempt, PID: os.Getpid(), Event: event, At: now(), Job: os.Getenv("GUARD_JOB_ID")}
		_, writeErr := log.Write(m.Line())
		err = errors.Join(err, writeErr)
	}
	mark(checker.Started)
	c.misbehave()
	for end := now() + c.life; now() < end; mark(checker.Alive) {
		time.Sleep(min(heartbeat, end-now()))
	}
	if c.status == 0 {
		mark(checker.Succeeded)
	} else {
		mark(checker.Failed)
	}
	return errors.Join(err, log.Close())
}

func (c command) misbehave() {
	switch c.habit {
	case closing:
		closeInherited()
	case daemonic:
		c.life = daemonLife
		c.spawn(daemon)
	case parental:
		c.spawn(child)
	case stubborn, child:
		signal.Ignore(syscall.SIGTERM)
	case plain, daemon:
	}
}

// closeInherited spares the descriptors that Go opened, which are all close-on-exec.
func closeInherited() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

func (c command) spawn(as habit) {
	c.habit = as
	_, _ = syscall.ForkExec(os.Args[0], c.args(os.Args[0]),
		&syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setsid: true}})
}
