package cmd

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) cancelCommand() *cobra.Command {
	var named targets
	var onlyRunning bool
	command := &cobra.Command{
		Use:   "cancel [--running] TARGET...",
		Short: "Stop runs, and withdraw pending jobs",
		Long: `A TARGET is the id of a job or a run, or else a key. A run is stopped as a timeout would stop it, on any
host, and cancel returns when its processes have gone. Callers in line stay there. The status is 1
if a target is unknown, or is an id whose job or run had already ended in another way.`,
		Example: `  guard cancel backup
  guard cancel 7f3k2a`,
		Args:              named.count(1, -1),
		ValidArgsFunction: a.completeTargets(func(state queue.State) bool { return !state.Ended() }),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			return a.cancel(ctx, jobs, named.resolve(ctx, jobs, args), !onlyRunning)
		}),
	}
	addFlags(command.Flags(), named.option(), settings.Switch("running", &onlyRunning, "Leave a key's pending jobs alone"))
	return command
}

// cancel carries on past a wrong target, as rm does.
func (a *app) cancel(ctx context.Context, jobs queue.Queue, targets iter.Seq2[target, error], withPending bool) error {
	status := 0
	var all []queue.Work
	var byID []bool
	for t, err := range targets {
		var found []queue.Work
		if err == nil {
			found, err = a.unfinished(ctx, jobs, t, withPending)
		}
		// A hook may withdraw its key's other jobs, but would wait in vain for its own run to end.
		found = slices.DeleteFunc(found, queue.Work.HasCallerAsHook)
		status = max(status, exitStatus(err))
		all, byID = append(all, found...), append(byID, slices.Repeat([]bool{t.work != nil}, len(found))...)
	}
	ended, errs := jobs.Cancel(ctx, all)
	for i, work := range ended {
		switch {
		case !byID[i] && errors.Is(errs[i], queue.ErrNoJob):
			// A deferred job was replaced meanwhile.
		case errs[i] != nil:
			status = max(status, exitStatus(errs[i]))
		case byID[i] && !work.WasCancelled():
			report.Say("too late to cancel: " + report.End(work))
			status = max(status, statusNo)
		}
	}
	return exit{status: status}
}
