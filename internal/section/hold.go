package section

import (
	"context"
	"time"

	"guard/internal/guard"
	"guard/internal/pid"
)

// NewHold is the call that takes a key for an owner, or renews that owner's hold. It needs no keeper.
func NewHold(spec guard.Spec, owner string, length time.Duration, surroundings guard.Surroundings) *guard.Call {
	call := newCall(spec, "acquire", surroundings)
	holder := &call.Request.Holder
	holder.Guard, holder.Section, holder.Owner, holder.For, call.Request.Timeout = pid.Identity{}, true, owner, length, length
	return call
}

// Hold carries out such a call.
func Hold(ctx context.Context, call *guard.Call) guard.Ending {
	slot, ending := call.Acquire(ctx)
	if slot == nil {
		return call.Finish(nil, ending)
	}
	slot.Leave(ctx)
	// The key is held whatever becomes of this process, so an interrupt changes nothing.
	call.SendOwedAlerts(slot)
	return guard.Held
}
