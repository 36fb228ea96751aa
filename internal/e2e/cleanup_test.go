package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestForgetAfterZeroLeavesNoFile(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh(`for command in true false no-such-program; do guard run -k "+1555$command" --forget-after 0 $command; done`).exits(127)
	if files := s.stateFiles("", ""); len(files) != 0 {
		t.Errorf("%q are left", files)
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

func TestForgetAfterCountsFromTheEndOfTheRules(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for key, c := range map[string]struct {
		flags string
		age   time.Duration
	}{
		"default-kept":  {"", 89 * oneDay},
		"default-gone":  {"", 91 * oneDay},
		"cooling-kept":  {"--cooldown 200d", 199 * oneDay},
		"cooled-kept":   {"--cooldown 10d --forget-after 5d", 14 * oneDay},
		"cooled-gone":   {"--cooldown 10d --forget-after 5d", 16 * oneDay},
		"period-gone":   {"--once-per day --forget-after 0", 2 * oneDay},
		"at-once-kept":  {"--cooldown 10d --forget-after 0", 9 * oneDay},
		"at-once-limit": {"--limit 1/1h --forget-after 0", 30 * time.Minute},
	} {
		s.sh("guard run -k " + key + " " + c.flags + " true").exits(0)
		s.age(key, c.age)
	}
	s.guard("run", "-k", "sweeper", "--forget-after", "0", "true").exits(0)
	if keys := s.keys(); strings.Join(keys, " ") != "at-once-kept at-once-limit cooled-kept cooling-kept default-kept" {
		t.Errorf("the keys are %q", keys)
	}
}

func TestForgetfulCallerErasesNothingThatOthersNeed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).atMidday()
	for reason, rule := range lastingRules {
		s.guard("run", "-k", reason, rule, "true").exits(0)
		s.guard("run", "-k", reason, "--forget-after", "0", "true").exits(0)
		s.guard("run", "-k", reason, rule, "true").exits(75, reason)
	}
}
