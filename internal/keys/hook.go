package keys

import (
	"context"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
)

// FailHook has Release record that the hook of a success has failed, and why.
func (s *Slot) FailHook(detail string) { s.result.Reason, s.result.Detail = rules.ReasonHook, detail }

// BeginHook puts a hook that is about to start in the command's place, with its own timeout. If guard is then
// killed, the hook keeps the slot, and the next call enforces that timeout. Under a lease the hook dies with guard instead.
func (s *Slot) BeginHook(ctx context.Context, timeout, killAfter time.Duration) {
	if s.IsLeased() {
		return
	}
	// The command is dead, and must not make the run look dead.
	s.attach(pid.Identity{})
	// If the store fails, the release that follows says so.
	_, _ = s.keys.update(ctx, s.request.refs(), func(txs []*transaction) error {
		for _, tx := range txs {
			if holder := tx.Holder(s.Holder().ID); holder != nil {
				holder.Command, holder.Deadline, holder.Signal, holder.KillAfter = pid.Identity{}, deadlineAfter(tx.now, timeout), 0, killAfter
			}
		}
		return nil
	})
}
