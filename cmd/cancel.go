package cmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
	"guard/internal/timespec"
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
			scope := queue.WithPending
			if onlyRunning {
				scope = queue.OnlyRuns
			}
			// cancel carries on past a wrong target, as rm does.
			found, errs := named.resolve(ctx, jobs, args)
			tooLate, ranLast, cancelErrs := a.targetsIn(jobs).Cancel(ctx, found, scope)
			status := 0
			for _, err := range append(errs, cancelErrs...) {
				status = max(status, exitStatus(err))
			}
			for _, work := range ranLast {
				report.Say("nothing to cancel: " + timespec.Roughly(max(time.Since(work.FinishedAt), 0)) + " ago, " + report.End(work))
			}
			for _, work := range tooLate {
				report.Say("too late to cancel: " + report.End(work))
				status = max(status, statusNo)
			}
			return exit{status: status}
		}),
	}
	addFlags(command.Flags(), named.option(), settings.Switch("running", &onlyRunning, "Leave a key's pending jobs alone"))
	return command
}
