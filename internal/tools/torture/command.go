//go:build linux

package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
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
	// lingering logs a TERM, and takes a while to obey it.
	lingering habit = "lingering"
	// parental has a stubborn child in another session, which a timeout must end too.
	parental habit = "parental"

	child  habit = "child"
	daemon habit = "daemon"
)

// rerunVariable is the id of the call that had an ended job run again. Only such a job gets it from that call.
const rerunVariable = "TORTURE_RERUN"

const (
	daemonLife = 500 * time.Millisecond
	lingerTime = 300 * time.Millisecond
)

// command is what guard is asked to run: it lives for a while, and logs that it does.
type command struct {
	log    string
	call   int
	life   time.Duration
	status int
	// input is the size of the stdin that guard is to keep for it.
	input int
	habit habit
	// anonymous commands all have the same arguments, since guard lets only identical calls share a run.
	anonymous bool
}

// descriptionVariable describes an anonymous command, which has inEnvironment in place of its description.
const (
	descriptionVariable = "TORTURE_COMMAND"
	inEnvironment       = "-"
)

func (c command) description() string {
	return fmt.Sprintf("%d %d %d %d %s", c.call, c.life, c.status, c.input, c.habit)
}

func (c command) args(self string) []string {
	if c.anonymous {
		return []string{self, commandPart, c.log, inEnvironment}
	}
	return []string{self, commandPart, c.log, c.description()}
}

// stdin differs for each call, and has bytes of every value.
func (c command) stdin() []byte {
	input := make([]byte, c.input)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(strconv.Itoa(c.call)))).Read(input)
	return input
}

func (c command) hasItsInput() bool {
	input, err := io.ReadAll(os.Stdin)
	return err == nil && bytes.Equal(input, c.stdin())
}

func now() checker.Instant {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t)
	return checker.Instant(t.Nano())
}

// actAsCommand takes a log, a description and, for a section, the command line that releases it.
func actAsCommand(args []string) (int, error) {
	if len(args) < 2 {
		return 0, errors.New("a command takes a log and a description")
	}
	c, description := command{log: args[0]}, args[1]
	if description == inEnvironment {
		description = os.Getenv(descriptionVariable)
	}
	if _, err := fmt.Sscan(description, &c.call, &c.life, &c.status, &c.input, &c.habit); err != nil {
		return 0, err
	}
	if c.habit == daemon {
		time.Sleep(c.life)
		return 0, nil
	}
	if rerun, err := strconv.Atoi(os.Getenv(rerunVariable)); err == nil && c.habit != child {
		// The input was erased when the first job ended.
		c.call, c.input = rerun, 0
	}
	if err := c.live(); err != nil || len(args) == 2 {
		return c.status, err
	}
	return 0, syscall.Exec(args[2], args[2:], os.Environ())
}

func (c command) live() error {
	log, err := os.OpenFile(c.log, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	attempt, _ := strconv.Atoi(os.Getenv("GUARD_ATTEMPT"))
	fence, _ := strconv.ParseUint(os.Getenv("GUARD_FENCE"), 10, 64)
	remaining, _ := strconv.Atoi(os.Getenv("GUARD_REMAINING"))
	var slots string
	if attempt > 0 {
		slots = cmp.Or(os.Getenv("GUARD_SLOT"), "none")
	}
	firstWords, lastWords := checker.Output(c.call)
	say := func(text string) {
		if c.habit != child {
			fmt.Print(text)
		}
	}
	mark := func(event checker.Event) {
		if c.habit == child {
			event = checker.ChildAlive
		}
		m := checker.Mark{
			Call: c.call, Attempt: attempt, PID: os.Getpid(), Event: event, At: now(),
			Job: os.Getenv("GUARD_JOB_ID"), Slots: slots, Fence: fence, Remaining: remaining,
		}
		_, writeErr := log.Write(m.Line())
		err = errors.Join(err, writeErr)
	}
	terms := make(chan os.Signal, 1)
	if c.habit == lingering {
		signal.Notify(terms, syscall.SIGTERM)
	}
	mark(checker.Started)
	if c.input > 0 && c.habit != child && !c.hasItsInput() {
		mark(checker.WrongInput)
	}
	say(firstWords)
	c.misbehave()
	for end := now() + c.life; now() < end; mark(checker.Alive) {
		select {
		case <-time.After(min(heartbeat, end-now())):
		case <-terms:
			mark(checker.Terminated)
			end, terms = now()+lingerTime, nil
		}
	}
	say(lastWords)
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
	case plain, lingering, daemon:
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
