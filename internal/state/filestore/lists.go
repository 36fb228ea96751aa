package filestore

import (
	"context"

	"guard/internal/state"
)

// listsDir has a directory for each list, with an empty file for each job on it.
const listsDir = "lists"

func listDir(list string) string { return hashOf(state.Ref{Kind: listsDir, Name: list}) }

// Listed implements state.Lists.
func (s *Store) Listed(_ context.Context, list string) ([]string, error) {
	members, err := s.open(state.Jobs, existing, listsDir, listDir(list))
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer members.close()
	return members.names()
}

// addToLists lets an urgent change go ahead without its lists when the disk is full.
func (r *record) addToLists() error {
	for _, member := range r.change.List {
		err := retryIfRemoved(func() error {
			return addEntry(r.area, []string{listsDir, listDir(member.List)}, member.Job, r.change.Durable)
		})
		if err != nil && (!r.change.Urgent || !isFull(err)) {
			return err
		}
	}
	return nil
}

func (r *record) removeFromLists(members []state.Member) {
	for _, member := range members {
		if lists, err := r.area.sub(existing, listsDir); err == nil {
			removeEntry(lists, []string{listDir(member.List)}, member.Job)
			lists.close()
		}
	}
}
