package state

import "context"

// Member is a job's place on a list. A list's name is any text, and its members all have the same Keep.
type Member struct{ List, Job string }

// Lists finds the jobs that belong together, such as those of one key, without reading any other.
type Lists interface {
	// Listed gives the ids on a list, in no order. A crash can leave an id whose job is missing.
	Listed(ctx context.Context, list string) ([]string, error)
}
