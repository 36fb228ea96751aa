// Package state is the contract between guard and the places where it keeps facts.
// A store knows no rules: it holds named JSON records, and knows which runs are alive.
//
// Every method is safe for concurrent use, and none connects or writes before it must.
// A method returns within a second of the end of its context, with an error that wraps the context's cause.
package state

import (
	"context"
	"errors"
)

// Store is all that a back end provides. Each user asks only for the parts that it needs.
type Store interface {
	Records
	Presences
	Logs
	Outputs
	DueIndex
	Lists
	// Close frees connections. It does not wait for a server.
	Close()
}

// Traits are the ways in which stores differ that their users must allow for. Files have none of them.
type Traits struct {
	// Leases is set if a presence ends with guard, so that the command must end with guard too.
	Leases bool
	// Remote is set if each call is a round trip to a server, which may be slow, silent or crowded.
	Remote bool
	// ManyHosts is set if other machines use the store. A job may then run on any of them, and no file's owner vouches for it.
	ManyHosts bool
	// Unguarded is set if the store remembers nothing, so that every rule allows every call.
	Unguarded bool
}

// ErrUnavailable marks a fault of the store itself, such as a full disk or a silent server.
// Only these may lead to a fallback; a mistake, such as a wrong password, never wraps it.
var ErrUnavailable = errors.New("the store is unavailable")

// ErrApart marks an update of records that the store keeps apart, as a Redis Cluster does.
var ErrApart = errors.New("they lie in different slots")

// ErrUnconfirmed marks a failed change that may have taken effect all the same. Its caller must not act as if it had.
var ErrUnconfirmed = errors.New("the change may have been stored")

// UpdateOne is Update for a single record.
func UpdateOne(ctx context.Context, store Records, ref Ref, edit Edit) (Presence, error) {
	presences, err := store.Update(ctx, []Ref{ref}, func(snapshots []Snapshot) ([]Change, error) {
		change, err := edit(snapshots[0])
		return []Change{change}, err
	})
	if err != nil {
		return nil, err
	}
	return presences[0], nil
}
