package report

import (
	"fmt"
	"strings"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/rules"
)

// End says how a job or a run ended.
func End(work queue.Work) string {
	how, why := string(work.Outcome), ""
	switch {
	case work.Outcome == "":
		return work.Name() + " has ended, and its key was forgotten with the result"
	case work.Job != "":
		how, why = string(queue.StateOf(work.Result)), queue.NoteOn(work.Result)
	case work.Reason != "":
		why = describeEntry(keys.Row{Result: work.Result})
	}
	return strings.TrimSuffix(fmt.Sprintf("%s ended as %s: %s", work.Name(), how, why), ": ")
}

// Waiting tells a person how guard wait is getting on. On a terminal, it keeps a line up to date.
type Waiting struct {
	line statusLine
}

// Awaits is told what the wait is for now, and how much of its work has ended.
func (w *Waiting) Awaits(work queue.Work, ended, all int) {
	name := work.Name()
	if work.Job != "" {
		name += fmt.Sprintf(" of key %q", work.Key)
	}
	w.line.show(func() string { return fmt.Sprintf("%d of %d ended; waiting for %s", ended, all, name) })
}

// Ended speaks if the exit status alone would leave a person wondering. That is so for every failure among several pieces of work.
func (w *Waiting) Ended(work queue.Work, isAlone bool) {
	isPlain := work.Job != "" && work.Outcome == rules.Failed && work.Reason == "" && work.Detail == ""
	if work.Outcome == "" || work.Status() != 0 && (!isPlain || !isAlone) {
		w.Close()
		Say(End(work))
	}
}

// Close takes the line off the terminal.
func (w *Waiting) Close() { w.line.hide() }

// Left names the work for which a wait gave up.
func Left(left []queue.Work) string {
	const mostShown = 5
	var names []string
	for _, work := range left[:min(len(left), mostShown)] {
		names = append(names, work.Name())
	}
	if len(left) > mostShown {
		names = append(names, fmt.Sprintf("and %d more", len(left)-mostShown))
	}
	return strings.Join(names, ", ")
}
