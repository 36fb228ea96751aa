package cmd

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/inspect"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/rules"
	"guard/internal/settings"
	"guard/internal/timespec"
)

func (a *app) waitCommand() *cobra.Command {
	var named targets
	var everyKey, onlyRunning bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "wait [--running] [--timeout DUR] (TARGET... | --all)",
		Short: "Wait for runs and jobs to end, and exit with their status",
		Long: `A TARGET is the id of a job or a run, or else a key, which stands for the runs and pending jobs that it has now.
The status is the first that is not 0, or 124 after the timeout. A job that was cancelled or
expired before it ran gives 75, and a job or run that died unseen gives 125.`,
		Example: `  guard wait "$(guard schedule --in 5s -- ./report.sh)"
  guard pause --all --reason deploy && guard wait --all --running`,
		Args: func(command *cobra.Command, args []string) error {
			if everyKey {
				return named.count(0, 0)(command, args)
			}
			return named.count(1, -1)(command, args)
		},
		ValidArgsFunction: a.completeTargets(func(state queue.State) bool { return !state.Ended() }),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			found, errs := named.resolve(ctx, jobs, args)
			if len(errs) > 0 && errors.Is(errs[0], context.DeadlineExceeded) {
				return gaveUp(timeout, "the store")
			} else if len(errs) > 0 {
				return errs[0]
			}
			var doubt error
			if everyKey {
				found, jobs = []inspect.Target{{}}, failOnWarning(jobs, &doubt, "cannot tell whether everything has ended")
			}
			scope := queue.WithUnreported
			if onlyRunning {
				scope = queue.OnlyRuns
			}
			jobs.KeepReviving(ctx)
			var waiting report.Waiting
			status, left, err := a.targetsIn(jobs).Wait(ctx, found, scope, &waiting)
			waiting.Close()
			if errors.Is(err, context.DeadlineExceeded) {
				return gaveUp(timeout, report.Left(left))
			}
			return cmp.Or[error](err, doubt, exit{status: status})
		}),
	}
	addFlags(command.Flags(), named.option(),
		settings.Switch("all", &everyKey, "Wait for every key"),
		settings.Switch("running", &onlyRunning, "Leave out pending jobs"),
		settings.Value("timeout", &timeout, settings.Duration(0), "Give up after DUR, with status 124"))
	return command
}

// gaveUp says what was still awaited when --timeout ran out, if that is known.
func gaveUp(timeout time.Duration, awaited string) error {
	report.Say(strings.TrimSuffix("gave up waiting after "+timespec.FormatDuration(timeout)+" for "+awaited, " for "))
	return exit{status: rules.StatusTimedOut}
}
