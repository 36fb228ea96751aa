package checker

import (
	"bytes"
	"fmt"
)

// Event is what a command says of itself.
type Event string

// A command logs Started, then Alive every few milliseconds, then its result unless it is killed first.
const (
	Started   Event = "started"
	Alive     Event = "alive"
	Succeeded Event = "succeeded"
	Failed    Event = "failed"
	// Terminated comes from a command that catches TERM.
	Terminated Event = "term"
	// WrongInput follows Started if stdin was not what the call had given guard to keep.
	WrongInput Event = "input"
	// ChildAlive comes from a process that the command started.
	ChildAlive Event = "child"
)

// Mark is one line of the commands' log. It proves that its process was alive at that instant.
type Mark struct {
	Call, Attempt, PID int
	Event              Event
	At                 Instant
	// Job is the job as which the command runs, or empty if its caller runs it directly.
	Job string
	// Slots is GUARD_SLOT, and is empty for a section, which is told none.
	Slots string
	// Fence and Remaining are GUARD_FENCE and GUARD_REMAINING, or zero.
	Fence     uint64
	Remaining int
}

// lineLength divides the page size. A kill can cut a write short only between pages, so no line is ever torn.
const lineLength = 128

const markFormat = "%d %d %d %s %d %q %q %d %d"

// Line is the mark as it is logged.
func (m Mark) Line() []byte {
	return fmt.Appendf(nil, "%-*s\n", lineLength-1, fmt.Sprintf(markFormat, m.Call, m.Attempt, m.PID, m.Event, m.At, m.Job, m.Slots, m.Fence, m.Remaining))
}

// ParseMarks reads a whole log.
func ParseMarks(log []byte) ([]Mark, error) {
	var marks []Mark
	for line := range bytes.Lines(log) {
		var m Mark
		if _, err := fmt.Sscanf(string(line), markFormat, &m.Call, &m.Attempt, &m.PID, &m.Event, &m.At, &m.Job, &m.Slots, &m.Fence, &m.Remaining); err != nil || len(line) != lineLength {
			return nil, fmt.Errorf("line %d of the commands' log is damaged: %q", len(marks)+1, line)
		}
		marks = append(marks, m)
	}
	return marks, nil
}
