package state

import (
	"context"
	"math"
	"time"
)

// Kind is a family of records. Its value is part of the stored format.
type Kind string

// Keys and Pauses may be shared between users. The other kinds belong to the queue.
const (
	Keys   Kind = "keys"
	Pauses Kind = "pauses"
	Jobs   Kind = "jobs"
	// Backlogs are left by releases before 0.3, one for each key with jobs.
	Backlogs Kind = "backlogs"
	Workers  Kind = "workers"
)

// Ref names a record. Name is any text.
type Ref struct {
	Kind Kind
	Name string
	// ReadOnly has Update read the record with the others, but neither lock it nor check that it stays
	// the same, and ignore its change. It may be of any kind. Other methods take no notice of it.
	ReadOnly bool
}

// Records reads and changes records atomically.
type Records interface {
	Traits() Traits
	// Now is the store's clock.
	Now(ctx context.Context) (time.Time, error)
	// Read takes no lock and changes nothing.
	Read(ctx context.Context, ref Ref) (Snapshot, error)
	// Each reads every record of a kind, in no order and in bounded memory, until visit fails.
	Each(ctx context.Context, kind Kind, visit func(Snapshot) error) error
	// Update shows edit some distinct records of one kind, and applies the change that it returns
	// for each, once, before any other update can see them. On files, a crash may apply only the first few.
	// The edit may be called again on newer snapshots, and must not call the store.
	// There is a Presence for each record, which is nil unless its change enters a run.
	Update(ctx context.Context, refs []Ref, edit func([]Snapshot) ([]Change, error)) ([]Presence, error)
	// CheckUpdate changes nothing. It fails if an update of these records is sure to, as when
	// their directory cannot be written, a cluster keeps them apart, or the server could lose a change that is durable.
	CheckUpdate(ctx context.Context, refs []Ref, durable bool) error
	// Sweep updates a few records whose Keep has run out, for edit to delete or write again.
	// It waits for no lock, and does nothing in a store whose records expire by themselves.
	Sweep(ctx context.Context, kind Kind, edit Edit) error
	// UpdateAll updates every record of a kind, counts those that were deleted, and clears away what crashes left behind.
	UpdateAll(ctx context.Context, kind Kind, edit Edit) (deleted int, err error)
}

// Edit decides what becomes of a record. Its error is returned as it is, and nothing changes.
type Edit func(Snapshot) (Change, error)

// Snapshot is a record at one instant.
type Snapshot struct {
	// Data is nil when there is no such record, and empty when it was cut to nothing.
	Data []byte
	// Err is set, by Each only, for a record that could not be read.
	Err error
	// Now is the store's clock. It is the same in all the snapshots of one Update.
	Now time.Time
	// Place tells a person where the record is kept.
	Place string
	// Present reports whether a run that entered this record is alive.
	Present func(Occupant) bool
	// Holders finds the live runs that entered with a Guard, without the help of Data.
	Holders func() []Occupant
	// Note returns what a run keeps with its presence, or nil.
	Note func(id string) []byte
	// Tallies returns the record's counters, by name. See Event.Tally.
	Tallies func() map[string]int
	// Handovers are the changes that other updates wait to make. An edit may make them too, and say so in TakeOver.
	Handovers []Handover
}

// Handover is another update's Change.Handover.
type Handover struct {
	ID   string
	Data []byte
}

// Forever is the Keep of a record that must not expire.
const Forever time.Duration = math.MaxInt64

// Change is one atomic step. The zero Change does nothing.
type Change struct {
	// Data, a JSON object, replaces the record unless it is nil.
	Data []byte
	// Keep is how long Data is needed: from now, and from the end of any run present.
	Keep time.Duration
	// Durable asks that Data, or the deletion, outlast a power cut. It also leaves no earlier version in the store, as a record with secrets needs.
	Durable bool
	// Urgent marks a change that ends or cancels work. It may use a reserve when the disk is full.
	Urgent bool
	// Delete drops the record with its logs, tallies and outputs.
	Delete bool
	// DropOutputs deletes these named outputs of the record, where they exist.
	DropOutputs []string
	// SetAside keeps a copy of the old data, which is damaged, for a person to look at.
	SetAside bool

	// Enter makes a run present, for as long as the returned Presence is held.
	Enter *Occupant
	// Undo is called if a server has applied the change but cannot confirm it, while that run is still present.
	Undo func()
	// Leave ends the presence of these runs, live or dead.
	Leave []string

	// Handover, unless nil, describes this change in JSON. If the update has to wait for others, a store may show
	// it to one of them to make, and the update then succeeds without its own edit being applied. It is applied
	// once either way. It suits an update of one record that enters no run, and needs no answer from its edit.
	Handover []byte
	// TakeOver has the IDs of the snapshot's Handovers that this change includes.
	TakeOver []string

	// Events are added to the record's logs, which last as long as it does.
	Events []Event

	// Enqueue and Dequeue, unless zero, add and remove the job's entry for that time in the due index.
	Enqueue, Dequeue time.Time
	// List and Unlist add the job to lists and take it off them. It stays on a list for at least Keep.
	List, Unlist []Member
}
