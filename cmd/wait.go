package cmd

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/spf13/cobra"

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
			if everyKey {
				named.keys = []string{""}
			}
			err := a.wait(ctx, jobs, named.resolve(ctx, jobs, args), !onlyRunning)
			if errors.Is(err, context.DeadlineExceeded) {
				report.Say("gave up waiting after " + timespec.FormatDuration(timeout))
				return exit{status: rules.StatusTimedOut}
			}
			return err
		}),
	}
	addFlags(command.Flags(), named.option(),
		settings.Switch("all", &everyKey, "Wait for every key"),
		settings.Switch("running", &onlyRunning, "Leave out pending jobs"),
		settings.Value("timeout", &timeout, settings.Duration(0), "Give up after DUR, with status 124"))
	return command
}

func (a *app) wait(ctx context.Context, jobs queue.Queue, targets iter.Seq2[target, error], withPending bool) error {
	// A wrong target is reported before any wait.
	var all []queue.Work
	var doubt error
	for t, err := range targets {
		if err != nil {
			return err
		}
		listing := jobs
		if t.isEveryKey() {
			listing = failOnWarning(jobs, &doubt, "cannot tell whether everything has ended")
		}
		found, err := a.unfinished(ctx, listing, t, withPending)
		if err != nil {
			return err
		}
		// A guarded script may well wait for all the others.
		all = append(all, slices.DeleteFunc(found, queue.Work.EnclosesCaller)...)
	}
	status := 0
	for _, work := range all {
		ended, err := jobs.Await(ctx, work)
		switch {
		case errors.Is(err, queue.ErrResultLost):
			status = cmp.Or(status, exitStatus(err))
		case err != nil:
			return err
		case report.EndNeedsSaying(ended):
			report.Say(report.End(ended))
		}
		status = cmp.Or(status, ended.Status())
	}
	return cmp.Or[error](doubt, exit{status: status})
}
