package e2e

import "testing"

func TestTheLastReleaseSharesAKeyWithThisBuild(t *testing.T) {
	t.Parallel()
	released := releasedGuard(t)
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		old := s.using(released)
		for name, pair := range map[string][2]*sandbox{"old": {old, s}, "new": {s, old}} {
			holder := pair[0].hold(name, "--key", name)
			pair[1].guard("run", "--key", name, "true").exits(75, "busy")
			waiter := pair[1].start("run", "--key", name, "--wait", "forever", "true")
			pair[0].untilWaiting(name, 1)
			s.open(name)
			holder.wait().exits(0).silently()
			waiter.wait().exits(0).silently()
			pair[0].guard("run", "--key", name, "--limit", "2/1h", "true").exits(75, "limit")
		}
	})
}
