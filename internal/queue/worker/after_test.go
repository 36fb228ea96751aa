package worker

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/state"
	"guard/internal/testkit/memstore"
)

func after(spec queue.JobSpec, prerequisites ...*queue.Job) queue.JobSpec {
	for _, prerequisite := range prerequisites {
		spec.After = append(spec.After, prerequisite.Spec.ID)
	}
	return spec
}

func TestDependantsTakeNoSeatAndCountTheirLimitsFromTheLastEnd(t *testing.T) {
	onBench(t, func(b *bench) {
		first, second := b.add(job("a", time.Minute), time.Second), b.add(job("b", time.Minute), time.Hour)
		perishable := after(job("c", time.Second), first, second)
		perishable.Expire, perishable.Call.Wait = time.Second, time.Second
		b.add(after(job("d", 0), b.add(perishable, 0)), 0)
		b.add(after(job("e", 0), first), 2*time.Hour)
		b.drain()
		b.wantStarts("a@1s b@1h0m0s c@1h1m0s d@1h1m1s e@2h0m0s")
		b.wantLaunches(5)
	})
}

func TestWaitingDependantsAreNeitherListedNorRead(t *testing.T) {
	onBench(t, func(b *bench) {
		first := b.add(job("a", 0), time.Hour)
		for range 50 {
			b.add(after(job("b", 0), first), 0)
		}
		b.worker.Queue.Store = spiedStore{Store: b.store, read: func(ctx context.Context, ref state.Ref) (state.Snapshot, error) {
			if ref.Kind == state.Jobs && ref.Name != first.Spec.ID && time.Since(b.began) < time.Hour {
				b.Errorf("job %s was read", ref.Name)
			}
			return b.store.Read(ctx, ref)
		}}
		b.drain()
		b.wantLaunches(51)
	})
}

// failingStore fails every update from the nth on, as if its process had died there.
type failingStore struct {
	state.Store
	left *atomic.Int32
}

func (s failingStore) Update(ctx context.Context, refs []state.Ref, edit func([]state.Snapshot) ([]state.Change, error)) ([]state.Presence, error) {
	if s.left.Add(-1) < 0 {
		return nil, state.ErrUnavailable
	}
	return s.Store.Update(ctx, refs, edit)
}

func TestWorkerFinishesACancelThatDiedAtAnyStep(t *testing.T) {
	t.Parallel()
	for steps := range int32(12) {
		onStore(t, memstore.New, func(b *bench) {
			first := b.add(job("a", 0), 1000*time.Hour)
			child, sibling := b.add(after(job("b", 0), first), 0), b.add(after(job("c", 0), first), 1000*time.Hour)
			grandchild := b.add(after(job("d", 0), child), 0)
			dying, left := b.queue, &atomic.Int32{}
			left.Store(1 + steps)
			dying.Store = failingStore{b.store, left}
			b.must(b.withdraw(dying, first))
			_, err := b.queue.Prune(b.Context(), keys.Pruning{Idle: new(time.Duration(0))})
			b.must(err)
			b.drain()
			for _, dependant := range []*queue.Job{child, sibling, grandchild} {
				if now, err := b.queue.Get(b.Context(), dependant.Spec.ID); err == nil && !strings.Contains(now.Result.Detail, "ended as cancelled") {
					b.Errorf("after %d steps, job %s is %s", steps, now.Spec.Call.Key, now.State())
				}
			}
			b.wantLaunches(0)
		})
	}
}

func TestJobMovedAfterItsClaimDoesNotStartAtItsOldTime(t *testing.T) {
	onBench(t, func(b *bench) {
		moved := b.add(job("a", 0), -time.Second)
		reservation, err := b.queue.Reserve(b.Context(), moved.Spec.ID, state.NewRunID())
		b.must(err)
		b.drainAround(func() {
			b.at(time.Second)
			_, err = b.queue.Reschedule(b.Context(), moved.Spec.ID, queue.Submission{Delay: time.Minute}, nil)
			b.must(err)
			if started, err := reservation.MarkStarted(b.Context()); started || err != nil {
				b.Errorf("the runner started it (%v)", err)
			}
			reservation.Presence.Close()
		})
		b.wantStarts("a@1m1s")
	})
}

func TestBackgroundWorkerGoesByEachJobsOwnBound(t *testing.T) {
	for background, want := range map[bool]string{true: "a@0s c@2s d@3s b@1m3s", false: "a@0s b@1m0s c@2m0s d@3m0s"} {
		onStore(t, memstore.New, func(b *bench) {
			for i, workers := range []int{0, 0, 2, queue.UnlimitedPool} {
				spec := job(string(rune('a'+i)), time.Minute)
				spec.Workers = workers
				b.add(spec, time.Duration(i)*time.Second)
			}
			b.worker.Background = background
			b.drain()
			b.wantStarts(want)
		})
	}
}

func TestBacklogOnADistantServerStartsBeforeItIsAllRead(t *testing.T) {
	onStore(t, memstore.NewShared, func(b *bench) {
		for n := range 150 {
			b.add(job("a", 0), time.Duration(n-150)*time.Second)
		}
		b.worker.Queue.Store = spiedStore{Store: b.store, read: func(ctx context.Context, ref state.Ref) (state.Snapshot, error) {
			time.Sleep(30 * time.Millisecond)
			return b.store.Read(ctx, ref)
		}}
		b.drain()
		if first, _ := time.ParseDuration(strings.TrimPrefix(b.starts[0], "a@")); first > 200*time.Millisecond {
			b.Errorf("the first start is %s", b.starts[0])
		}
	})
}
