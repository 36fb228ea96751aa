package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/queue"
	"guard/internal/timespec"
)

var errNoWorker = errors.New("no worker is running; start one with: guard worker")

// maxExplained bounds how many overdue jobs a listing asks the rules about.
const maxExplained = 100

type jobJSON struct {
	ID         string      `json:"id"`
	Key        string      `json:"key"`
	State      queue.State `json:"state"`
	DueAt      *string     `json:"due_at"`
	Command    string      `json:"command"`
	ExitCode   *int        `json:"exit_code"`
	StartedAt  *string     `json:"started_at"`
	FinishedAt *string     `json:"finished_at"`
	Host       *string     `json:"host"`
	Note       *string     `json:"note"`
}

// listedJob is what a listing keeps of a job, which leaves out its environment.
type listedJob struct {
	jobJSON
	due, created time.Time
}

func (a *app) jobsCommand() *cobra.Command {
	var all, asJSON bool
	command := &cobra.Command{
		Use:   "jobs [--all] [--json]",
		Short: "List pending and running jobs, soonest first",
		Long:  "Warns when jobs are pending and no worker runs. Ended jobs are kept for 30 days.",
		Example: `  guard jobs
  guard jobs --all --json`,
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			jobs, err := a.openQueue()
			if err != nil {
				return err
			}
			listed, err := collectJobs(jobs, all)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(listed, func(job listedJob) bool { return job.State == queue.Pending }) {
				warnIfNoWorker(jobs, "jobs are pending")
			}
			if asJSON {
				return printJobsJSON(listed)
			}
			return printJobs(listed)
		},
	}
	toggle(flagGroup{command.Flags(), "Flags"}, "all", &all, "Include ended jobs")
	addJSONFlag(command, &asJSON)
	return command
}

func warnIfNoWorker(jobs queue.Queue, situation string) {
	if workers, err := jobs.Workers(); err == nil && len(workers) == 0 {
		warn(fmt.Errorf("%s, but %w", situation, errNoWorker))
	}
}

func collectJobs(jobs queue.Queue, all bool) ([]listedJob, error) {
	var listed []listedJob
	overdue := map[int]guard.Spec{}
	err := jobs.Each(func(job *queue.Job) {
		if job.State.Ended() && !all {
			return
		}
		order := &job.Order
		if job.State == queue.Pending && time.Now().After(order.DueAt) && len(overdue) < maxExplained {
			overdue[len(listed)] = order.Spec
		}
		listed = append(listed, listedJob{due: order.DueAt, created: order.CreatedAt, jobJSON: jobJSON{
			ID: order.ID, Key: order.Spec.Key, State: job.State, DueAt: jsonTime(order.DueAt), Command: order.Spec.CommandLine(),
			ExitCode: job.ExitCode, StartedAt: jsonTime(job.StartedAt), FinishedAt: jsonTime(job.FinishedAt),
			Host: orNull(job.Host), Note: orNull(job.Note),
		}})
	})
	keys := guard.Keys{Store: jobs.Store, Warn: warn}
	for i, spec := range overdue {
		// Probing a lock file could refuse someone else's flock -n.
		spec.LockFile = ""
		if v, err := keys.Preview(spec, nil); err == nil && !v.Allowed() {
			listed[i].Note = new("waiting: " + explain(v))
		}
	}
	slices.SortFunc(listed, func(a, b listedJob) int { return cmp.Or(a.due.Compare(b.due), a.created.Compare(b.created)) })
	return listed, err
}

func printJobsJSON(listed []listedJob) error {
	array := jsonArray[jobJSON]{screen: newScreen()}
	for _, job := range listed {
		if err := array.add(job.jobJSON); err != nil {
			return err
		}
	}
	return array.finish()
}

func printJobs(listed []listedJob) error {
	listing := table{screen: newScreen(), header: []string{"ID", "STATE", "EXIT", "DUE", "KEY", "COMMAND"}}
	listing.printRows(jobRows(listed[:min(len(listed), listingBatch)]))
	for batch := range slices.Chunk(listed[min(len(listed), listingBatch):], listingBatch) {
		listing.printRows(jobRows(batch))
	}
	return listing.Flush()
}

func jobRows(listed []listedJob) []row {
	rows := make([]row, len(listed))
	for i, job := range listed {
		due, command := localTime(job.due), job.Command
		if left := time.Until(job.due); left > 0 && job.State == queue.Pending {
			due += " (in " + timespec.Roughly(left) + ")"
		}
		if job.Note != nil {
			command += "  # " + *job.Note
		}
		rows[i] = row{accent: stateColour(job.State), accents: 1, cells: []string{
			job.ID, string(job.State), exitCell(job.ExitCode), due, job.Key, command,
		}}
	}
	return rows
}

func stateColour(state queue.State) colour {
	switch state {
	case queue.Pending, queue.Cancelled:
		return plain
	case queue.Running:
		return yellow
	case queue.Succeeded:
		return green
	}
	return red
}

func findJob(jobs queue.Queue, argument string) (*queue.Job, error) {
	job, err := jobs.Get(strings.ToLower(strings.TrimSpace(argument)))
	if errors.Is(err, queue.ErrNoJob) {
		err = fmt.Errorf("%w: %q; guard jobs --all lists the ids", err, withoutPassword(argument))
	}
	return job, err
}

// findJobs reads all the jobs that arguments name, so that a wrong id is reported before any wait.
func (a *app) findJobs(arguments []string) (queue.Queue, []*queue.Job, error) {
	jobs, err := a.openQueue()
	found := make([]*queue.Job, len(arguments))
	for i := 0; err == nil && i < len(arguments); i++ {
		found[i], err = findJob(jobs, arguments[i])
	}
	return jobs, found, err
}
