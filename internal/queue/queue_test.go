package queue

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

func TestEndedJobAndItsLogAreDroppedAfterThirtyDays(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	ended, pending := b.add(specFor("a"), 0), b.add(specFor("b"), 0)
	log, err := b.Store.OpenOutput(ended.Log())
	must(t, err)
	_, err = log.WriteString("output")
	must(t, errors.Join(err, log.Close()))
	// The days are counted from the end, not from the due time.
	b.advance(10 * 24 * time.Hour)
	b.complete(ended)
	output := func() string {
		data, _, err := b.Store.ReadOutput(t.Context(), ended.Log(), 0)
		must(t, err)
		return string(data)
	}

	b.advance(30*24*time.Hour - time.Hour)
	b.Sweep(t.Context())
	if b.want(ended, Succeeded); output() != "output" {
		t.Fatal("the log went early")
	}
	b.advance(2 * time.Hour)
	b.Sweep(t.Context())
	if _, err := b.Get(t.Context(), ended.Spec.ID); !errors.Is(err, ErrNoJob) || output() != "" {
		t.Errorf("after 30 days: error %v and log %q, want no job and no log", err, output())
	}
	b.want(pending, Pending)
}

func TestPruneDropsOnlyJobsThatEndedLongEnoughAgo(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	old, recent, pending := b.add(specFor("a"), 0), b.add(specFor("b"), 0), b.add(specFor("c"), 0)
	b.complete(old)
	b.advance(2 * time.Hour)
	b.complete(recent)
	if count, err := b.Prune(t.Context(), keys.Pruning{Idle: new(time.Hour)}); count != 1 || err != nil {
		t.Fatalf("pruned %d (%v), want 1", count, err)
	}
	b.want(recent, Succeeded)
	for key, want := range map[string][]string{"a": nil, "b": nil, "c": {pending.Spec.ID}} {
		if ids, err := b.Store.Listed(t.Context(), openList(key)); err != nil || !slices.Equal(ids, want) {
			t.Errorf("key %s lists %v (%v), want %v", key, ids, err, want)
		}
	}
}

func TestRunnerTakesAJobOnlyWhenItIsDueAndOnlyOnce(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	job := b.add(specFor("k"), 2*time.Hour)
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
	spec := specFor("k")
	spec.Expire = time.Hour
	job := b.add(spec, 0)
	reservation, err := b.Reserve(t.Context(), job.Spec.ID, state.NewRunID())
	must(t, err)
	b.advance(2 * time.Hour)
	b.want(job, Pending)
	reservation.Presence.Close()
	b.want(job, Expired)
}

func TestRunnerRefusesAJobWithAnotherSignature(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.Secret = "one"
	job := b.add(specFor("k"), 0)
	b.Secret = "another"
	if _, err := b.begin(job.Spec.ID, state.NewRunID()); !errors.Is(err, errUnsigned) {
		t.Fatalf("got %v, want %v", err, errUnsigned)
	}
	b.Secret = "one"
	b.complete(job)
	b.want(job, Succeeded)
}

func TestRunnerPutsItsJobBackEvenAfterLosingItsPresence(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	job := b.add(specFor("k"), 0)
	reservation, err := b.Reserve(t.Context(), job.Spec.ID, state.NewRunID())
	must(t, err)
	// As on Redis, no process vouches for the run.
	reservation.run.Guard = pid.Identity{}
	_, err = reservation.MarkStarted(t.Context())
	must(t, err)
	reservation.Presence.Close()
	b.want(job, Interrupted)
	must(t, reservation.PutBack(t.Context()))
	if job = b.want(job, Pending); b.Unseal(job) != nil || len(job.Spec.Env) == 0 {
		t.Error("the job has lost its environment")
	}
}

func TestKeyLearnsOfASuccessThatItCouldNotRecord(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	job := b.add(specFor("k"), 0)
	b.advance(time.Second)
	request := job.Spec.Request()
	request.Holder.ID, request.Holder.Guard = state.NewRunID(), pid.Self()
	reservation, err := b.Reserve(t.Context(), job.Spec.ID, request.Holder.ID)
	must(t, err)
	defer reservation.Presence.Close()
	slot, _, err := b.Keys().Acquire(t.Context(), request)
	must(t, err)
	defer slot.Release(context.Background())
	_, err = reservation.MarkStarted(t.Context())
	must(t, err)
	must(t, reservation.Finish(t.Context(), guard.Ending{Result: rules.Result{Outcome: rules.Succeeded, Attempts: 1}, Unrecorded: true}))

	rows, err := b.Keys().History(t.Context(), "k")
	if err != nil || len(rows) != 1 || rows[0].ID != job.Spec.ID || rows[0].Outcome != rules.Succeeded {
		t.Errorf("the history is %+v (%v), want the job's success", rows, err)
	}
	status, err := b.Keys().Status(t.Context(), "k")
	if err != nil || len(status.Record.Holders) > 0 || status.Record.Totals.Succeeded != 1 {
		t.Errorf("the record is %+v (%v), want one success and no holder", status.Record, err)
	}
}
