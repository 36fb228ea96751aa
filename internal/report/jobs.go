package report

import (
	"cmp"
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
	listing := table{screen: newScreen(), header: []string{"ID", "STATE", "EXIT", "DUE", "KEY", "COMMAND"}, cuts: []int{4}}
	var rows []row
	for _, job := range listed {
		rows = append(rows, jobRows(job, listing.fitsScreen())...)
		if len(rows) >= listingBatch {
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
		return queue.NoteOn(job.Result)
	case job.Waiting != nil && job.Waiting.Record.Key != job.Spec.Call.Key:
		return fmt.Sprintf("waiting: for key %q: %s", job.Waiting.Record.Key, explain(*job.Waiting))
	case job.Waiting != nil:
		return "waiting: " + explain(*job.Waiting)
	case job.Stranded != nil:
		return "waiting: " + job.Stranded.Error()
	case job.Behind > 0:
		return "waiting: behind " + Counted(job.Behind, "earlier job") + " of its key"
	case job.FullPool > 0:
		return fmt.Sprintf("waiting: the pool of %d is full", job.FullPool)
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

func jobAsJSON(job queue.Listed) jobJSON {
	return jobJSON{
		ID: job.Spec.ID, Key: job.Spec.Call.Key, State: job.State(), DueAt: jsonTime(job.Due()), Command: job.Spec.Call.CommandLine(),
		ExitCode: job.Result.ExitCode, StartedAt: jsonTime(job.Result.StartedAt), FinishedAt: jsonTime(job.Result.FinishedAt),
		Host: orNull(job.Result.Host), Note: orNull(noteOn(job)),
	}
}

// jobRows is one row for a program. On a terminal the due time is short, and a note gets a line of its own, so that neither is cut off.
func jobRows(job queue.Listed, onTerminal bool) []row {
	due, span := localTime(job.Due()), ""
	if left := job.Due().Sub(job.Now); left > 0 && job.State() == queue.Pending {
		span = "in " + timespec.Roughly(left)
	} else if job.State() == queue.Running {
		span = "for " + timespec.Roughly(max(job.Now.Sub(job.Result.StartedAt), 0))
	}
	command, note := job.Spec.Call.CommandLine(), noteOn(job)
	if onTerminal {
		due = cmp.Or(span, ago(job.Due(), job.Now))
	} else if span != "" {
		due += " (" + span + ")"
	}
	if note != "" && !onTerminal {
		command, note = command+"  # "+note, ""
	}
	rows := []row{{accent: stateColour(job.State()), accents: 1, cells: []string{
		job.Spec.ID, string(job.State()), exitCell(job.Result.ExitCode), due, job.Spec.Call.Key, command,
	}}}
	if note != "" {
		rows = append(rows, row{cells: []string{"", note}})
	}
	return rows
}

func stateColour(state queue.State) colour {
	switch state {
	case queue.Pending, queue.Cancelled, queue.Skipped:
		return plain
	case queue.Running:
		return yellow
	case queue.Succeeded:
		return green
	case queue.Failed, queue.Expired, queue.Interrupted:
		return red
	}
	return plain
}

// Replaced says which jobs a new one replaces, if any.
func Replaced(job *queue.Job, replaced []string) {
	if len(replaced) > 0 {
		Say(fmt.Sprintf("job %s replaces %s", job.Spec.ID, strings.Join(replaced, ", ")))
	}
}

// Scheduled says which instant was understood, in the zone in which it was given.
func Scheduled(job *queue.Job, asked queue.Submission) {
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
}

// Deferred says what became of a call that was refused and put off.
func Deferred(job *queue.Job, refusal keys.Verdict) {
	Say(fmt.Sprintf("key %q deferred as job %s: %s", job.Spec.Call.Key, job.Spec.ID, explain(refusal)))
}
