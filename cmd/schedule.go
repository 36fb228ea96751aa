package cmd

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/report"
)

func (a *app) scheduleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "schedule (--in DUR | --at TIME) [flags] [--] COMMAND [ARG...]",
		Short: "Run a command later",
		Long: `Stores a job, prints its id, and starts a background worker if none runs. The job keeps
this directory, environment and umask. When due, it waits for its turn under the key's rules.`,
		Example: `  guard schedule --in 20m -- ./report.sh
  guard schedule --at 'tomorrow 15:00' --key backup --timeout 1h -- ./backup.sh
  guard schedule --replace --in 2s --key rebuild -- make`,
		RunE: a.schedule,
	}
	addCallFlags(command, a.settings.ScheduleOptions(), a.settings.CallOptions())
	return command
}

func (a *app) schedule(command *cobra.Command, args []string) error {
	spec, specErr := a.spec(command, args)
	submission, err := a.settings.Submission(spec, command.Flags().Changed)
	if err = cmp.Or(err, specErr); err != nil {
		return err
	}
	jobs, err := queue.OpenSigned(a.settings.Backend(), report.Warn)
	if err != nil {
		return err
	}
	job, replaced, err := jobs.Submit(command.Context(), submission)
	if err != nil {
		return err
	}
	if !spec.Quiet {
		report.Scheduled(job, submission, replaced)
	}
	if _, err := fmt.Fprintln(proc.Stdout, job.Spec.ID); err != nil {
		report.Warn(fmt.Errorf("job %s is stored, but its id could not be printed: %w", job.Spec.ID, err))
	}
	return nil
}
