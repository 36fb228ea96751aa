package state

import (
	"context"
	"time"
)

// EventLog names one of a record's event logs. They are capped apart, so that one cannot crowd out the other.
type EventLog string

// The logs of a key.
const (
	RunLog     EventLog = "runs"
	RefusalLog EventLog = "refusals"
)

// LogLength is how many events a log keeps, at least.
const LogLength = 1000

// MaxEventSize bounds the Data of an event.
const MaxEventSize = 400

// Event is an entry of a log.
type Event struct {
	Log EventLog
	// Row, unless empty, folds this event into the log's newest one if that has the same Row.
	// It holds only letters, digits and dashes.
	Row string
	// Tally, unless empty, adds one to the record's counter of that name, which is never trimmed and
	// lasts as long as the record. It is spelled like a Row, and is not read back with the event.
	Tally string
	// Data is a JSON object on one line. A row keeps that of its first event.
	Data []byte
	// Count and LastAt are filled in by the store: the events in the row, and the time of its last.
	Count  int
	LastAt time.Time
}

// Logs holds what happened to a record.
type Logs interface {
	// Events reads a log, oldest first.
	Events(ctx context.Context, ref Ref, log EventLog) ([]Event, error)
	// EachWithEvents is Each, with those events of each record whose LastAt is not before since:
	// first the RunLog's and then the RefusalLog's, each oldest first. A record with none is visited too.
	// If the clock was set back, a log whose newest event is before since may be passed over.
	EachWithEvents(ctx context.Context, kind Kind, since time.Time, visit func(Snapshot, []Event) error) error
}
