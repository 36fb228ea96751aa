package state

import (
	"context"
	"os"
	"slices"
	"time"

	"guard/internal/pid"
)

// NopStore is the store of an unguarded run. It remembers nothing, so every rule allows every call.
// It has only the methods that a run calls.
type NopStore struct{ Store }

// SpansHosts implements Records.
func (NopStore) SpansHosts() bool { return false }

// Read implements Records.
func (NopStore) Read(context.Context, Ref) (Snapshot, error) {
	return Snapshot{
		Now:     time.Now().Round(0),
		Present: func(Run) bool { return false },
		Holders: func() []Run { return nil },
		Note:    func(string) []byte { return nil },
		Tallies: func() map[string]int { return nil },
	}, nil
}

// Update implements Records.
func (n NopStore) Update(ctx context.Context, refs []Ref, edit func([]Snapshot) ([]Change, error)) ([]Presence, error) {
	snapshot, _ := n.Read(ctx, Ref{})
	_, err := edit(slices.Repeat([]Snapshot{snapshot}, len(refs)))
	return slices.Repeat([]Presence{nopPresence{}}, len(refs)), err
}

// Sweep implements Records.
func (NopStore) Sweep(context.Context, Kind, Edit) error { return nil }

// AppendOutput implements Outputs.
func (NopStore) AppendOutput(context.Context, Output, Chunk) error { return nil }

// Watch implements Presences.
func (NopStore) Watch(context.Context, Ref, Run) {}

type nopPresence struct{}

func (nopPresence) Descriptor() *os.File                             { return nil }
func (nopPresence) Attach(pid.Identity, []byte)                      {}
func (nopPresence) Lost() <-chan time.Time                           { return nil }
func (nopPresence) Wakeups(context.Context) (<-chan struct{}, error) { return nil, nil }
func (nopPresence) Close()                                           {}
