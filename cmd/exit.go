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
}

func (exit) Error() string { return "exit" }

func exitAs(outcome guard.Ending) error { return exit{outcome.Status(), outcome.Signal} }

// exitStatus is the one place where an error becomes a message and a status.
func exitStatus(err error) int {
	if err == nil {
		return 0
	}
	if end, ok := errors.AsType[exit](err); ok {
		if end.signal != 0 {
			proc.Die(end.signal)
		}
		return end.status
	}
	if interrupted, ok := errors.AsType[proc.Interrupted](err); ok {
		return exitStatus(exit{128 + int(interrupted.Signal), interrupted.Signal})
	}
	report.Say(err.Error())
	if failure, ok := errors.AsType[*proc.StartError](err); ok {
		return failure.Status
	}
	if errors.Is(err, queue.ErrRunning) || errors.Is(err, keys.ErrNoKey) || errors.Is(err, queue.ErrNoJob) || errors.Is(err, queue.ErrNoLog) || errors.Is(err, section.ErrNotHolder) {
		return statusNo
	}
	return rules.StatusFault
}
