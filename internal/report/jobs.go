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

// noteOn says why a due job has not started, or why one ended as it did.
func noteOn(job queue.Listed) string {
	switch {
	case len(job.Awaited) > 0:
		return "waiting: for " + someJobs(job.Awaited)
	case !job.IsReady(job.Now):
		return job.Note
	case job.Waiting != nil && job.Waiting.Record.Key != job.Spec.Call.Key:
		return fmt.Sprintf("waiting: for key %q: %s", job.Waiting.Record.Key, explain(*job.Waiting))
	case job.Waiting != nil:
		return "waiting: " + explain(*job.Waiting)
	case job.Stranded != nil:
		return "waiting: " + job.Stranded.Error()
	case job.Behind > 0:
		return "waiting: behind " + Counted(job.Behind, "earlier job") + " of its key"
	case job.Capacity.IsFull():
		return "waiting: " + describeFull(job.Capacity)
	}
	return "about to start"
}

func someJobs(ids []string) string {
	const mostShown = 3
	switch {
	case len(ids) == 1:
		return "job " + ids[0]
	case len(ids) > mostShown:
		return fmt.Sprintf("jobs %s and %d more", strings.Join(ids[:mostShown], ", "), len(ids)-mostShown)
	}
	return "jobs " + strings.Join(ids, ", ")
}

func describeFull(c queue.Capacity) string {
	return fmt.Sprintf("the pool of %d is full", c.Size)
}

func jobAsJSON(job queue.Listed) jobJSON {
	return jobJSON{
		ID: job.Spec.ID, Key: job.Spec.Call.Key, State: job.State, DueAt: jsonTime(job.Due()), Command: job.Spec.Call.CommandLine(),
		ExitCode: job.ExitCode, StartedAt: jsonTime(job.StartedAt), FinishedAt: jsonTime(job.FinishedAt),
		Host: orNull(job.Host), Note: orNull(noteOn(job)),
	}
}

func jobRow(job queue.Listed) row {
	due, command := localTime(job.Due()), job.Spec.Call.CommandLine()
	if left := job.Due().Sub(job.Now); left > 0 && job.State == queue.Pending {
		due += " (in " + timespec.Roughly(left) + ")"
	} else if job.State == queue.Running {
		due += " (for " + timespec.Roughly(max(job.Now.Sub(job.StartedAt), 0)) + ")"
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

// Replaced says which jobs a new one replaces, if any.
func Replaced(job *queue.Job, replaced []string) {
	if len(replaced) > 0 {
		Say(fmt.Sprintf("job %s replaces %s", job.Spec.ID, strings.Join(replaced, ", ")))
	}
}

// Scheduled says which instant was understood, in the zone in which it was given, and what may make the job late.
func Scheduled(job *queue.Job, asked queue.Submission, capacity queue.Capacity) {
	spec, zone := job.Spec, timespec.LocalZone()
	if !asked.Spec.DueAt.IsZero() {
		zone = asked.Spec.DueAt.Location()
	}
	left := max(job.Due().Sub(job.AskedAt)-time.Millisecond, 0)
	when := fmt.Sprintf("at %s, in %s", job.Due().In(zone).Format("Mon 2006-01-02 15:04:05 MST (-07:00)"), timespec.Roughly(left))
	if len(job.Awaited) > 0 && left == 0 {
		when = "after " + someJobs(job.Awaited)
	} else if len(job.Awaited) > 0 {
		when += ", and after " + someJobs(job.Awaited)
	}
	Say(fmt.Sprintf("job %s is due %s", spec.ID, when))
	if capacity.ByHand && asked.Spec.Workers != 0 {
		Say(fmt.Sprintf("--workers changes nothing: a worker that was started by hand keeps its own bound, here %d", capacity.Size))
	}
	if capacity.OtherIsolation {
		Say("a worker that was started by hand may run it, whose namespaces, root or no_new_privs are not this call's")
	}
	if capacity.IsFull() {
		wayOut := "--workers unlimited lets a job pass"
		if capacity.ByHand {
			wayOut = "another guard worker would make room"
		}
		Say(fmt.Sprintf("%s, so job %s is late unless a running job ends in time; %s", describeFull(capacity), spec.ID, wayOut))
	}
}

// Deferred says what became of a call that was refused and put off.
func Deferred(job *queue.Job, refusal keys.Verdict) {
	line := fmt.Sprintf("key %q deferred as job %s: %s", job.Spec.Call.Key, job.Spec.ID, explain(refusal))
	if job.Spec.Origin == nil {
		line += "; it will run in a worker's directory and environment, not these"
	}
	Say(line)
}
