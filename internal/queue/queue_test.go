package queue

import (
	"errors"
	"slices"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

func TestEndedJobAndItsLogAreDroppedAfterThirtyDays(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	ended, pending := b.add(orderFor("a"), 0), b.add(orderFor("b"), 0)
	log, finish, err := b.Store.OpenOutput(ended.Spec.ID)
	must(t, err)
	_, err = log.WriteString("output")
	must(t, errors.Join(err, finish()))
	// The days are counted from the end, not from the due time.
	b.advance(10 * 24 * time.Hour)
	b.complete(ended)
	output := func() string {
		data, _, err := b.Store.ReadOutput(ended.Spec.ID, 0)
		must(t, err)
		return string(data)
	}

	b.advance(30*24*time.Hour - time.Hour)
	b.Sweep()
	if b.want(ended, Succeeded); output() != "output" {
		t.Fatal("the log went early")
	}
	b.advance(2 * time.Hour)
	b.Sweep()
	if _, err := b.Get(ended.Spec.ID); !errors.Is(err, ErrNoJob) || output() != "" {
		t.Errorf("after 30 days: error %v and log %q, want no job and no log", err, output())
	}
	b.want(pending, Pending)
}

func TestPruneDropsOnlyJobsThatEndedLongEnoughAgo(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	old, recent, pending := b.add(orderFor("a"), 0), b.add(orderFor("b"), 0), b.add(orderFor("c"), 0)
	for _, job := range []*Job{old, pending} {
		_, err := b.Supersede(job, false)
		must(t, err)
	}
	b.complete(old)
	b.advance(2 * time.Hour)
	b.complete(recent)
	if count, err := b.Prune(time.Hour); count != 1 || err != nil {
		t.Fatalf("pruned %d (%v), want 1", count, err)
	}
	b.want(recent, Succeeded)
	if snapshot, err := b.Store.Read(recentRef("a")); err != nil || snapshot.Data != nil {
		t.Errorf("a key with no jobs keeps the recentJobs %s (%v)", snapshot.Data, err)
	}
	if replaced, err := b.Supersede(b.add(orderFor("c"), time.Hour), true); err != nil || !slices.Equal(replaced, []string{pending.Spec.ID}) {
		t.Errorf("after a prune, a replacement reached %v (%v)", replaced, err)
	}
}

func TestRunnerTakesAJobOnlyWhenItIsDueAndOnlyOnce(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	job := b.add(orderFor("k"), 2*time.Hour)
	b.advance(time.Hour)
	b.complete(job)
	b.want(job, Pending)

	b.advance(time.Hour)
	succeed, err := b.begin(job.Spec.ID, state.NewRunID())
	must(t, err)
	b.complete(job)
	b.want(job, Running)
	must(t, succeed())
	if again, err := b.begin(job.Spec.ID, state.NewRunID()); again != nil || err != nil {
		t.Errorf("an ended job was claimed again (%v)", err)
	}
}

func TestJobThatIsStartingIsNotReportedExpired(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	order := orderFor("k")
	order.Expire = time.Hour
	job := b.add(order, 0)
	_, presence, err := Runner{Queue: b.Queue}.claim(job.Spec.ID, state.Run{ID: state.NewRunID(), Guard: pid.Self()})
	must(t, err)
	b.advance(2 * time.Hour)
	b.want(job, Pending)
	presence.Close()
	b.want(job, Expired)
}

func TestRunnerRefusesAJobWithAnotherSignature(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Secret = "one"
	job := b.add(orderFor("k"), 0)
	b.Secret = "another"
	if _, err := b.begin(job.Spec.ID, state.NewRunID()); !errors.Is(err, errUnsigned) {
		t.Fatalf("got %v, want %v", err, errUnsigned)
	}
	b.Secret = "one"
	b.complete(job)
	b.want(job, Succeeded)
}
