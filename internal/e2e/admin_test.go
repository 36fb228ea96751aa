package e2e

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestPauseRefusesNewRunsUntilResumed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	holder := s.hold("a", "-k", "k")
	s.guard("pause", "k").exits(0).silently().prints("key \"k\" is paused until guard resume\n")
	s.open("a")
	holder.wait().exits(0)
	s.guard("run", "-k", "k", "--concurrency", "unlimited", "echo", "ran").exits(75, "paused since", "until guard resume").prints("")
	s.guard("reset", "k").exits(0)
	s.age("k", 1000*oneDay)
	s.guard("prune").exits(0)
	if status := s.status("k"); status.Reason != "paused" || status.RetryAt != nil {
		t.Fatalf("got %+v", status)
	}

	waiter := s.start("run", "-k", "k", "--wait", "forever", "echo", "ran")
	s.untilWaiting("k", 1)
	s.guard("resume", "k").exits(0).prints("key \"k\" is resumed\n")
	waiter.wait().exits(0).prints("ran\n")
	s.guard("resume", "k").exits(0).prints("key \"k\" was not paused\n")
	s.hasHistory("k", "succeeded 0", "rejected paused", "succeeded 0")
}

func TestPauseForEndsByItself(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	began := time.Now().Truncate(time.Microsecond)
	s.guard("pause", "k", "--for", "2h").exits(0, "has not run before").prints("key \"k\" is paused for 2h\n")
	if at := s.status("k").RetryAt; at == nil || at.Before(began.Add(2*time.Hour)) || at.After(time.Now().Add(2*time.Hour)) {
		t.Errorf("retry_at is %v", at)
	}
	s.guard("run", "-k", "k", "--wait", "1h", "--forget-after", "0", "true").exits(75, "paused", "allowed again in")
	s.age("k", time.Hour)
	s.guard("run", "-k", "k", "true").exits(75, "paused")
	s.age("k", time.Hour)
	s.guard("run", "-k", "k", "true").exits(0)
	s.guard("pause", "k", "--for", "0").exits(125, "more than zero")
}

// lastingRules each refuse a second call for at least an hour, in a sandbox that is at midday.
var lastingRules = map[string]string{"cooldown": "--cooldown=2h", "limit": "--limit=1/2h", "rate": "--rate=1/2h", "period": "--once-per=day"}

func TestResetClearsEachRuleAndWakesAWaiter(t *testing.T) {
	t.Parallel()
	for reason, rule := range lastingRules {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t).atMidday()
			s.guard("run", "-k", "k", rule, "true").exits(0)
			s.guard("run", "-k", "k", rule, "true").exits(75, reason)
			waiter := s.start("run", "-k", "k", rule, "--wait", "forever", "true")
			s.untilWaiting("k", 1)
			s.guard("reset", "k").exits(0).silently().prints("key \"k\" is reset\n")
			waiter.wait().exits(0)
			s.guard("run", "-k", "k", rule, "true").exits(75, reason)
			s.hasHistory("k", "succeeded 0", "rejected "+reason, "succeeded 0", "rejected "+reason)
		})
	}
}

func TestResetAndPruneNeverFreeALiveSlot(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	holder := s.hold("a", "-k", "k", "--forget-after", "0")
	s.untilHolds("k", s.processIn("a.in"))
	stillHeld := func() {
		t.Helper()
		s.guard("prune").exits(0).prints("dropped 0 keys and 0 jobs\n")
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

func TestPruneKeepsWhatARuleNeeds(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).atMidday()
	for reason, rule := range lastingRules {
		s.guard("run", "-k", reason, rule, "true").exits(0)
		// The latest call has no rule, but an earlier caller still needs the facts.
		s.guard("run", "-k", reason, "true").exits(0)
	}
	s.guard("run", "-k", "failure", "--failure-cooldown", "2h", "false").exits(1)
	s.guard("run", "-k", "plain", "true").exits(0)
	s.guard("run", "-k", "cooled", "--cooldown", "1h", "true").exits(0)
	s.age("cooled", 2*time.Hour)

	s.guard("prune").exits(0).silently().prints("dropped 2 keys and 0 jobs\n")
	if keys := s.keys(); strings.Join(keys, " ") != "cooldown failure limit period rate" {
		t.Errorf("the keys are %q", keys)
	}
	for reason, rule := range lastingRules {
		s.guard("run", "-k", reason, rule, "true").exits(75, reason)
	}
	s.guard("run", "-k", "plain", "false").exits(1)
	s.hasHistory("plain", "failed 1")
}

func TestPruneIdleSparesRecentKeysAndPendingJobs(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh("guard run -k old true; guard run -k recent true").exits(0)
	s.age("old", 8*oneDay)
	s.age("recent", 6*oneDay)
	pending := s.schedule("--no-worker", "--in", "1h", "-k", "job", "true")
	s.guard("cancel", s.schedule("--no-worker", "--in", "1h", "-k", "job", "true")).exits(0)

	s.guard("prune", "--idle", "7d").exits(0).prints("dropped 1 key and 0 jobs\n")
	if keys := s.keys(); strings.Join(keys, " ") != "recent" {
		t.Errorf("the keys are %q", keys)
	}
	s.guard("prune").exits(0).prints("dropped 1 key and 1 job\n")
	if jobs := s.jobs(); len(jobs) != 1 || jobs[0].ID != pending {
		t.Errorf("got the jobs %+v, want only %s", jobs, pending)
	}
}

func TestPruneLeavesANewerFormatAlone(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh("for key in damaged newer plain; do guard run -k $key true; done").exits(0)
	const newer = `{"version":999,"key":"newer"}`
	must(t, os.WriteFile(s.recordPath("newer"), []byte(newer), 0o600))
	must(t, os.WriteFile(s.recordPath("damaged"), []byte("{"), 0o600))
	s.guard("prune").exits(0, "set aside", s.recordPath("newer")).prints("dropped 2 keys and 0 jobs\n")
	if data, _ := os.ReadFile(s.recordPath("newer")); string(data) != newer {
		t.Errorf("the newer record became %q", data)
	}
}
