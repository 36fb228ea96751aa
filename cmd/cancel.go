package cmd

import (
	"github.com/spf13/cobra"

	"guard/internal/queue"
)

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID...",
		Short: "Withdraw pending jobs, and stop running ones",
		Long: `A running job gets TERM, then KILL after its --kill-after, and cancel returns when it
has gone. The status is 1 if a job is unknown, or had already ended in another way.`,
		Example:           "  guard cancel 7f3k2a",
		Args:              takes(1, -1),
		ValidArgsFunction: a.completeJobs(func(state queue.State) bool { return !state.Ended() }),
		RunE:              func(_ *cobra.Command, args []string) error { return a.cancel(args) },
	}
}

// cancel carries on past a wrong id, as rm does. It withdraws the pending jobs first,
// or stopping a running one would let the next on its key start.
func (a *app) cancel(arguments []string) error {
	jobs, err := a.openQueue()
	if err != nil {
		return err
	}
	status := 0
	var pending, others []string
	for _, argument := range arguments {
		switch job, err := findJob(jobs, argument); {
		case err != nil:
			status = max(status, exitStatus(err))
		case job.State == queue.Pending:
			pending = append(pending, job.Order.ID)
		default:
			others = append(others, job.Order.ID)
		}
	}
	for _, id := range append(pending, others...) {
		if job, err := jobs.Cancel(id); err != nil {
			status = max(status, exitStatus(err))
		} else if job.State != queue.Cancelled {
			say("too late to cancel: " + describeEnd(job))
			status = max(status, statusNo)
		}
	}
	return exit{status: status}
}
