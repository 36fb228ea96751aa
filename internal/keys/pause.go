package keys

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// Paused is the pause that stands after a call for one.
type Paused struct {
	rules.Pause
	// Kept is set if an earlier pause lasts longer, and so stands.
	Kept bool
	// IsNewKey is set if the key had no record.
	IsNewKey bool
}

// lengthen gives the longer of a standing pause and a new one.
func lengthen(standing *rules.Pause, wanted rules.Pause) Paused {
	if standing == nil {
		return Paused{Pause: wanted}
	}
	longer := Paused{Pause: *standing, Kept: true}
	if wanted.Outlasts(*standing) {
		longer = Paused{Pause: wanted}
		longer.Reason = cmp.Or(wanted.Reason, standing.Reason)
	}
	if longer.For == 0 {
		longer.Timed = standing.WithEnd()
		if wanted.For > 0 {
			longer.Timed = new(lengthen(longer.Timed, wanted).Pause)
		}
	}
	return longer
}

// Pause refuses new runs of a key, until it is resumed if span is zero.
func (k Keys) Pause(ctx context.Context, key string, span time.Duration, reason string) (paused Paused, err error) {
	err = k.amend(ctx, key, func(tx *transaction) error {
		paused = lengthen(tx.Pause, rules.Pause{Since: tx.now, For: span, Reason: reason})
		paused.IsNewKey, tx.Pause, tx.UsedAt = !tx.stored(), new(paused.Pause), tx.now
		return nil
	})
	return paused, err
}

// Resume ends a key's own pause, and reports whether there was one.
func (k Keys) Resume(ctx context.Context, key string) (wasPaused bool, err error) {
	err = k.amend(ctx, key, func(tx *transaction) error {
		wasPaused, tx.Pause, tx.UsedAt = tx.Pause != nil, nil, tx.now
		tx.change.Urgent = true
		return tx.mustExist()
	})
	return wasPaused, err
}

// allPausedRecord is the pause of every key. It exists only while there is one.
type allPausedRecord struct {
	Version int          `json:"version"`
	Pause   *rules.Pause `json:"pause"`
}

func (r *allPausedRecord) FormatVersion() int { return r.Version }

func (r *allPausedRecord) Validate() error {
	if r.Pause == nil {
		return errors.New("it holds no pause")
	}
	return nil
}

// allPausedRef is read with the keys of every decision, but locked by none, or all calls would queue for it.
func allPausedRef() state.Ref { return state.Ref{Kind: state.Pauses, Name: "all", ReadOnly: true} }

func decodeAllPaused(snapshot state.Snapshot) (*rules.Pause, error) {
	var record allPausedRecord
	if snapshot.Data == nil {
		return nil, nil
	}
	if err := state.Decode(snapshot, &record); err != nil {
		return nil, fmt.Errorf("%w; guard resume --all clears it", err)
	}
	return record.Pause.At(snapshot.Now), nil
}

func (k Keys) allPaused(ctx context.Context) (*rules.Pause, error) {
	snapshot, err := k.Store.Read(ctx, allPausedRef())
	if err != nil {
		return nil, err
	}
	return decodeAllPaused(snapshot)
}

func (k Keys) updateAllPaused(ctx context.Context, edit state.Edit) error {
	ref := allPausedRef()
	ref.ReadOnly = false
	return Unblocking(ctx, k.Store, func(ctx context.Context) error {
		_, err := state.UpdateOne(ctx, k.Store, ref, edit)
		return err
	})
}

// passes reports whether a pause of all keys lets the caller by: there is none, or the caller is a step of a run that is still under way.
func (r Request) passes(allPaused *rules.Pause) bool {
	return allPaused == nil || r.IsInside != nil && slices.ContainsFunc(allPaused.UnderWay, func(run rules.Holder) bool {
		return r.IsInside(run) && (run.Guard.Liveness() != pid.Dead || !run.Section && run.Command.Liveness() == pid.Alive)
	})
}

// PauseAll refuses new runs of every key, new ones too.
func (k Keys) PauseAll(ctx context.Context, span time.Duration, reason string) (paused Paused, err error) {
	// The runs are listed first, so that their steps are not refused for a moment. A key that cannot be read must not stop the pause.
	underWay, _, _ := k.occupants(ctx)
	err = k.updateAllPaused(ctx, func(snapshot state.Snapshot) (state.Change, error) {
		standing, _ := decodeAllPaused(snapshot)
		paused = lengthen(standing, rules.Pause{Since: snapshot.Now.UTC(), For: span, Reason: reason})
		return storeAllPaused(paused.Pause, underWay)
	})
	if err != nil {
		return paused, err
	}
	// A run may have started since that list was made, and a step of it may be waiting by now.
	now, lines, err := k.occupants(ctx)
	if err != nil || !slices.ContainsFunc(now, func(run rules.Holder) bool {
		return !slices.ContainsFunc(underWay, func(h rules.Holder) bool { return h.ID == run.ID })
	}) {
		return paused, err
	}
	err = k.updateAllPaused(ctx, func(snapshot state.Snapshot) (state.Change, error) {
		if standing, _ := decodeAllPaused(snapshot); standing != nil {
			return storeAllPaused(*standing, now)
		}
		return state.Change{}, nil
	})
	return paused, cmp.Or(err, k.wakeAll(ctx, lines))
}

func storeAllPaused(pause rules.Pause, underWay []rules.Holder) (change state.Change, err error) {
	change, pause.UnderWay = state.Change{Keep: state.Forever, Durable: true}, underWay
	change.Data, err = json.Marshal(allPausedRecord{state.Version, &pause})
	return change, err
}

// occupants lists the runs of all keys, and the tickets in each key's line.
func (k Keys) occupants(ctx context.Context) (runs []rules.Holder, lines map[string][]string, err error) {
	lines = map[string][]string{}
	err = k.Store.Each(ctx, state.Keys, func(snapshot state.Snapshot) error {
		if tx, err := begin(snapshot, ""); err == nil && tx.Occupied() {
			runs, lines[tx.Key] = append(runs, tx.Holders...), tx.Waiters
		}
		return nil
	})
	return runs, lines, err
}

func (k Keys) wakeAll(ctx context.Context, lines map[string][]string) (err error) {
	for key, tickets := range lines {
		err = cmp.Or(err, k.wake(ctx, key, tickets))
	}
	return err
}

// ResumeAll ends the pause of every key, and reports whether there was one. Keys' own pauses stay.
func (k Keys) ResumeAll(ctx context.Context) (wasPaused bool, err error) {
	err = k.updateAllPaused(ctx, func(snapshot state.Snapshot) (state.Change, error) {
		standing, err := decodeAllPaused(snapshot)
		wasPaused = standing != nil || err != nil
		return state.Change{Delete: snapshot.Data != nil, Durable: true, Urgent: true}, nil
	})
	if err != nil {
		return false, err
	}
	// This is done even if there was no pause, in case an earlier call ended it and was then killed.
	_, lines, err := k.occupants(ctx)
	return wasPaused, cmp.Or(err, k.wakeAll(ctx, lines))
}
