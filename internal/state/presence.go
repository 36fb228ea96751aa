package state

import (
	"context"
	"os"
	"time"

	"guard/internal/pid"
)

// Occupant is something that can be present: a holder, a waiter or a worker.
type Occupant struct {
	// ID comes from NewRunID. One run may be present in several records.
	ID string `json:"id"`
	// Guard and Command keep a holder present on files when its lock cannot. A waiter has neither.
	Guard   pid.Identity `json:"guard,omitzero"`
	Command pid.Identity `json:"command,omitzero"`
	// Note is one line of JSON that is kept with the presence, where it outlasts damage to the record.
	Note []byte `json:"-"`
}

// Presences lets runs wait for one another.
type Presences interface {
	// Watch blocks until the run may have gone, or ctx ends. The caller then looks again:
	// an early return is allowed, but not a stream of them.
	Watch(ctx context.Context, ref Ref, run Occupant)
	// Wake sends a wakeup to a run. It does nothing if the run is not listening.
	Wake(ctx context.Context, ref Ref, id string) error
}

// Presence is a run's own hold on being alive.
type Presence interface {
	// Descriptor is for the command to inherit, so that the run outlives guard. It is nil for a lease.
	Descriptor() *os.File
	// Attach records which process the command is, and replaces the note. A lease ends with guard, and needs neither.
	Attach(command pid.Identity, note []byte)
	// Lost delivers, once, the time by which the command must be dead, when a lease cannot be kept.
	Lost() <-chan time.Time
	// Wakeups starts listening. Every later Wake is heard, though several may arrive as one.
	// The context bounds only the start.
	Wakeups(ctx context.Context) (<-chan struct{}, error)
	// Close ends the presence, unless a Change has already done so. It may be called twice.
	Close()
}
