package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"guard/internal/timespec"
)

// narratedSpans are the durations that follow a phrase on stderr.
func (r result) narratedSpans(phrase string) (spans []time.Duration) {
	r.t.Helper()
	for _, match := range regexp.MustCompile(phrase+` (\d\S*)`).FindAllStringSubmatch(r.stderr, -1) {
		span, err := timespec.ParseDuration(match[1])
		must(r.t, err)
		spans = append(spans, span)
	}
	return spans
}

func TestRetryDelaysDouble(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	began := time.Now()
	delays := s.guard("run", "-v", "--retry", "4", "--retry-delay", "20ms", "false").exits(1).narratedSpans("follows in")
	if took := time.Since(began); len(delays) != 4 || took < 300*time.Millisecond {
		t.Fatalf("the delays were %v, and took %v", delays, took)
	}
	for i, delay := range delays {
		if base := 20 * time.Millisecond << i; delay < base || delay > base*5/4 {
			t.Errorf("delay %d is %v, want %v and up to a quarter more", i+1, delay, base)
		}
	}
	began = time.Now()
	s.guard("run", "--retry", "1", "false").exits(1)
	if took := time.Since(began); took < time.Second {
		t.Errorf("the default delay was over in %v", took)
	}
}

func TestRetryHoldsTheSlotUntilInterrupted(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		s := newSandbox(t)
		p := s.start("run", "-k", "k", "-v", "--retry", "5", "--retry-delay", "1h", "-c", "echo ran; exit 3")
		p.untilSays("attempt 2 follows")
		s.guard("run", "-k", "k", "true").exits(75, "busy")
		p.signal(sig)
		p.wait().diesOf(sig).prints("ran\n")
		s.guard("run", "-k", "k", "true").exits(0)
		s.hasHistory("k", "failed 3", "rejected busy", "succeeded 0")
	}
}

func TestInterruptDuringAnAttemptEndsTheRetries(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p := s.start("run", "--retry", "5", "--retry-delay", "0", "-c", "trap 'exit 9' TERM; echo ran; "+gated("a"))
	s.untilExists("a.in")
	p.signal(syscall.SIGTERM)
	p.wait().exits(9).prints("ran\n")
}

func TestRetrySpendsAndAwaitsQuota(t *testing.T) {
	t.Parallel()
	for _, quota := range [][]string{{"--limit", "2/1h"}, {"--rate", "1/1h", "--burst", "2"}} {
		s := newSandbox(t)
		p := s.start(slices.Concat([]string{"run", "-k", "k", "-v", "--retry", "2", "--retry-delay", "0"}, quota, []string{"-c", "echo $GUARD_ATTEMPT; false"})...)
		s.until("the third attempt waits for quota", func() bool {
			return slices.ContainsFunc(p.soFar().narratedSpans("attempt 3 follows in"), func(span time.Duration) bool { return span > time.Minute })
		})
		p.signal(syscall.SIGTERM)
		p.wait().prints("2\n")
		s.guard(slices.Concat([]string{"run", "-k", "k"}, quota, []string{"true"})...).exits(75, quota[0][2:])
	}
}

func TestRetryGoesOnWhenQuotaReturns(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		began := time.Now()
		// A cooldown is for the next call, not the next attempt.
		s.guard("run", "--key", "k", "--limit", "1/200ms", "--cooldown", "1h", "--retry", "2", "--retry-delay", "0", "-c", "echo $GUARD_ATTEMPT; false").exits(1).prints("3\n")
		if took := time.Since(began); took < 400*time.Millisecond {
			t.Errorf("three starts at one in 200ms took %v", took)
		}
	})
}

func TestJitterSleepsBeforeAsking(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// So long that a sleep which ends during the test is out of the question.
	const jitter = 3000 * oneDay
	var sleeps []time.Duration
	for range 4 {
		p := s.start("run", "-k", "k", "-v", "--jitter", fmt.Sprint(jitter), "echo", "ran")
		p.untilSays("of jitter")
		s.guard("run", "-k", "k", "true").exits(0)
		p.signal(syscall.SIGTERM)
		sleeps = append(sleeps, p.wait().diesOf(syscall.SIGTERM).prints("").narratedSpans("sleeping")...)
	}
	if slices.Max(sleeps) > jitter || slices.Min(sleeps) == slices.Max(sleeps) {
		t.Errorf("the sleeps were %v", sleeps)
	}
	s.hasHistory("k", slices.Repeat([]string{"succeeded 0"}, 4)...)

	began := time.Now()
	slept := s.guard("run", "-v", "--jitter", "300ms", "echo", "ran").exits(0).prints("ran\n").narratedSpans("sleeping")[0]
	if took := time.Since(began); took < slept-time.Millisecond {
		t.Errorf("a sleep of %v took %v", slept, took)
	}
}

func TestAResetFreesARetryThatWaitsForQuota(t *testing.T) {
	slow(t)
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		p := s.start("run", "-v", "--key", "k", "--retry", "1", "--retry-delay", "0", "--limit", "1/1h", "-c", "[ $GUARD_ATTEMPT = 2 ]")
		p.untilSays("for quota")
		s.guard("reset", "k").exits(0)
		p.wait().exits(0)
	})
}
