//go:build linux

package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"guard/internal/tools/torture/checker"
)

// lastPIDFile sets the pid that the next process follows, for this pid namespace alone.
const lastPIDFile = "/proc/sys/kernel/ns_last_pid"

// bystander is a cat that waits for the end of its input. It catches no signal, so its fate shows whether it got one.
type bystander struct {
	name  string
	cat   *exec.Cmd
	input io.Closer
}

// newBystander either leads a process group, as a command does, or shares that of the calls.
func newBystander(name string, leadsGroup bool, env ...string) (*bystander, error) {
	cat := exec.Command("cat")
	cat.Env, cat.SysProcAttr = append(inherited("PATH"), env...), &syscall.SysProcAttr{Setpgid: leadsGroup}
	input, err := cat.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &bystander{name, cat, input}, cat.Start()
}

func (b *bystander) dismiss() checker.Bystander {
	report := checker.Bystander{Name: b.name}
	if p, alive := lookUp(b.cat.Process.Pid); alive && p.isStopped() {
		report.Harm = "stopped"
	}
	_, _ = b.input.Close(), b.cat.Process.Signal(syscall.SIGCONT)
	if err := b.cat.Wait(); err != nil {
		report.Harm = err.Error()
	}
	return report
}

// postBystanders puts processes where a careless signal would land: in the callers' group,
// and under the name of each key that has a timeout. The function that it returns dismisses them.
func (r *round) postBystanders() (dismiss func()) {
	var posted []*bystander
	post := func(name string, leadsGroup bool, env ...string) {
		b, err := newBystander(name, leadsGroup, env...)
		r.fail(err)
		if err == nil {
			posted = append(posted, b)
		}
	}
	post("a process in the callers' group", false)
	for _, k := range r.keys {
		if slices.Contains(k.extra, "--timeout") {
			post("a stranger with GUARD_KEY="+k.Name, true, "GUARD_KEY="+k.Name, "GUARD_ATTEMPT=1")
		}
	}
	if r.sabotage && len(posted) > 0 {
		r.fail(posted[0].cat.Process.Signal(syscall.SIGTERM))
	}
	return func() {
		for _, b := range posted {
			r.dismissBystander(b)
		}
	}
}

func (r *round) dismissBystander(b *bystander) {
	report := b.dismiss()
	r.locked(func() { r.evidence.Bystanders = append(r.evidence.Bystanders, report) })
}

// canChoosePIDs never tries outside the campaign's own pid namespace.
var canChoosePIDs = sync.OnceValue(func() bool { return isIsolated() && setLastPID(os.Getpid()) == nil })

func setLastPID(pid int) error { return os.WriteFile(lastPIDFile, []byte(strconv.Itoa(pid)), 0) }

// newHeir starts a bystander under the pid, and the process group, of a process that has gone.
func newHeir(pid int) (heir *bystander, err error) {
	// Any other process or thread that starts just then takes the pid, usually for a moment.
	for range 30 {
		if err := setLastPID(pid - 1); err != nil {
			return nil, err
		}
		heir, err = newBystander("the heir to a dead command's pid", true)
		if err != nil || heir.cat.Process.Pid == pid {
			return heir, err
		}
		heir.dismiss()
		time.Sleep(pollGap)
	}
	return nil, errors.New("another process took the pid")
}
