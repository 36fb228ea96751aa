package keys

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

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

// PauseAll refuses new runs of every key, new ones too.
func (k Keys) PauseAll(ctx context.Context, span time.Duration, reason string) (paused Paused, err error) {
	err = k.updateAllPaused(ctx, func(snapshot state.Snapshot) (change state.Change, err error) {
		standing, _ := decodeAllPaused(snapshot)
		paused = lengthen(standing, rules.Pause{Since: snapshot.Now.UTC(), For: span, Reason: reason})
		change = state.Change{Keep: state.Forever, Durable: true}
		change.Data, err = json.Marshal(allPausedRecord{state.Version, &paused.Pause})
		return change, err
	})
	return paused, err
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
	return wasPaused, k.Store.Each(ctx, state.Keys, func(snapshot state.Snapshot) error {
		if tx, err := begin(snapshot, ""); err == nil {
			return k.wake(ctx, tx.Key, tx.Waiters)
		}
		return nil
	})
}
