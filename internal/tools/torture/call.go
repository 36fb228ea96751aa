//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"guard/internal/testkit/redistest"
	"guard/internal/tools/torture/checker"
)

// Two of guard's exit statuses.
const (
	statusRefused     = 75
	statusGuardFailed = 125
)

// plan is a call that has yet to be made.
type plan struct {
	checker.Call
	command *command
	// ambush is nil for a call that is left to the other faults.
	ambush *ambush
	// drill is nil for a call of the storm.
	drill *drill
}

// launched is a call under way.
type launched struct {
	id      int
	process process
	done    chan struct{}
	// call and stdout are set when done is closed.
	call   checker.Call
	stdout string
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

// call runs guard, notes what happened, and returns that with its stdout. The end of ctx sends it TERM.
func (r *round) call(ctx context.Context, p plan) (checker.Call, string) {
	l := r.start(p)
	defer context.AfterFunc(ctx, func() { l.process.signal(syscall.SIGTERM) })()
	<-l.done
	return l.call, l.stdout
}

// start makes a call, and does not wait for it. One that cannot be made ends the round.
func (r *round) start(p plan) *launched {
	r.locked(func() { r.lastID++; p.ID = r.lastID })
	if p.command != nil {
		p.command.log, p.command.call = r.commandLog(), p.ID
		if p.drill != nil {
			p.command.log = p.drill.commandLog()
		}
		p.Args = slices.Concat(p.Args, []string{"--"}, p.command.args(r.self))
	}
	l := &launched{id: p.ID, done: make(chan struct{})}
	// Pipes would stay open in a command that outlives its guard.
	stdout, outErr := scratchFile()
	stderr, errErr := scratchFile()
	guard := exec.Command(r.dir.guard(), slices.Insert(slices.Clone(p.Args), 1, r.storeFlags(p)...)...)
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
		p.Stderr, l.stdout = contents(stderr), contents(stdout)
		r.fail(errors.Join(stdout.Close(), stderr.Close()))
		p.Job = jobOf(p.Call, l.stdout)
		r.note(p)
		l.call = p.Call
	}()
	return l
}

// jobOf returns the job that a call acknowledged, or else the one that it was about.
func jobOf(call checker.Call, stdout string) string {
	switch call.Verb {
	case checker.Schedule, checker.Replace, checker.Park, checker.Postpone:
		return strings.TrimSpace(stdout)
	case checker.Defer:
		if match := deferredJob.FindStringSubmatch(call.Stderr); match != nil {
			return match[1]
		}
	default:
	}
	return call.Job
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
	if p.Job != "" && p.command != nil && p.Verb != checker.Park {
		r.acknowledged = append(r.acknowledged, p.Job)
	}
	if strings.Contains(p.Stderr, syscall.ENOSPC.Error()) {
		r.diskComplaints++
	}
}

func (r *round) environment(p plan) []string {
	env := append(inherited("PATH", "TMPDIR"), "HOME="+r.path(), "GUARD_CONFIG=", "GUARD_QUEUE_SECRET=only-for-the-torture-campaign")
	if p.drill != nil {
		env = append(env, p.drill.tag())
	}
	return env
}

func (r *round) storeFlags(p plan) []string {
	// A name gives the call a store apart from the storm's.
	name := ""
	switch {
	case p.drill != nil:
		name = p.drill.name
	case r.sabotage && p.Verb == checker.Run:
		name = "call-" + strconv.Itoa(p.ID)
	}
	switch {
	case r.onRedis() && p.drill != nil:
		return r.redisFlags(r.drillServer.URL(), name)
	case r.onRedis():
		return r.redisFlags(r.proxy.URL(), cmp.Or(name, "guard"))
	case name != "":
		return []string{"--state-dir", r.path(name)}
	}
	return []string{"--state-dir", r.stateDir()}
}

func (r *round) redisFlags(url, prefix string) []string {
	return []string{"--redis", redistest.WithOption(url, "prefix", prefix), "--lease", spell(r.lease)}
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
