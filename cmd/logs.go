package cmd

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/state"
)

// followEvery is how often logs -f looks for new output.
const followEvery = 100 * time.Millisecond

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use:   "logs [-f] ID",
		Short: "Print a job's output",
		Long:  "Stdout and stderr share one log, in order. Redis keeps only its last MiB.",
		Example: `  guard logs 7f3k2a
  guard logs -f "$(guard schedule --in 5s -- ./report.sh)"`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeJobs(func(queue.State) bool { return true }),
		RunE: func(_ *cobra.Command, args []string) error {
			jobs, found, err := a.findJobs(args)
			if err != nil {
				return err
			}
			if follow && found[0].State == queue.Pending {
				warnIfStranded(jobs, found[0])
			}
			return printOutput(jobs, found[0], follow)
		},
	}
	toggle(flagGroup{command.Flags(), "Flags"}, "follow,f", &follow, "Keep printing until the job ends")
	return command
}

func printOutput(jobs queue.Queue, job *queue.Job, follow bool) error {
	ended := make(chan error, 1)
	if follow {
		go func() {
			_, err := awaitEnd(jobs, job)
			ended <- err
		}()
	}
	for offset := int64(0); ; {
		data, start, err := jobs.Store.ReadOutput(job.Order.ID, offset)
		if follow && errors.Is(err, state.ErrUnavailable) {
			// The wait for the job's end gives the warning.
			data, start = nil, offset
		} else if err != nil {
			return err
		}
		if start > offset {
			say(fmt.Sprintf("%d bytes of output were not kept", start-offset))
		}
		if _, err := os.Stdout.Write(data); err != nil {
			return err
		}
		if offset = start + int64(len(data)); len(data) > 0 {
			continue
		}
		if !follow {
			return nil
		}
		select {
		case err := <-ended:
			if err != nil {
				return err
			}
			follow = false
		case <-time.After(followEvery):
		}
	}
}
