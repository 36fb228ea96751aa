package report

import (
	"fmt"
	"strings"
	"time"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/timespec"
)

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

// Jobs lists jobs.
func Jobs(listed []queue.Listed, asJSON bool) error {
	if asJSON {
		array := jsonArray[jobJSON]{screen: newScreen()}
		for _, job := range listed {
			if err := array.add(jobAsJSON(job)); err != nil {
				return err
			}
		}
		return array.finish()
	}
	listing := table{screen: newScreen(), header: []string{"ID", "STATE", "EXIT", "DUE", "KEY", "COMMAND"}}
	var rows []row
	for _, job := range listed {
		rows = append(rows, jobRow(job))
		if len(rows) == listingBatch {
			listing.printRows(rows)
			rows = nil
		}
	}
	listing.printRows(rows)
	return listing.Flush()
}

func noteOn(job queue.Listed) string {
	if job.Waiting != nil {
		return "waiting: " + explain(*job.Waiting)
	}
	return job.Note
}

func jobAsJSON(job queue.Listed) jobJSON {
	return jobJSON{
		ID: job.Spec.ID, Key: job.Spec.Call.Key, State: job.State, DueAt: jsonTime(job.Spec.DueAt), Command: job.Spec.Call.CommandLine(),
		ExitCode: job.ExitCode, StartedAt: jsonTime(job.StartedAt), FinishedAt: jsonTime(job.FinishedAt),
		Host: orNull(job.Host), Note: orNull(noteOn(job)),
	}
}

func jobRow(job queue.Listed) row {
	due, command := localTime(job.Spec.DueAt), job.Spec.Call.CommandLine()
	if left := time.Until(job.Spec.DueAt); left > 0 && job.State == queue.Pending {
		due += " (in " + timespec.Roughly(left) + ")"
	}
	if note := noteOn(job); note != "" {
		command += "  # " + note
	}
	return row{accent: stateColour(job.State), accents: 1, cells: []string{
		job.Spec.ID, string(job.State), exitCell(job.ExitCode), due, job.Spec.Call.Key, command,
	}}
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

// JobEnd says how a job ended.
func JobEnd(job *queue.Job) string {
	description := fmt.Sprintf("job %s ended as %s", job.Spec.ID, job.State)
	if job.Note != "" {
		description += ": " + job.Note
	}
	return description
}

// Scheduled says which instant was understood, in the zone in which it was given, and which jobs the new one replaces.
func Scheduled(job *queue.Job, asked queue.Submission, replaced []string) {
	spec, zone := job.Spec, time.Local
	if !asked.Spec.DueAt.IsZero() {
		zone = asked.Spec.DueAt.Location()
	}
	if len(replaced) > 0 {
		Say(fmt.Sprintf("job %s replaces %s", spec.ID, strings.Join(replaced, ", ")))
	}
	Say(fmt.Sprintf("job %s is due at %s, in %s", spec.ID,
		spec.DueAt.In(zone).Format("Mon 2006-01-02 15:04:05 MST (-07:00)"), timespec.Roughly(spec.DueAt.Sub(spec.CreatedAt)-time.Millisecond)))
}

// Deferred says what became of a call that was refused and put off.
func Deferred(job *queue.Job, refusal keys.Verdict) {
	line := fmt.Sprintf("key %q deferred as job %s: %s", job.Spec.Call.Key, job.Spec.ID, explain(refusal))
	if job.Spec.Origin == nil {
		line += "; it will run in a worker's directory and environment, not these"
	}
	Say(line)
}
