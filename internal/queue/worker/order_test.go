package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/queue/runner"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/testkit/memstore"
	"guard/internal/text"
)

func TestJobsStartWhenDueAndNoSooner(t *testing.T) {
	onBench(t, func(b *bench) {
		last := b.add(job("a", time.Second), 62*time.Second)
		b.drainAround(func() {
			b.at(time.Second)
			b.add(job("b", 0), 2*time.Second)
		})
		b.wantStarts("b@2s a@1m2s")
		b.wantLogged(last, "accepted")
		b.wantLogged(last, "ended: succeeded, exit status 0")
	})
}

func TestOverdueJobsStartInDueOrderAcrossKeys(t *testing.T) {
	for pool, want := range map[int]string{
		1: "c1@0s a1@1s b1@2s d1@3s e1@4s",
		8: "c1@0s a1@0s b1@0s d1@0s e1@0s",
	} {
		t.Run(fmt.Sprint("pool of ", pool), func(t *testing.T) {
			onBench(t, func(b *bench) {
				for name, overdue := range map[string]time.Duration{"a1": 4, "b1": 3, "c1": 5, "d1": 2, "e1": 1} {
					b.add(job(name, time.Second), -overdue*time.Minute)
				}
				b.worker.PoolSize = pool
				b.drain()
				b.wantStarts(want)
			})
		})
	}
}

func TestPoolBoundsTheRunningJobs(t *testing.T) {
	onBench(t, func(b *bench) {
		for i, name := range []string{"a", "b", "c", "d", "e"} {
			b.add(job(name, time.Minute), time.Duration(i)*time.Second)
		}
		b.worker.PoolSize = 2
		b.drain()
		b.wantStarts("a@0s b@1s c@1m0s d@1m1s e@2m0s")
	})
}

func TestJobsOfAKeyStartInOrderWithOneRunnerEach(t *testing.T) {
	onBench(t, func(b *bench) {
		for _, name := range []string{"a2", "a3", "a4"} {
			b.add(job(name, time.Second), 0)
		}
		b.add(job("a1", time.Second), -time.Second)
		b.worker.PoolSize = 4
		b.drain()
		b.wantStarts("a1@0s a2@1s a3@2s a4@3s")
		b.wantLaunches(4)
	})
}

func TestJobHeldByAFurtherKeyDelaysNoJobWithoutThatKey(t *testing.T) {
	onBench(t, func(b *bench) {
		for i, user := range []string{"x", "x", "x", "y"} {
			spec, reservation := job(fmt.Sprint("a", i+1), 0), keys.Claim{Key: user, Policy: rules.DefaultPolicy()}
			reservation.Policy.Cooldown = time.Minute
			spec.Call.AndKeys = []keys.Claim{reservation}
			b.add(spec, time.Duration(i)*time.Second)
		}
		b.drain()
		b.wantStarts("a1@0s a4@3s a2@1m0s a3@2m0s")
	})
}

func TestForcedJobPassesOneThatACooldownHoldsBack(t *testing.T) {
	onBench(t, func(b *bench) {
		for i, force := range []bool{false, false, true} {
			spec := job(fmt.Sprint("a", i+1), 0)
			spec.Call.Policy.Cooldown, spec.Call.Force = time.Minute, force
			b.add(spec, time.Duration(i)*time.Second)
		}
		b.drain()
		b.wantStarts("a1@0s a3@2s a2@1m2s")
	})
}

func TestKeysConcurrencyIsUsed(t *testing.T) {
	onBench(t, func(b *bench) {
		for i, name := range []string{"a1", "a2", "a3"} {
			spec := job(name, time.Duration(i+1)*time.Second)
			spec.Call.Policy.Concurrency = 2
			b.add(spec, 0)
		}
		b.worker.PoolSize = 4
		b.drain()
		b.wantStarts("a1@0s a2@0s a3@1s")
	})
}

func TestRefusedJobHoldsNoSlotAndNoRunner(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold("a", time.Minute)
		b.add(job("a", 0), 0)
		b.add(job("b", 0), time.Second)
		b.drain()
		b.wantStarts("b@1s a@1m0s")
		b.wantLaunches(2)
	})
}

func TestJobWithNoSlotDoesNotKeepItsKeyFromOthers(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold("a", 10*time.Second)
		b.add(job("a", 0), 0)
		b.add(job("b", time.Minute), time.Second)
		b.drainAround(func() {
			b.at(20 * time.Second)
			if v, err := b.queue.Keys().Status(b.Context(), "a"); err != nil || !v.Allowed() {
				b.Errorf("the idle key is refused for %q (%v)", v.Reason, err)
			}
		})
		b.wantStarts("b@1s a@1m1s")
	})
}

func TestMoreRefusedKeysThanPlacesAllRun(t *testing.T) {
	onBench(t, func(b *bench) {
		var jobs []*queue.Job
		for n := range maxPlaces + 3 {
			spec := job("a", 0)
			spec.Call.Key = fmt.Sprint(n)
			b.hold(spec.Call.Key, 3*time.Second)
			jobs = append(jobs, b.add(spec, 0))
		}
		b.start()
		b.at(3*time.Second + 2*faultPause)
		for _, job := range jobs {
			b.want(job, queue.Succeeded)
		}
	})
}

func TestWaitAndExpireAreMetBehindAnotherJob(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold("a", time.Minute)
		impatient, perishable := job("a2", 0), job("a3", 0)
		impatient.Call.Wait, perishable.Expire = 10*time.Second, 20*time.Second
		b.add(job("a1", time.Second), 0)
		refused, expiring := b.add(impatient, 0), b.add(perishable, 0)
		b.add(job("a4", 0), 0)
		b.drainAround(func() {
			b.at(21 * time.Second)
			b.want(refused, queue.Failed)
			b.wantLogged(expiring, "ended: expired")
		})
		b.wantStarts("a2-refused@10s a1@1m0s a4@1m1s")
	})
}

func TestWaitAndExpireAreMetAtTheHeadOfAKey(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold("a", time.Minute)
		impatient, perishable := job("a1", 0), job("a2", 0)
		impatient.Call.Wait, perishable.Expire = 10*time.Second, 20*time.Second
		b.add(impatient, 0)
		expiring := b.add(perishable, 0)
		b.drainAround(func() {
			b.at(21 * time.Second)
			b.wantLogged(expiring, "ended: expired")
		})
		b.wantStarts("a1-refused@10s")
	})
}

func TestWaitThatCannotBeMetIsRefusedInItsTurnForASlot(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := job("a1", 0)
		spec.Call.Policy.Cooldown, spec.Call.Wait = 2*time.Hour, time.Hour
		b.add(spec, -3*time.Second)
		spec.Call.Args[0] = "a2"
		b.add(spec, -2*time.Second)
		b.add(job("b", time.Minute), -time.Second)
		b.add(job("c", time.Minute), 0)
		b.add(job("d", time.Minute), 0)
		b.drain()
		b.wantStarts("a1@0s a2-refused@0s b@0s c@1m0s d@2m0s")
	})
}

func TestSlowRejectedHookDelaysNoOtherKey(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold("a", time.Minute)
		impatient := job("a", 3*time.Second)
		impatient.Call.Wait = time.Nanosecond
		b.add(impatient, -time.Second)
		b.add(job("b", 0), 500*time.Millisecond)
		b.worker.PoolSize = 2
		b.drain()
		b.wantStarts("a-refused@0s b@500ms")
	})
}

func TestStuckRunnerHoldsBackOtherKeysOnlyBriefly(t *testing.T) {
	onBench(t, func(b *bench) {
		stuck := b.add(job("a", 0), 0)
		b.add(job("b", 0), time.Second)
		b.worker.PoolSize = 2
		b.worker.Launch = func(assignment runner.Assignment) (bool, func() error) {
			if assignment.ID == stuck.Spec.ID {
				time.Sleep(time.Minute)
			}
			return b.launch(assignment)
		}
		b.drain()
		b.wantStarts("b@2s a@1m0s")
	})
}

func TestWithdrawnJobsGiveUpTheirPlaces(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold("a", time.Minute)
		inLine, behind := b.add(job("a1", 0), 0), b.add(job("a2", 0), 0)
		b.add(job("a3", 0), 0)
		b.add(job("b", 30*time.Second), time.Second)
		slotless := b.add(job("c", 0), 2*time.Second)
		b.drainAround(func() {
			b.at(10 * time.Second)
			for _, job := range []*queue.Job{behind, inLine, slotless} {
				b.cancel(job)
			}
			b.at(11 * time.Second)
			if v, err := b.queue.Keys().Status(b.Context(), "a"); err != nil || len(v.Record.Waiters) > 0 {
				b.Errorf("a withdrawn job is still in line: %+v (%v)", v.Record, err)
			}
		})
		b.wantStarts("b@1s a3@1m0s")
		b.wantLaunches(2)
	})
}

// The test counts the goroutines of the whole process, so it does not run beside others.
func TestGoroutinesDoNotGrowWithTheJobsOfAKey(t *testing.T) {
	onStore(t, memstore.New, func(b *bench) {
		spec := job("a", 0)
		spec.Call.LockFiles, spec.Expire = []text.Raw{text.Raw(filepath.Join(b.TempDir(), "lock"))}, time.Hour
		lock, err := os.Create(string(spec.Call.LockFiles[0]))
		b.must(err)
		defer lock.Close()
		b.must(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
		add := func(replace bool) {
			added := b.add(spec, time.Second)
			added.Replaces = replace
			_, err := b.queue.Supersede(b.Context(), added)
			b.must(err)
		}
		add(false)
		b.start()
		b.at(time.Second)
		few := runtime.NumGoroutine()
		for n := range 200 {
			// The first sixty replace one another, and the rest pile up.
			add(n < 60)
		}
		b.at(2 * time.Second)
		// The runtime may start a goroutine or two of its own.
		if many := runtime.NumGoroutine(); many > few+5 {
			b.Errorf("%d goroutines serve one job, and %d serve 141", few, many)
		}
		b.wantLaunches(0)
		// The worker rightly warns that its own process holds the lock.
		b.takeWarnings()
	})
}

// misread makes the worker's nth reading of a job go wrong, in the way that spoil says.
func (b *bench) misread(job *queue.Job, nth int32, spoil func(*state.Snapshot) error) {
	var reads atomic.Int32
	b.worker.Queue.Store = spiedStore{Store: b.store, read: func(ctx context.Context, ref state.Ref) (state.Snapshot, error) {
		snapshot, err := b.store.Read(ctx, ref)
		if ref.Name == job.Spec.ID && reads.Add(1) == nth {
			err = spoil(&snapshot)
		}
		return snapshot, err
	}}
}

// On files, a scheduler writes the entry first, and a scan can come before the record.
func TestJobSeenBeforeItsRecordIsOnTimeAndKeepsItsPlace(t *testing.T) {
	onBench(t, func(b *bench) {
		b.misread(b.add(job("a1", 0), 0), 1, func(snapshot *state.Snapshot) error {
			snapshot.Data = nil
			return nil
		})
		b.worker.UntilIdle = false
		b.start()
		b.at(10 * time.Millisecond)
		b.add(job("a2", 0), 10*time.Millisecond)
		b.at(time.Minute)
		b.wantStarts("a1@0s a2@0s")
	})
}

func TestJobThatCouldNotBeReadOnceKeepsItsPlace(t *testing.T) {
	for name, fault := range map[string]error{"outage": state.ErrUnavailable, "other fault": errors.New("permission denied")} {
		t.Run(name, func(t *testing.T) {
			onBench(t, func(b *bench) {
				b.misread(b.add(job("a1", 0), 0), 2, func(*state.Snapshot) error { return fault })
				b.add(job("a2", 0), 0)
				b.drain()
				b.wantStarts("a1@1s a2@1s")
				if warnings := b.takeWarnings(); len(warnings) != 1 || !strings.Contains(warnings[0].Error(), fault.Error()) {
					b.Errorf("the warnings are %q", warnings)
				}
			})
		})
	}
}
