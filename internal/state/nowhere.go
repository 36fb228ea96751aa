package state

import (
	"context"
	"os"
	"time"

	"guard/internal/pid"
)

// Nowhere is the store of an unguarded run. It remembers nothing, so every rule allows every call.
// It has only the methods that a run calls.
type Nowhere struct{ Store }

// Read implements Records.
func (Nowhere) Read(Ref) (Snapshot, error) {
	return Snapshot{
		Now:     time.Now().Round(0),
		Present: func(Run) bool { return false },
		Holders: func() []Run { return nil },
	}, nil
}

// Update implements Records.
func (n Nowhere) Update(ref Ref, edit Edit) (Presence, error) {
	snapshot, _ := n.Read(ref)
	_, err := edit(snapshot)
	return absence{}, err
}

// Sweep implements Records.
func (Nowhere) Sweep(Kind, Edit) error { return nil }

// Watch implements Presences.
func (Nowhere) Watch(context.Context, Ref, Run) {}

type absence struct{}

func (absence) Descriptor() *os.File           { return nil }
func (absence) Attach(pid.Identity)            {}
func (absence) Lost() <-chan time.Time         { return nil }
func (absence) Bell() (<-chan struct{}, error) { return nil, nil }
func (absence) Close()                         {}
