// Package worker decides which due job starts when. It holds nothing that the store does not,
// so it may be killed at any instant.
//
// One goroutine, the dispatcher (this file), reads the due index and makes a task of each entry.
// Each key queue with due work has a goroutine (keyqueue.go) that takes its tasks in order, and for each
// waits for a seat in the pool (pool.go) and for the key's rules, then launches a runner (start.go).
// When there is no task, idle.go decides whether the worker may leave.
package worker

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/queue/runner"
	"guard/internal/state"
)

// rescanEvery catches a job whose scheduler died between storing it and waking the worker.
const rescanEvery = 5 * time.Second

// faultPause keeps a worker from hammering a store or a runner that fails.
const faultPause = time.Second

// Worker starts due jobs.
type Worker struct {
	Queue queue.Queue
	// PoolSize is zero if it was not given.
	PoolSize int
	// UntilIdle makes the worker leave when no job is pending or running.
	UntilIdle bool
	// Background marks one that a scheduler started. It takes only the jobs whose context it can give, and leaves if another worker can run those.
	Background bool
	// Launch and Expect are those of a runner.Launcher, or a test's stand-ins.
	Launch func(runner.Assignment) (started bool, wait func() error)
	Expect func(job string)
	// Joined is called once schedulers can see the worker.
	Joined func()
	Log    func(string)
}

// dispatcher is a worker at work.
type dispatcher struct {
	Worker
	profile    queue.WorkerProfile
	membership *queue.Membership
	// sharesQueue is set once the worker has met a job that is for another context.
	sharesQueue atomic.Bool
	// staysFor is the job last found to be a reason not to leave.
	staysFor string
	pool     *pool
	// places has a token for each place that the worker keeps in a key's line.
	places     chan struct{}
	goroutines sync.WaitGroup
	// rescan asks for the due index to be read again.
	rescan chan struct{}

	mutex sync.Mutex
	// tasks are the entries being dealt with, and done those that need nothing more, though they may still be listed.
	tasks map[state.DueJob]*task
	done  map[state.DueJob]bool
	// queues has the tasks that wait behind another, by key queue. A queue is there while its goroutine runs.
	queues map[string][]*task
	// heads has the task that each key queue is starting.
	heads map[string]*task
}

// Run works until ctx ends or, if told to, the queue is empty. It then waits for the jobs that it started.
func (w Worker) Run(ctx context.Context) (err error) {
	d := &dispatcher{
		Worker: w, profile: queue.NewProfile(w.PoolSize, w.Background), pool: &pool{}, places: make(chan struct{}, affordablePlaces()), rescan: make(chan struct{}, 1),
		tasks: map[state.DueJob]*task{}, done: map[state.DueJob]bool{}, queues: map[string][]*task{}, heads: map[string]*task{},
	}
	if d.membership, err = w.Queue.Join(ctx, d.profile); d.membership == nil {
		return err
	}
	w.Joined()
	w.Queue.Sweep(ctx)
	working, stop := context.WithCancel(ctx)
	d.dispatch(working)
	stop()
	d.leave(ctx)
	if running := d.pool.inUse(); running > 0 {
		w.Log(fmt.Sprintf("taking no more jobs; waiting for %d running", running))
	}
	d.goroutines.Wait()
	return nil
}

func (d *dispatcher) dispatch(ctx context.Context) {
	for ctx.Err() == nil {
		sleep, idle := d.scan(ctx)
		switch {
		case idle && d.UntilIdle && d.membership == nil:
			return
		case idle && d.UntilIdle:
			// One more scan follows, since a job added until now found no reason to start another worker.
			d.leave(ctx)
		case d.membership != nil && d.membership.IsDropped(ctx):
			// A scan comes before joining again, which would otherwise make a deleted state directory anew.
			d.leave(ctx)
		case d.membership == nil:
			var err error
			if d.membership, err = d.Queue.Join(ctx, d.profile); err != nil {
				d.warn(ctx, err)
				keys.Sleep(ctx, faultPause)
			} else if d.membership == nil {
				// Another worker has taken its place.
				return
			}
		default:
			d.sleep(ctx, min(sleep, rescanEvery))
		}
	}
}

// leaveTimeout bounds the tidying of the worker list, on which nothing depends.
const leaveTimeout = 500 * time.Millisecond

func (d *dispatcher) leave(ctx context.Context) {
	if d.membership != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		d.membership.Leave(ctx)
		d.membership = nil
	}
}

func (d *dispatcher) sleep(ctx context.Context, span time.Duration) {
	if d.sharesQueue.Load() {
		d.membership.ShareQueue()
	}
	sleeping, wake := context.WithCancel(ctx)
	defer wake()
	go func() {
		keys.Sleep(sleeping, span)
		wake()
	}()
	select {
	case <-sleeping.Done():
	case <-d.rescan:
	case <-d.membership.Woken:
	case <-d.membership.Lost():
		d.leave(ctx)
	}
}

// warn passes over a fault that only says that ctx has ended.
func (d *dispatcher) warn(ctx context.Context, err error) {
	if ctx.Err() == nil {
		d.Queue.Warn(err)
	}
}

// scan takes up the jobs that have come due, and lets go of those that were withdrawn.
// It returns the time until the next one, and whether there is nothing left to do or to wait for.
func (d *dispatcher) scan(ctx context.Context) (sleep time.Duration, idle bool) {
	entries, sleep, err := d.Queue.Store.Due(ctx)
	if err == nil {
		err = d.takeAll(ctx, d.reconcile(entries))
	}
	if err == nil && d.UntilIdle && !d.hasTasks() {
		idle, err = d.isIdle(ctx, len(entries) > 0, sleep != state.Forever)
	}
	if err != nil {
		d.warn(ctx, err)
		return faultPause, false
	}
	return sleep, idle
}
