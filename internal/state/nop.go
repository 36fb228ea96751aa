package state

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"guard/internal/pid"
)

// NopStore is the store of an unguarded run. It remembers nothing, so every rule allows every call.
type NopStore struct{}

var _ Store = NopStore{}

func (NopStore) Traits() Traits                         { return Traits{Unguarded: true} }
func (NopStore) Now(context.Context) (time.Time, error) { return time.Now().Round(0), nil }

func (NopStore) Read(context.Context, Ref) (Snapshot, error) {
	return Snapshot{
		Now:     time.Now().Round(0),
		Present: func(Occupant) bool { return false },
		Holders: func() []Occupant { return nil },
		Note:    func(string) []byte { return nil },
		Tallies: func() map[string]int { return nil },
	}, nil
}

func (n NopStore) Update(ctx context.Context, refs []Ref, edit func([]Snapshot) ([]Change, error)) ([]Presence, error) {
	snapshot, _ := n.Read(ctx, Ref{})
	_, err := edit(slices.Repeat([]Snapshot{snapshot}, len(refs)))
	return slices.Repeat([]Presence{nopPresence{}}, len(refs)), err
}

func (NopStore) CheckUpdate(context.Context, []Ref, bool) error         { return nil }
func (NopStore) Each(context.Context, Kind, func(Snapshot) error) error { return nil }
func (NopStore) Sweep(context.Context, Kind, Edit) error                { return nil }
func (NopStore) UpdateAll(context.Context, Kind, Edit) (int, error)     { return 0, nil }
func (NopStore) Watch(context.Context, Ref, Occupant)                   {}
func (NopStore) Wake(context.Context, Ref, string) error                { return nil }
func (NopStore) Events(context.Context, Ref, EventLog) ([]Event, error) { return nil, nil }
func (NopStore) EachWithEvents(context.Context, Kind, time.Time, func(Snapshot, []Event) error) error {
	return nil
}
func (NopStore) AppendOutput(context.Context, Output, Chunk) error                { return nil }
func (NopStore) ReadOutput(context.Context, Output, int64) ([]byte, int64, error) { return nil, 0, nil }
func (NopStore) OpenOutput(Output) (*os.File, error)                              { return nil, errors.ErrUnsupported }
func (NopStore) Due(context.Context) ([]DueJob, time.Duration, error)             { return nil, Forever, nil }
func (NopStore) Any(context.Context) (DueJob, error)                              { return DueJob{}, nil }
func (NopStore) Listed(context.Context, string) ([]string, error)                 { return nil, nil }
func (NopStore) Close()                                                           {}

type nopPresence struct{}

func (nopPresence) Descriptor() *os.File                             { return nil }
func (nopPresence) Attach(pid.Identity, []byte)                      {}
func (nopPresence) Lost() <-chan time.Time                           { return nil }
func (nopPresence) Wakeups(context.Context) (<-chan struct{}, error) { return nil, nil }
func (nopPresence) Close()                                           {}
