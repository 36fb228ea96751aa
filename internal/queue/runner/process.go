package cmd

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/guard"
)

// spareLife is how close together two jobs must come to count as a burst, and how long a spare runner waits for the next.
const spareLife = 100 * time.Millisecond

// runners starts a worker's runner processes. In a burst it keeps one started ahead,
// since jobs that follow one another would otherwise each wait for a start-up.
type runners struct {
	self       string
	spares     chan *runnerProcess
	lastLaunch atomic.Pointer[time.Time]
}

func newRunners(self string) *runners {
	r := &runners{self: self, spares: make(chan *runnerProcess)}
	r.lastLaunch.Store(&time.Time{})
	return r
}

type runnerProcess struct {
	*exec.Cmd
	request io.WriteCloser
	answers io.Reader
}

// start gives the process a label, only so that ps shows it.
func (r *runners) start(label string) (_ *runnerProcess, err error) {
	runner := &runnerProcess{Cmd: exec.Command(r.self, runnerName, label)}
	if unix.Access(r.self, unix.X_OK) != nil {
		// The binary was removed under the worker, which would otherwise block the queue for good.
		runner.Path = "/proc/self/exe"
	}
	// Without the mark of a run that the worker is part of, a job outlives that run's guard.
	runner.Env = guard.Without(os.Environ())
	// In a session of its own, a job does not get the Ctrl-C or hangup that is meant for the worker.
	runner.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if runner.request, err = runner.StdinPipe(); err != nil {
		return nil, err
	}
	if runner.answers, err = runner.StdoutPipe(); err != nil {
		return nil, err
	}
	return runner, runner.Start()
}

// offerSpare leaves any fault to be met by a launch.
func (r *runners) offerSpare() {
	spare, err := r.start("next")
	if err != nil {
		return
	}
	select {
	case r.spares <- spare:
	case <-time.After(spareLife):
		_ = spare.request.Close()
		_ = spare.Wait()
	}
}

// launch returns when the runner has exited.
func (r *runners) launch(request runnerRequest, started func()) (err error) {
	var runner *runnerProcess
	select {
	case runner = <-r.spares:
	default:
		if runner, err = r.start(request.Job); err != nil {
			return err
		}
	}
	sendErr := cmp.Or(json.NewEncoder(runner.request).Encode(request), runner.request.Close())
	if now := time.Now(); now.Sub(*r.lastLaunch.Swap(&now)) < spareLife {
		go r.offerSpare()
	}
	var complaints []string
	for lines := bufio.NewScanner(runner.answers); lines.Scan(); {
		if lines.Text() == startedLine {
			started()
		} else {
			complaints = append(complaints, lines.Text())
		}
	}
	if err = runner.Wait(); len(complaints) > 0 {
		return errors.New(strings.Join(complaints, "; "))
	}
	return cmp.Or(err, sendErr)
}
