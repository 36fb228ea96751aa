package keys

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
)

// ErrNotHolder is a release by a process that does not hold the key.
var ErrNotHolder = errors.New("this process does not hold it")

// Released is the cause with which a section's context ends at guard release. Its value is the status given.
type Released int

func (r Released) Error() string { return fmt.Sprintf("released with status %d", int(r)) }

// ReleasedWith is the result of a section that was released.
func ReleasedWith(status int) rules.Result {
	if status == 0 {
		return rules.Result{Outcome: rules.Succeeded, ExitCode: &status, Attempts: 1}
	}
	return rules.Result{Outcome: rules.Failed, ExitCode: &status, Attempts: 1}
}

// HeedStop keeps a request to stop from ending the slot's later contexts. A script may still release the key on its way out.
func (s *Slot) HeedStop() { s.stopHeeded.Store(true) }

// isEndedSection reports whether a section is over although its keeper has not said so, and may still be present.
// A keeper takes a moment to notice the script's end, and the next call must not be refused meanwhile.
// A release is for the keeper to record, if it lives, since it must first let go of the lock files.
func isEndedSection(holder rules.Holder) bool {
	if holder.Released != nil {
		return holder.Guard.Liveness() == pid.Dead
	}
	return holder.Section && holder.Command.Liveness() == pid.Dead
}

// ReleaseSection ends the section that the nearest of these processes holds, and returns when the key is free of it.
func (k Keys) ReleaseSection(ctx context.Context, key string, processes []pid.Identity, status int) error {
	tx, err := k.readOne(ctx, key)
	if err != nil {
		return err
	}
	for _, process := range processes {
		if i := slices.IndexFunc(tx.Holders, func(h rules.Holder) bool { return h.Section && h.Command == process }); i >= 0 {
			return k.release(ctx, key, tx.Holders[i], status)
		}
	}
	return fmt.Errorf("cannot release key %q: %w; a key that is acquired in a subshell is free when that ends, unless acquire has --pid $$", key, ErrNotHolder)
}

func (k Keys) release(ctx context.Context, key string, section rules.Holder, status int) error {
	mark := func(holder *rules.Holder, _ time.Time) { holder.Released = &status }
	if err := k.untilGone(ctx, key, section.ID, mark); err != nil || section.Guard.Liveness() != pid.Dead || k.Store.Traits().Leases {
		return err
	}
	// Only its dead keeper knew which further keys the section has. Leases end by themselves.
	var others []string
	err := k.Each(ctx, func(other Status) error {
		if other.Record.Holder(section.ID) != nil {
			others = append(others, other.Record.Key)
		}
		return nil
	})
	for _, other := range others {
		err = errors.Join(err, k.untilGone(ctx, other, section.ID, mark))
	}
	return err
}
