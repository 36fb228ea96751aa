//go:build linux

package main

import (
	"context"
	"errors"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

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
	// killAfter is zero for a call that is left to the other faults.
	killAfter time.Duration
}

var deferredJob = regexp.MustCompile(`deferred as job (\w+)`)

// call runs guard, notes what happened, and returns that with its stdout. The end of ctx sends it TERM.
func (r *round) call(ctx context.Context, p plan) (checker.Call, string) {
	r.locked(func() { r.lastID++; p.ID = r.lastID })
	if p.command != nil {
		p.command.log, p.command.call = r.commandLog(), p.ID
		p.Args = slices.Concat(p.Args, []string{"--"}, p.command.args(r.self))
	}
	stdout, err := r.execute(ctx, &p)
	r.fail(err)
	switch p.Verb {
	case checker.Schedule, checker.Replace, checker.Park:
		p.Job = strings.TrimSpace(stdout)
	case checker.Defer:
		if match := deferredJob.FindStringSubmatch(p.Stderr); match != nil {
			p.Job = match[1]
		}
	default:
	}
	r.locked(func() {
		r.calls = append(r.calls, p.Call)
		if p.Status == statusRefused && !slices.Contains(p.Args, "--wait") {
			r.refusalTime += (min(p.Ended-p.Launched, 2*r.refusalTime) - r.refusalTime) / 16
		}
		if p.Job != "" && p.command != nil && p.Verb != checker.Park {
			r.acknowledged = append(r.acknowledged, p.Job)
		}
	})
	return p.Call, stdout
}

func (r *round) execute(ctx context.Context, p *plan) (output string, err error) {
	// Pipes would stay open in a command that outlives its guard.
	stdout, outErr := scratchFile()
	stderr, errErr := scratchFile()
	if err := errors.Join(outErr, errErr); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, stdout.Close(), stderr.Close()) }()
	guard := exec.Command(r.dir.guard(), slices.Insert(slices.Clone(p.Args), 1, r.storeFlags(*p)...)...)
	guard.Dir, guard.Stdout, guard.Stderr = r.path(), stdout, stderr
	guard.Env = append(inherited("PATH", "TMPDIR"), "HOME="+r.path(), "GUARD_QUEUE_SECRET=only-for-the-torture-campaign")
	p.Launched = now()
	if err := guard.Start(); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = guard.Process.Signal(syscall.SIGTERM) })()
	ambush := time.AfterFunc(math.MaxInt64, func() { _ = guard.Process.Kill() })
	if p.killAfter > 0 {
		ambush.Reset(p.killAfter)
	}
	_ = guard.Wait()
	p.Ended, p.Status, p.Stderr = now(), guard.ProcessState.ExitCode(), contents(stderr)
	if sprung := !ambush.Stop(); sprung && p.Status == checker.Killed {
		r.hit("guard killed as it began or ended", "call "+strconv.Itoa(p.ID))
	}
	if strings.Contains(p.Stderr, syscall.ENOSPC.Error()) {
		r.locked(func() { r.diskComplaints++ })
	}
	return contents(stdout), nil
}

func (r *round) storeFlags(p plan) []string {
	state, prefix := r.stateDir(), "guard"
	if r.sabotage && p.Verb == checker.Run {
		prefix = "call-" + strconv.Itoa(p.ID)
		state = filepath.Join(r.path(), prefix)
	}
	if r.onRedis() {
		return []string{"--redis", redistest.WithOption(r.proxy.URL(), "prefix", prefix), "--lease", spell(r.lease)}
	}
	return []string{"--state-dir", state}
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
