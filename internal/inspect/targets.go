package inspect

import (
	"context"
	"errors"

	"guard/internal/keys"
	"guard/internal/queue"
)

// Target is an argument of logs, wait or cancel: one piece of work, or else a key. The zero Target stands for every key.
type Target struct {
	Work *queue.Work
	Key  string
}

// Targets finds the work that targets stand for.
type Targets struct {
	Queue queue.Queue
	// Unknown is the error for a key that the store does not know. It is nil if the settings name the key, which then exists all the same.
	Unknown func(key string) error
}

// WorkOf is the work that a target stands for.
func (t Targets) WorkOf(ctx context.Context, target Target, scope queue.Scope) ([]queue.Work, error) {
	if target.Work != nil {
		return []queue.Work{*target.Work}, nil
	}
	all, err := t.Queue.WorkOf(ctx, target.Key, scope)
	if !errors.Is(err, keys.ErrNoKey) {
		return all, err
	}
	return nil, t.Unknown(target.Key)
}
