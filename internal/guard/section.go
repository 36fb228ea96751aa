package guard

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"syscall"

	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// NewSection is a call for a part of a script. The script's own process takes the place of a command, and Hold that of Execute.
func NewSection(spec Spec, script pid.Identity, surroundings Surroundings) *Call {
	c := &Call{Surroundings: surroundings, Spec: spec}
	name := "script"
	if args := pid.Arguments(script.PID); len(args) > 0 {
		// A login shell's name starts with a dash.
		name = strings.TrimPrefix(programName(args[0]), "-")
	}
	c.prepareRequest(name)
	c.Request.Holder.Command, c.Request.Holder.Section = script, true
	return c
}

// Hold keeps a slot until the script releases it, or ctx ends, as it must with the script.
// A cancel or a lost lease sends the script TERM.
func (c *Call) Hold(ctx context.Context, slot *keys.Slot) Ending {
	script := c.Request.Holder.Command
	defer slot.Started(script)()
	cause := awaitEnd(ctx, slot)
	stop := cause
	if errors.Is(cause, keys.ErrCancelled) || errors.Is(cause, keys.ErrSuperseded) {
		// The script may need its key while it cleans up.
		keys.Signal(script, syscall.SIGTERM)
		keys.Continue(script)
		slot.HeedStop()
		cause = awaitEnd(ctx, slot)
	}
	ending := Ending{Result: rules.Result{Outcome: rules.Ended, Attempts: 1}}
	if status, ok := errors.AsType[keys.Released](cause); ok {
		ending.Result = keys.ReleasedWith(int(status))
	}
	switch {
	case errors.Is(cause, keys.ErrLeaseLost):
		keys.Signal(script, syscall.SIGTERM)
		return ending.cutShort(cause)
	case errors.Is(stop, keys.ErrCancelled), errors.Is(stop, keys.ErrSuperseded):
		return ending.as(rules.Failed, cmp.Or(ending.Code(), 128+int(syscall.SIGTERM))).cutShort(stop)
	}
	return ending
}

func awaitEnd(ctx context.Context, slot *keys.Slot) error {
	ctx, release := slot.Context(ctx)
	defer release()
	<-ctx.Done()
	return context.Cause(ctx)
}

// ReleaseSection ends the section on a key that this process, or one above it, holds.
// The fallback, if any, is tried too: the key may have been acquired during an outage, whether or not that is over.
func ReleaseSection(ctx context.Context, store keys.Keys, fallback state.Store, key string, status int) error {
	// A script may end with "exec guard release".
	callers := append([]pid.Identity{pid.Self()}, ancestors()...)
	err := store.ReleaseSection(ctx, key, callers, status)
	if fallback == nil || !errors.Is(err, state.ErrUnavailable) && !errors.Is(err, keys.ErrNotHolder) {
		return err
	}
	if fallback.Traits().Unguarded {
		store.Warn(err)
		return nil
	}
	store.Store = fallback
	if local := store.ReleaseSection(ctx, key, callers, status); !errors.Is(local, keys.ErrNotHolder) {
		return local
	}
	return err
}
