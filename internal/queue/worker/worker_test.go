package worker

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"guard/internal/guard"
	"guard/internal/queue"
	"guard/internal/queue/runner"
	"guard/internal/state"
	"guard/internal/testkit/memstore"
)

func TestJobAddedAtAnyStepOfAWorkersLeavingHasAWorker(t *testing.T) {
	t.Parallel()
	for step, reached := int32(1), true; reached; step++ {
		onStore(t, memstore.New, func(b *bench) {
			var steps atomic.Int32
			var added *queue.Job
			var sawWorker bool
			var err error
			takeStep := func() {
				if steps.Add(1) != step {
					return
				}
				if added, err = b.queue.Add(b.Context(), job("a", 0), 0); err == nil {
					sawWorker = b.queue.CheckWorkers(b.Context()) == nil
					b.queue.WakeWorkers(b.Context())
				}
			}
			b.worker.Queue.Store = spiedStore{Store: b.store, beforeUpdate: takeStep, due: func(ctx context.Context) ([]state.DueJob, time.Duration, error) {
				takeStep()
				defer takeStep()
				return b.store.Due(ctx)
			}}
			b.drain()
			b.must(err)
			reached = added != nil
			if !reached && step == 1 {
				b.Fatal("the worker took no step")
			}
			// A scheduler that sees no worker starts one.
			if sawWorker {
				b.want(added, queue.Succeeded)
			}
		})
	}
}

func TestLateJobRunsOnceOrExpires(t *testing.T) {
	onBench(t, func(b *bench) {
		perishable := job("b", 0)
		perishable.Expire = time.Hour
		late, expiring := b.add(job("a", 0), time.Hour), b.add(perishable, time.Hour)
		// The worker stands still after its first scan, as on a machine that is suspended.
		scans := 0
		b.worker.Queue.Store = spiedStore{Store: b.store, due: func(ctx context.Context) ([]state.DueJob, time.Duration, error) {
			if scans++; scans == 2 {
				time.Sleep(9 * time.Hour)
			}
			return b.store.Due(ctx)
		}}
		b.drain()
		b.want(late, queue.Succeeded)
		b.want(expiring, queue.Expired)
		b.wantLaunches(1)
	})
}

func TestJobWonByAnotherWorkerTakesNoSlot(t *testing.T) {
	onBench(t, func(b *bench) {
		contested, next := b.add(job("a", time.Minute), -time.Second), b.add(job("b", 0), 0)
		b.worker.Launch = func(assignment runner.Assignment) (bool, func() error) {
			if assignment.ID == contested.Spec.ID {
				b.launch(runner.Assignment{Job: guard.Job{ID: assignment.ID, Run: state.NewRunID()}})
			}
			return b.launch(assignment)
		}
		b.drainAround(func() {
			b.at(time.Second)
			b.want(next, queue.Succeeded)
			b.want(contested, queue.Running)
		})
		b.want(contested, queue.Succeeded)
	})
}

func TestTwoWorkersRunEachJobOnce(t *testing.T) {
	onBench(t, func(b *bench) {
		for _, name := range []string{"a1", "a2", "a3", "a4"} {
			b.add(job(name, time.Second), 0)
		}
		b.drainAround(b.drain)
		for i, start := range b.starts {
			b.starts[i], _, _ = strings.Cut(start, "@")
		}
		b.wantStarts("a1 a2 a3 a4")
	})
}

// failLaunches makes the first launches give up, with that fault or none.
func (b *bench) failLaunches(count int32, fault error) {
	var launches atomic.Int32
	b.worker.Launch = func(assignment runner.Assignment) (bool, func() error) {
		if launches.Add(1) <= count {
			return false, func() error { return fault }
		}
		return b.launch(assignment)
	}
}

func TestRunnerThatKeepsComingBackIsNotStartedInALoop(t *testing.T) {
	onBench(t, func(b *bench) {
		first := b.add(job("a1", 0), 0)
		b.add(job("a2", 0), 0)
		b.failLaunches(12, nil)
		b.drain()
		b.want(first, queue.Succeeded)
		// The pause doubles from a millisecond, and stops at a second.
		b.wantStarts("a1@3s a2@3s")
	})
}

func TestRunnerThatFailsIsReportedAndTriedAgain(t *testing.T) {
	onBench(t, func(b *bench) {
		fault := errors.New("no more processes")
		b.add(job("a", 0), -time.Second)
		b.add(job("b", 0), 0)
		b.failLaunches(1, fault)
		b.drain()
		b.wantStarts("b@0s a@1s")
		if warnings := b.takeWarnings(); len(warnings) != 1 || !errors.Is(warnings[0], fault) {
			b.Errorf("the warnings are %q", warnings)
		}
	})
}

func TestJobWhoseRunnerDiesIsInterruptedAndNotRepeated(t *testing.T) {
	onBench(t, func(b *bench) {
		doomed := b.add(job("a", 0), -time.Second)
		b.add(job("b", 0), 0)
		b.worker.Launch = func(assignment runner.Assignment) (bool, func() error) {
			if assignment.ID != doomed.Spec.ID {
				return b.launch(assignment)
			}
			reservation, _ := b.queue.Reserve(b.Context(), assignment.ID, assignment.Run)
			started, err := reservation.MarkStarted(b.Context())
			time.AfterFunc(time.Minute, reservation.Presence.Close)
			return started, func() error { return err }
		}
		b.drain()
		b.want(doomed, queue.Interrupted)
		b.wantLogged(doomed, "ended: interrupted")
		b.wantStarts("b@1m0s")
	})
}

func TestEntryThatCannotBeRemovedDoesNotKeepTheWorker(t *testing.T) {
	onBench(t, func(b *bench) {
		b.worker.Queue.Store = spiedStore{Store: b.store, due: func(context.Context) ([]state.DueJob, time.Duration, error) {
			return []state.DueJob{{Job: "gh0st", Due: time.Unix(1, 0)}}, state.Forever, nil
		}}
		b.drain()
		if b.queue.CheckWorkers(b.Context()) == nil {
			b.Error("the worker is still listed")
		}
	})
}

func TestFutureEntryWithNoJobDoesNotKeepTheWorker(t *testing.T) {
	onBench(t, func(b *bench) {
		_, err := state.UpdateOne(b.Context(), b.store, state.Ref{Kind: state.Jobs, Name: "gh0st"}, func(state.Snapshot) (state.Change, error) {
			return state.Change{Enqueue: b.began.AddDate(1, 0, 0)}, nil
		})
		b.must(err)
		b.drain()
		if entry, err := b.store.Any(b.Context()); entry.Job != "" || err != nil {
			b.Errorf("the due index still has %v (%v)", entry, err)
		}
	})
}

func TestJobWithAnotherSignatureIsSkippedWithOneWarning(t *testing.T) {
	onStore(t, memstore.NewShared, func(b *bench) {
		forged := b.add(job("a1", 0), 0)
		b.queue.Secret, b.worker.Queue.Secret = "secret", "secret"
		b.add(job("a2", 0), time.Minute)
		b.drain()
		b.want(forged, queue.Pending)
		b.wantLaunches(1)
		if warnings := b.takeWarnings(); len(warnings) != 1 || !strings.Contains(warnings[0].Error(), "signature") {
			b.Errorf("the warnings are %q", warnings)
		}
	})
}

func TestWorkerDoesNotTakeAFaultForAnEmptyQueue(t *testing.T) {
	onBench(t, func(b *bench) {
		added := b.add(job("a", 0), 0)
		var recovered atomic.Bool
		b.worker.Queue.Store = spiedStore{Store: b.store, due: func(ctx context.Context) ([]state.DueJob, time.Duration, error) {
			if !recovered.Swap(true) {
				return nil, state.Forever, state.ErrUnavailable
			}
			return b.store.Due(ctx)
		}}
		b.drain()
		b.want(added, queue.Succeeded)
		if warnings := b.takeWarnings(); len(warnings) != 1 || !errors.Is(warnings[0], state.ErrUnavailable) {
			b.Errorf("the warnings are %q", warnings)
		}
	})
}

func TestOutageLosesNoJobAndIsNotHammered(t *testing.T) {
	onBench(t, func(b *bench) {
		b.add(job("a1", time.Second), 10*time.Second)
		b.add(job("a2", 0), 11*time.Second)
		b.drainAround(func() {
			b.at(9500 * time.Millisecond)
			b.store.SetUnavailable(true)
			b.at(29500 * time.Millisecond)
			b.store.SetUnavailable(false)
		})
		b.wantStarts("a1@30s a2@31s")
		if warnings := b.takeWarnings(); len(warnings) == 0 || len(warnings) > 20 {
			b.Errorf("%d warnings in 20 seconds", len(warnings))
		}
	})
}

func TestJobThatNobodyAnnouncedIsFound(t *testing.T) {
	onBench(t, func(b *bench) {
		b.worker.UntilIdle = false
		b.start()
		b.at(time.Second)
		unannounced, err := b.queue.Add(b.Context(), job("a", 0), 0)
		b.must(err)
		b.at(time.Second + rescanEvery)
		b.want(unannounced, queue.Succeeded)
	})
}

func TestWorkerWhoseLeaseIsLostJoinsAgain(t *testing.T) {
	onStore(t, memstore.NewShared, func(b *bench) {
		b.worker.UntilIdle = false
		b.start()
		b.at(time.Second)
		b.store.LoseLeases(state.Workers, time.Now())
		b.at(2 * time.Second)
		b.add(job("a", 0), 2*time.Second)
		b.at(3 * time.Second)
		b.wantStarts("a@2s")
	})
}

func TestBackgroundWorkerLeavesTheQueueToAnother(t *testing.T) {
	onBench(t, func(b *bench) {
		added := b.add(job("a", 0), time.Minute)
		b.drainAround(func() {
			b.at(time.Second)
			b.worker.Background = true
			b.drain()
			b.want(added, queue.Pending)
		})
		b.wantStarts("a@1m0s")
	})
}

func TestStoppedWorkerFinishesItsJobsAndTakesNoMore(t *testing.T) {
	onBench(t, func(b *bench) {
		running, behind, slotless := b.add(job("a1", time.Minute), 0), b.add(job("a2", 0), 0), b.add(job("b", 0), time.Second)
		wait, stop := b.start()
		b.at(2 * time.Second)
		stop()
		b.at(3 * time.Second)
		if b.queue.CheckWorkers(b.Context()) == nil {
			b.Error("a worker that takes no more jobs is still listed")
		}
		wait()
		b.wantLogged(running, "ended: succeeded")
		b.want(behind, queue.Pending)
		b.want(slotless, queue.Pending)
		b.drain()
		b.wantStarts("a1@0s a2@1m0s b@1m0s")
	})
}
