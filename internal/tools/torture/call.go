//go:build linux

package main

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/tools/torture/checker"
)

// Some of guard's exit statuses.
const (
	statusNo          = 1
	statusRefused     = 75
	statusGuardFailed = 125
)

// plan is a call that has yet to be made.
type plan struct {
	checker.Call
	command *command
	// ambush is nil for a call that is left to the other faults.
	ambush *ambush
	// lease is that of a drill's call, if it is longer than the campaign's.
	lease time.Duration
	// sequel, unless nil, follows a call that has acknowledged a job.
	sequel func(checker.Call)
	// release is the arguments with which a section ends, if any.
	release []string
	// drill is nil for a call of the storm.
	drill *drill
}

// launched is a call under way.
type launched struct {
	id      int
	process process
	done    chan struct{}
	// call is set when done is closed.
	call checker.Call
}

func (l *launched) ended() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

var deferredJob = regexp.MustCompile(`deferred as job (\w+)`)

// call runs guard, notes what happened, and returns that. The end of ctx sends it TERM.
func (r *round) call(ctx context.Context, p plan) checker.Call {
	l := r.start(p)
	defer context.AfterFunc(ctx, func() { l.process.signal(syscall.SIGTERM) })()
	<-l.done
	return l.call
}

// start makes a call, and does not wait for it. One that cannot be made ends the round.
func (r *round) start(p plan) *launched {
	r.locked(func() { r.lastID++; p.ID = r.lastID })
	if p.command != nil {
		p.command.log, p.command.call = r.commandLog(), p.ID
		if p.drill != nil {
			p.command.log = p.drill.commandLog()
		}
	}
	l := &launched{id: p.ID, done: make(chan struct{})}
	// Pipes would stay open in a command that outlives its guard.
	stdout, outErr := scratchFile()
	stderr, errErr := scratchFile()
	guard := r.commandOf(p)
	guard.Dir, guard.Env, guard.Stdout, guard.Stderr = r.path(), r.environment(p), stdout, stderr
	p.Launched = now()
	if err := errors.Join(outErr, errErr, guard.Start()); err != nil {
		r.fail(err)
		l.call.Status = statusGuardFailed
		close(l.done)
		return l
	}
	l.process, _ = lookUp(guard.Process.Pid)
	go func() {
		defer close(l.done)
		disarm := r.arm(&p, l.process)
		_ = guard.Wait()
		p.Ended, p.Status = now(), guard.ProcessState.ExitCode()
		disarm()
		p.Stderr, p.Stdout = contents(stderr), contents(stdout)
		r.fail(errors.Join(stdout.Close(), stderr.Close()))
		p.Job = jobOf(p.Call)
		r.note(p)
		l.call = p.Call
	}()
	return l
}

// jobOf returns the job that a call acknowledged.
func jobOf(call checker.Call) string {
	switch call.Verb {
	case checker.Schedule, checker.Replace, checker.Park, checker.Postpone, checker.Reschedule:
		return strings.TrimSpace(call.Stdout)
	case checker.Defer:
		if match := deferredJob.FindStringSubmatch(call.Stderr); match != nil {
			return match[1]
		}
	default:
	}
	return ""
}

func (r *round) note(p plan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.evidence.Calls = append(r.evidence.Calls, p.Call)
	if p.drill != nil {
		return
	}
	if p.Status == statusRefused && !slices.Contains(p.Args, "--wait") {
		r.refusalTime += (min(p.Ended-p.Launched, 2*r.refusalTime) - r.refusalTime) / 16
	}
	if p.Job != "" && p.Job != p.Target && p.Verb != checker.Park {
		r.acknowledged = append(r.acknowledged, p.Call)
	}
	if strings.Contains(p.Stderr, syscall.ENOSPC.Error()) {
		r.diskComplaints++
	}
}

func scratchFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("output", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "output"), nil
}

func contents(file *os.File) string {
	data, _ := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	return string(data)
}
