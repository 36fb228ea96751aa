package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) rescheduleCommand() *cobra.Command {
	var quiet bool
	command := &cobra.Command{
		Use:   "reschedule ID (--in DUR | --at TIME | --first)",
		Short: "Move a pending job, or run an ended one again",
		Long: `A pending job keeps its id. For an ended job, a new one is stored with the same command,
flags and directory, and this environment, in which the variables that the job names must be as they
were. It waits for the reruns of its prerequisites. Prints the id.
Exits 1 if the job is unknown, running or replaced, or a prerequisite has failed and has no rerun.`,
		Example: `  guard reschedule 7f3k2a --in 0
  guard reschedule 7f3k2a --at 'tomorrow 15:00'`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeJobs(func(state queue.State) bool { return state != queue.Running }),
		RunE: func(command *cobra.Command, args []string) error {
			when, err := a.settings.NewTime(command.Flags().Changed)
			if err != nil {
				return err
			}
			jobs, err := queue.OpenSigned(a.settings.Backend(), report.Warn)
			if err != nil {
				return err
			}
			job, err := jobs.Reschedule(command.Context(), strings.ToLower(strings.TrimSpace(args[0])), when, a.settings.SecretsOf)
			if err == nil {
				announceJob(job, when, quiet)
			}
			return err
		},
	}
	addFlags(command.Flags(), append(a.settings.RescheduleOptions(), settings.Switch("quiet,q", &quiet, "Print only the id"))...)
	return command
}
