package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestATimedPauseSaysWhenItEnds(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		began := time.Now().Truncate(time.Microsecond)
		s.guard("pause", "k", "--for", "2h").exits(0)
		if at := s.status("k").RetryAt; at == nil || at.Before(began.Add(2*time.Hour)) || at.After(time.Now().Add(2*time.Hour)) {
			t.Errorf("retry_at is %v", at)
		}
	})
}

func TestResetAndPruneNeverFreeALiveSlot(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	holder := s.hold("a", "-k", "k", "--forget-after", "0")
	s.untilHolds("k", s.processIn("a.in"))
	stillHeld := func() {
		t.Helper()
		s.guard("prune", "--idle", "0").exits(0).prints("dropped 0 keys and 0 jobs\n")
		s.guard("reset", "k").exits(0)
		s.guard("run", "-k", "k", "--forget-after", "0", "true").exits(75, "busy")
	}
	stillHeld()
	s.age("k", 1000*oneDay)
	s.guard("run", "-k", "sweeper", "--forget-after", "0", "true").exits(0)
	stillHeld()
	must(t, os.WriteFile(s.recordPath("k"), nil, 0o600))
	stillHeld()
	s.open("a")
	holder.wait().exits(0)
	s.guard("run", "-k", "k", "true").exits(0)
}

func TestPruneLeavesANewerFormatAlone(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh("for key in damaged newer plain; do guard run -k $key true; done").exits(0)
	const newer = `{"version":999,"key":"newer"}`
	must(t, os.WriteFile(s.recordPath("newer"), []byte(newer), 0o600))
	must(t, os.WriteFile(s.recordPath("damaged"), []byte("{"), 0o600))
	s.guard("prune", "--idle", "0").exits(0, "set aside", s.recordPath("newer")).prints("dropped 2 keys and 0 jobs\n")
	if data, _ := os.ReadFile(s.recordPath("newer")); string(data) != newer {
		t.Errorf("the newer record became %q", data)
	}
}

func TestFilesFollowTheActiveKeys(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	send := func(key, limit string) result {
		return s.guard("run", "-k", key, "--limit", limit, "--forget-after", "0", "true")
	}
	send("active", "1/1h").exits(0)
	oneKey := len(s.stateFiles("", ""))
	for i := range 30 {
		send(fmt.Sprint("+1555", i), "1/50ms").exits(0)
	}
	// Calls on new keys are all that happens: the old ones are never named again.
	calls := 0
	s.until("only the active key has files", func() bool {
		calls++
		s.guard("run", "-k", fmt.Sprint("+1666", calls), "--forget-after", "0", "true").exits(0)
		return len(s.stateFiles("", "")) == oneKey
	})
	send("active", "1/1h").exits(75, "limit")
}

func TestSweepsAreSmallAndOutrunNewKeys(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	const expired = 100
	for i := range expired {
		s.guard("run", "-k", fmt.Sprint(i), "true").exits(0)
	}
	for i := range expired {
		s.age(fmt.Sprint(i), 91*oneDay+time.Duration(i)*time.Minute)
	}
	for left := expired; left > 0; {
		s.guard("run", "-k", "k", "--forget-after", "0", "true").exits(0).silently()
		now := len(s.keys())
		if swept := left - now; swept < min(2, left) || swept > 32 {
			t.Fatalf("one call swept %d of %d keys", swept, left)
		}
		left = now
	}
}

func TestADamagedKeyOutlastsABarePruneAndCanBeForgotten(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.guard("run", "-k", "k", "--cooldown", "1d", "true").exits(0)
		s.editRecord("k", func(string) string { return "{" })
		s.guard("prune").exits(0).prints("dropped 0 keys and 0 jobs\n")
		s.guard("prune", "k").exits(0).silently().prints("dropped 1 key and 0 jobs\n")
		s.guard("status", "k").exits(1, "no such key")
	})
}
