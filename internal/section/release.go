package section

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// ErrNotHolder is a release by a caller that does not hold the key.
var ErrNotHolder = errors.New("does not hold it")

// A release waits out a restart or a failover of the server. Otherwise work that succeeded would count as failed, and be done again.
const (
	outagePatience = 45 * time.Second
	outagePause    = 250 * time.Millisecond
)

// Release is what guard release asks for.
type Release struct {
	Key string
	// Owner, if set, names the hold to end, in place of the caller's own section.
	Owner string
	// Status is the section's result, or rules.NoStatus if none was given.
	Status int
}

// From ends the caller's section. The fallback, if any, is tried too: the key may have been acquired during an outage, whether or not that is over.
func (r Release) From(ctx context.Context, store keys.Keys, fallback state.Store) error {
	err := r.from(ctx, store)
	if fallback == nil && store.Store.Traits().Remote && errors.Is(err, state.ErrUnavailable) {
		store.Warn(fmt.Errorf("%w; still trying to release key %q", err, r.Key))
		for began := time.Now(); errors.Is(err, state.ErrUnavailable) && time.Since(began) < outagePatience && keys.Sleep(ctx, outagePause); {
			err = r.from(ctx, store)
		}
	}
	if fallback == nil || !errors.Is(err, state.ErrUnavailable) && !errors.Is(err, ErrNotHolder) {
		return err
	}
	if fallback.Traits().Unguarded {
		store.Warn(err)
		return nil
	}
	store.Store = fallback
	if local := r.from(ctx, store); !errors.Is(local, ErrNotHolder) {
		return local
	}
	return err
}

func (r Release) from(ctx context.Context, store keys.Keys) error {
	holders, err := store.Holders(ctx, r.Key)
	if err != nil {
		return err
	}
	section, found := r.ownAmong(holders)
	if !found && r.Owner != "" {
		return r.notOwner()
	} else if !found {
		return fmt.Errorf("cannot release key %q: this script %w; a key that is acquired in a subshell is free when that ends, unless acquire has --pid $$", r.Key, ErrNotHolder)
	}
	if r.Status == rules.NoStatus && !section.NeedsStatus {
		r.Status = 0
	}
	if r.Owner == "" {
		err = store.Release(ctx, r.Key, section, r.Status)
	} else if found, err = store.ReleaseHold(ctx, section, r.Status); err == nil && !found {
		err = r.notOwner()
	}
	if err != nil || r.Status != rules.NoStatus {
		return err
	}
	return fmt.Errorf("key %q is free, but counts as failed: under --once-per, --failure-cooldown or --expect-every, release needs the result, as in --exit $?", r.Key)
}

func (r Release) notOwner() error {
	return fmt.Errorf("cannot release key %q: owner %q %w; if it did, guard history shows how that hold ended", r.Key, r.Owner, ErrNotHolder)
}

// ownAmong finds the owner's hold, or else the section of the calling shell, or of the nearest shell that it is a subshell of.
func (r Release) ownAmong(holders []rules.Holder) (section rules.Holder, found bool) {
	if r.Owner != "" {
		return (&rules.Record{Holders: holders}).HoldOf(r.Owner)
	}
	// A script may end with "exec guard release".
	self, _ := pid.Self().Lookup()
	for _, shell := range append([]pid.Process{self}, callers()...) {
		if i := slices.IndexFunc(holders, func(h rules.Holder) bool { return h.Section && h.Command == shell.Identity() }); i >= 0 {
			return holders[i], true
		}
	}
	return rules.Holder{}, false
}
