// Package state is the contract between guard and the places where it keeps facts.
// A store knows no rules: it holds named JSON records, and knows which runs are alive.
// Every method is safe for concurrent use, and none connects or writes before it must.
package state

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"time"

	"guard/internal/pid"
)

// Store is all that a back end provides.
type Store interface {
	Records
	Presences
	Logs
	Agenda
	// Close frees connections. It does not wait for a server.
	Close()
}

// ErrUnavailable marks a fault of the store itself, such as a full disk or a silent server.
// Only these may lead to a fallback; a mistake, such as a wrong password, never wraps it.
var ErrUnavailable = errors.New("the store is unavailable")

// Kind is a family of records.
type Kind string

// Keys may be shared between users. The other kinds belong to the queue.
const (
	Keys     Kind = "keys"
	Jobs     Kind = "jobs"
	Backlogs Kind = "backlogs"
	Workers  Kind = "workers"
)

// Ref names a record. Name is any text.
type Ref struct {
	Kind Kind
	Name string
}

// Records reads and changes records atomically.
type Records interface {
	// Read takes no lock and changes nothing.
	Read(ref Ref) (Snapshot, error)
	// Each reads every record of a kind, in no order and in bounded memory, until visit fails.
	Each(kind Kind, visit func(Snapshot) error) error
	// Update applies the change that edit makes of the current record, exactly once, or not at all.
	// The edit may be called again on a newer snapshot, and must not call the store.
	// The Presence is nil unless the change enters a run.
	Update(ref Ref, edit Edit) (Presence, error)
	// Sweep updates a few records whose Keep has run out, for edit to delete or write again.
	// It does nothing in a store whose records expire by themselves.
	Sweep(kind Kind, edit Edit) error
	// UpdateAll updates every record of a kind, and clears away what crashes left behind.
	UpdateAll(kind Kind, edit Edit) error
}

// Edit decides what becomes of a record. Its error is returned as it is, and nothing changes.
type Edit func(Snapshot) (Change, error)

// Snapshot is a record at one instant.
type Snapshot struct {
	// Data is nil when there is no such record, and empty when it was cut to nothing.
	Data []byte
	// Err is set, by Each only, for a record that could not be read.
	Err error
	// Now is the store's clock.
	Now time.Time
	// Place tells a person where the record is kept.
	Place string
	// Present reports whether a run that entered this record is alive.
	Present func(Run) bool
	// Holders finds the live runs that entered with a Guard, without the help of Data.
	Holders func() []Run
}

// Forever is the Keep of a record that must not expire.
const Forever time.Duration = math.MaxInt64

// Change is one atomic step. The zero Change does nothing.
type Change struct {
	// Data, a JSON object, replaces the record unless it is nil.
	Data []byte
	// Keep is how long Data is needed: from now, and from the end of any run present.
	Keep time.Duration
	// Durable asks that Data outlast a power cut.
	Durable bool
	// Delete drops the record with its logs and output.
	Delete bool
	// SetAside keeps a copy of the old data, which is damaged, for a person to look at.
	SetAside bool

	// Enter makes a run present, for as long as the returned Presence is held.
	Enter *Run
	// Leave ends the presence of these runs, live or dead.
	Leave []string

	// Events are added to the record's logs, which last as long as it does.
	Events []Event

	// Enqueue and Dequeue, unless zero, add and remove the job's agenda entry for that time.
	Enqueue, Dequeue time.Time
}

// Run is something that can be present: a holder, a waiter or a worker.
type Run struct {
	// ID comes from NewRunID.
	ID string `json:"id"`
	// Guard and Command keep a holder present on files when its lock cannot. A waiter has neither.
	Guard   pid.Identity `json:"guard,omitzero"`
	Command pid.Identity `json:"command,omitzero"`
}

// Presences lets runs wait for one another.
type Presences interface {
	// Watch blocks until the run may have gone, or ctx ends. The caller then looks again:
	// an early return is allowed, but not a stream of them.
	Watch(ctx context.Context, ref Ref, run Run)
	// Ring sounds the Bell of a run. It does nothing if the run is not listening.
	Ring(ref Ref, id string) error
}

// Presence is a run's own hold on being alive.
type Presence interface {
	// Descriptor is for the command to inherit, so that the run outlives guard.
	// It is nil for a lease, which ends with guard: the command must then end with guard too.
	Descriptor() *os.File
	// Attach tells the store which process the command is.
	Attach(command pid.Identity)
	// Lost delivers, once, the time by which the command must be dead, when a lease cannot be kept.
	Lost() <-chan time.Time
	// Bell starts listening. Every later Ring is heard, though several may sound as one.
	Bell() (<-chan struct{}, error)
	// Close ends the presence, unless a Change has already done so. It may be called twice.
	Close()
}

// Log names one of a record's event logs. They are capped apart, so that one cannot crowd out the other.
type Log string

// The logs of a key.
const (
	RunLog     Log = "runs"
	RefusalLog Log = "refusals"
)

// LogLength is how many events a log keeps, at least.
const LogLength = 1000

// Event is an entry of a log.
type Event struct {
	Log Log
	// Row, unless empty, folds this event into the log's newest one if that has the same Row.
	// It holds only letters, digits and dashes.
	Row string
	// Data is a JSON object on one line, of at most 400 bytes. A row keeps that of its first event.
	Data []byte
	// Count and LastAt are filled in by the store: the events in the row, and the time of its last.
	Count  int
	LastAt time.Time
}

// Logs holds what happened: a key's events and a job's output.
type Logs interface {
	// Events reads a log, oldest first.
	Events(ref Ref, log Log) ([]Event, error)
	// OpenOutput gives the file that a job writes to, and a function to call after its last write.
	OpenOutput(job string) (file *os.File, finish func() error, err error)
	// ReadOutput reads some output at or after offset, and nothing at its end. A store that
	// keeps only the tail returns a start beyond offset.
	ReadOutput(job string, offset int64) (data []byte, start int64, err error)
}

// Entry is a job's place in the agenda.
type Entry struct {
	Job string
	// Due is whole milliseconds.
	Due time.Time
}

// Compare orders entries by due time, then by id.
func (e Entry) Compare(other Entry) int {
	return cmp.Or(e.Due.Compare(other.Due), cmp.Compare(e.Job, other.Job))
}

// Agenda is the index of unfinished jobs by due time.
type Agenda interface {
	// Due lists the entries whose time has come, soonest first. It also tells how long to sleep
	// before asking again: no longer than until the next entry, and Forever if there is none.
	Due() (entries []Entry, sleep time.Duration, err error)
	// Any gives one entry, due or not, and a zero one if there is none. A crash can leave an entry
	// with no job, and a worker must not stay for that.
	Any() (Entry, error)
}
