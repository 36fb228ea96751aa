package e2e

import (
	"os"
	"testing"

	"guard/internal/testkit/redistest"
)

func TestADryRunFollowsOnStoreError(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.server.Kill()
	f.near.guard(onKey("--dry-run --on-store-error run", "echo", "ran")...).exits(0, "warning", "unavailable").prints("")
	f.near.ask("--dry-run").exits(125, f.server.Address())
}

func TestADryRunFailsWhereTheRealCallCouldNotWrite(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("GUARD_STATE_DIR")
	must(t, os.Chmod(s.dir, 0o555))
	// Root can write anywhere.
	if os.Geteuid() == 0 {
		s = s.asUser(aliceUID)
	}
	s.ask("").exits(125, s.dir, "--state-dir")
	s.ask("--dry-run").exits(125, s.dir)
}
