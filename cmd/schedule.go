package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) scheduleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "schedule (--in DUR | --at TIME | --after ID) [flags] [--] COMMAND [ARG...]",
		Short: "Run a command later",
		Long: `Stores a job, prints its id, and starts a background worker if none runs. The job keeps
this directory, environment, umask, niceness and limits. When due, it waits for its turn
under the key's rules. With no command, a script is read from stdin.`,
		Example: `  guard schedule --in 20m -- ./report.sh
  guard schedule --at 'tomorrow 15:00' --key backup --timeout 1h -- ./backup.sh
  guard schedule --replace --in 2s --key rebuild -- make
  echo './report.sh | mail me' | guard schedule --at 15:00`,
		RunE: a.schedule,
	}
	addCallFlags(command, a.settings.ScheduleOptions(), a.settings.CallOptions())
	return command
}

func (a *app) schedule(command *cobra.Command, args []string) error {
	submission, err := a.submission(command, args)
	if err != nil {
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
	if !job.Spec.Call.Quiet {
		report.Replaced(job, replaced)
	}
	announceJob(job, submission, job.Spec.Call.Quiet)
	return nil
}

// submission is the job that the flags and arguments describe, or else the flags and a script on stdin.
func (a *app) submission(command *cobra.Command, args []string) (queue.Submission, error) {
	if flags := command.Flags(); len(args) == 0 && flags.ArgsLenAtDash() == 0 && lastGiven(flags, settings.ScriptOption) == "" {
		return queue.Submission{}, errors.New("the command after -- is missing (an unset variable?); for a script on stdin, or the key's configured command, leave out the --")
	}
	spec, specErr := a.spec(command, args)
	submission, err := a.settings.Submission(spec, command.Flags().Changed)
	if err != nil || !errors.Is(specErr, settings.ErrNoCommand) || term.IsTerminal(syscall.Stdin) {
		return submission, cmp.Or(err, specErr)
	}
	if spec.KeepStdin {
		return submission, errors.New("--keep-stdin needs a command, since without one stdin is the script")
	}
	script, err := settings.ReadScript(os.Stdin)
	if err != nil || script == "" {
		return submission, cmp.Or(err, specErr)
	}
	if err := command.Flags().Set(settings.ScriptOption, script); err != nil {
		return submission, err
	}
	submission, err = a.submission(command, args)
	submission.Input = &guard.Input{}
	return submission, err
}

// announceJob prints a stored job's id and, unless quiet, when it will start.
func announceJob(job *queue.Job, asked queue.Submission, quiet bool) {
	if !quiet && !job.Ended() {
		report.Scheduled(job, asked)
	}
	if _, err := fmt.Fprintln(proc.Stdout, job.Spec.ID); err != nil {
		report.Warn(fmt.Errorf("job %s is stored, but its id could not be printed: %w", job.Spec.ID, err))
	}
}
