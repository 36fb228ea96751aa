package cmd

import (
	"errors"
	"syscall"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/rules"
	"guard/internal/section"
)

// statusNo is a query's "no".
const statusNo = 1

// exit ends guard with a status, or by a signal, when all has been said.
type exit struct {
	status int
	signal syscall.Signal
	// fault is set if guard itself has failed, outside the steps of a call.
	fault error
}

func (exit) Error() string { return "exit" }

// exitAs ends guard as a call has ended.
func (a *app) exitAs(call *guard.Call, ending guard.Ending) error {
	a.summary = call.Summarize(ending)
	return exit{status: ending.Status(), signal: ending.Signal}
}

// exitStatus ends guard as an error calls for, unless its caller goes on with the status.
func exitStatus(err error) int { return exitFor(err).now() }

// exitFor is the one place where an error becomes a message and a status.
func exitFor(err error) exit {
	if end, isSaid := errors.AsType[exit](err); isSaid || err == nil {
		return end
	}
	if interrupted, ok := errors.AsType[proc.Interrupted](err); ok {
		return exit{status: 128 + int(interrupted.Signal), signal: interrupted.Signal}
	}
	report.Say(err.Error())
	return exit{status: statusOf(err), fault: err}
}

func (e exit) now() int {
	if e.signal != 0 {
		proc.Die(e.signal)
	}
	return e.status
}

func statusOf(err error) int {
	if failure, ok := errors.AsType[*proc.StartError](err); ok {
		return failure.Status
	}
	for _, no := range []error{
		queue.ErrRunning, queue.ErrReplaced, queue.ErrPrerequisite, queue.ErrNoJob, queue.ErrNoLog, keys.ErrNoKey, keys.ErrInUse, section.ErrNotHolder,
	} {
		if errors.Is(err, no) {
			return statusNo
		}
	}
	return rules.StatusFault
}
