package queue

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"guard/internal/guard"
	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/text"
)

// patience is how long a test waits for an event before it fails.
const patience = 90 * time.Second

// bench is a queue on files whose clock a test can move.
type bench struct {
	Queue
	t      *testing.T
	offset atomic.Int64
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t}
	files := filestore.New(t.TempDir())
	files.Clock = func() time.Time { return time.Now().Add(time.Duration(b.offset.Load())) }
	b.Queue = Queue{Store: files, Warn: func(err error) { t.Errorf("warning: %v", err) }}
	return b
}

func (b *bench) advance(span time.Duration) { b.offset.Add(int64(span)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("gave up waiting")
		panic("unreachable")
	}
}

func orderFor(key string) JobSpec {
	return JobSpec{Spec: guard.Spec{Key: key, Args: []text.Raw{"true"}, Policy: rules.DefaultPolicy()}, Env: []text.Raw{"TOKEN=secret"}}
}

// add stores a job. A delay of zero makes it due already, whatever the rounding.
func (b *bench) add(order JobSpec, delay time.Duration) *Job {
	b.t.Helper()
	job, err := b.Add(order, delay-time.Millisecond)
	must(b.t, err)
	return job
}

func (b *bench) want(job *Job, want State) *Job {
	b.t.Helper()
	now, err := b.Get(job.Spec.ID)
	must(b.t, err)
	if now.State != want {
		b.t.Fatalf("job %s is %s, want %s", job.Spec.ID, now.State, want)
	}
	return now
}

// begin does a runner's part up to the command's start. It returns nil if the job is not to be had.
func (b *bench) begin(id, runID string) (succeed func() error, err error) {
	runner, run := Runner{Queue: b.Queue}, state.Run{ID: runID, Guard: pid.Self()}
	_, presence, err := runner.claim(id, run)
	if presence == nil {
		return nil, err
	}
	return func() error {
		defer presence.Close()
		return runner.finish(id, run, guard.Outcome{Kind: rules.Succeeded}, nil)
	}, runner.markRunning(id, run)
}

// runAtOnce is a Launch whose command takes no time.
func (b *bench) runAtOnce(assignment Assignment, started func()) error {
	succeed, err := b.begin(assignment.Job, assignment.Run)
	if succeed == nil || err != nil {
		return err
	}
	started()
	return succeed()
}

func (b *bench) complete(job *Job) {
	b.t.Helper()
	must(b.t, b.runAtOnce(Assignment{Job: job.Spec.ID, Run: state.NewRunID()}, func() {}))
}

// worker has one slot, and leaves when idle.
func (b *bench) worker() Worker {
	return Worker{Queue: b.Queue, PoolSize: 1, UntilIdle: true, Launch: b.runAtOnce, Joined: func() {}, Log: func(string) {}}
}

// start runs a worker, and returns a wait for its end.
func (b *bench) start(worker Worker) (wait func()) {
	ctx, stop := context.WithCancel(context.Background())
	b.t.Cleanup(stop)
	ended := make(chan error, 1)
	go func() { ended <- worker.Run(ctx) }()
	return func() {
		b.t.Helper()
		must(b.t, receive(b.t, ended))
	}
}
