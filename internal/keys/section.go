package keys

import (
	"context"
	"fmt"
	"slices"
	"syscall"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// Released is the cause with which a section's context ends at guard release. Its value is the status given.
type Released int

func (r Released) Error() string { return fmt.Sprintf("released with status %d", int(r)) }

// HeedStop keeps a request to stop from ending the slot's later contexts. A script may still release the key on its way out.
func (s *Slot) HeedStop() { s.stopHeeded.Store(true) }

// isEndedSection reports whether a section is over although its keeper died before it could say so, and left a lease behind.
func isEndedSection(holder rules.Holder) bool {
	return holder.Section && holder.Guard.Liveness() == pid.Dead && (holder.Released != nil || holder.Command.Liveness() == pid.Dead)
}

// When a script ends, only its keeper knows whether a command of the script is still at work. The keeper takes a moment
// to record that, and the next call must not be refused meanwhile. These say how long others wait for it, and how often they look.
const (
	keeperPatience = 3 * time.Second
	keeperPause    = 5 * time.Millisecond
)

// isKeeperBehind reports whether a caller that began at that time should wait for a keeper to record its script's end.
func isKeeperBehind(txs []*transaction, began time.Time) bool {
	return slices.ContainsFunc(txs, func(tx *transaction) bool {
		return slices.ContainsFunc(tx.Holders, func(h rules.Holder) bool {
			return h.Section && h.Command.Liveness() == pid.Dead && h.Guard != pid.Self() && !h.Guard.Stopped() && time.Since(began) < keeperPatience
		})
	})
}

// Terminate sends TERM to a section's processes, and to all that they have started since its keeper began. It returns them all.
func Terminate(processes []pid.Identity, keeper pid.Identity) (all []pid.Identity) {
	for _, process := range processes {
		all = append(append(all, process), process.Descendants(keeper)...)
	}
	for _, process := range all {
		Signal(process, syscall.SIGTERM)
		Continue(process)
	}
	return all
}

// Holders lists the runs that hold a key.
func (k Keys) Holders(ctx context.Context, key string) ([]rules.Holder, error) {
	tx, err := k.readOne(ctx, key)
	if err != nil {
		return nil, err
	}
	return tx.Holders, nil
}

// Release ends one of a key's sections with a status, and returns when all the section's keys are free of it.
func (k Keys) Release(ctx context.Context, key string, section rules.Holder, status int) error {
	mark := func(holder *rules.Holder, _ time.Time) { holder.Released = &status }
	// A keeper that lives records the end itself, since it must first let go of the lock files.
	if err := k.untilGone(ctx, key, section.ID, mark); err != nil || section.Guard.Liveness() != pid.Dead || len(section.Keys) < 2 {
		return err
	}
	_, err := k.endUnkept(ctx, section, mark)
	return err
}

// endUnkept marks a section that has no keeper, and so ends it, on all its keys at once. It reports whether the section was still there.
func (k Keys) endUnkept(ctx context.Context, section rules.Holder, mark func(*rules.Holder, time.Time)) (found bool, err error) {
	var refs []state.Ref
	for _, key := range section.Keys {
		refs = append(refs, keyRef(key))
	}
	_, err = k.update(ctx, refs, func(txs []*transaction) error {
		found = false
		for _, tx := range txs {
			if holder := tx.Holder(section.ID); holder != nil {
				found, tx.change.Urgent = true, true
				mark(holder, tx.now)
				tx.buryDead()
			}
		}
		return nil
	})
	return found, err
}
