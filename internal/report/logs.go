package report

import (
	"context"
	"fmt"
	"os"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/queue"
)

// Log prints the output of a job or a run. What guard has to say about it goes to stderr.
func Log(ctx context.Context, jobs queue.Queue, work queue.Work, follow bool) error {
	name, err := work.Log()
	if err != nil {
		return err
	}
	if run := work.Run; run != nil {
		if about, err := output.ReadAbout(ctx, jobs.Store, keys.OutputsOf(run.Key, run.ID).About); err == nil {
			Say(fmt.Sprintf("run %s, in %s: %s", run.ID, about.Dir, about.Command))
		}
	}
	log := output.Reader{Store: jobs.Store, Output: name, Skipped: func(count int64) {
		Say(fmt.Sprintf("%d bytes of output were not kept", count))
	}}
	if follow {
		err = log.Follow(ctx, os.Stdout, func() (err error) {
			work, err = jobs.Await(ctx, work)
			return err
		})
	} else {
		err = log.Copy(ctx, os.Stdout)
	}
	if err == nil && work.Run != nil && work.Run.Log != nil && !work.Run.Log.Complete {
		Say("the end of this log may be missing: its guard died or could not write it, or the command left a process that could write more")
	}
	return err
}

// End says how a job or a run ended.
func End(work queue.Work) string {
	if job := work.Job; job != nil {
		description := fmt.Sprintf("job %s ended as %s", job.Spec.ID, job.State)
		if job.Note != "" {
			description += ": " + job.Note
		}
		return description
	}
	if work.Run == nil {
		return "a run ended, and its key was forgotten with the result"
	}
	description := fmt.Sprintf("run %s of key %q ended as %s", work.Run.ID, work.Run.Key, work.Run.Outcome)
	if work.Run.Reason != "" {
		description += ": " + describeEntry(keys.Row{Result: work.Run.Result})
	}
	return description
}

// EndNeedsSaying reports whether the exit status alone would leave a person wondering.
func EndNeedsSaying(work queue.Work) bool {
	if work.Job != nil {
		return work.Job.Note != "" || work.Job.State == queue.Cancelled
	}
	return work.Run == nil || work.Status() != 0
}
