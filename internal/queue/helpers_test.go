package queue

import (
	"sync/atomic"
	"testing"
	"time"

	"guard/internal/guard"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/text"
)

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

func specFor(key string) JobSpec {
	return JobSpec{Call: guard.Spec{Key: key, Args: []text.Raw{"true"}, Policy: rules.DefaultPolicy()}, Env: []text.Raw{"TOKEN=secret"}}
}

// add stores a job. A delay of zero makes it due already, whatever the rounding.
func (b *bench) add(spec JobSpec, delay time.Duration) *Job {
	b.t.Helper()
	job, err := b.Add(b.t.Context(), spec, delay-time.Millisecond)
	must(b.t, err)
	return job
}

func (b *bench) want(job *Job, want State) *Job {
	b.t.Helper()
	now, err := b.Get(b.t.Context(), job.Spec.ID)
	must(b.t, err)
	if now.State() != want {
		b.t.Fatalf("job %s is %s, want %s", job.Spec.ID, now.State(), want)
	}
	return now
}

// begin does a runner's part up to the command's start. It returns nil if the job is not to be had.
func (b *bench) begin(id, runID string) (succeed func() error, err error) {
	reservation, err := b.Reserve(b.t.Context(), id, runID)
	if reservation == nil {
		return nil, err
	}
	_, err = reservation.MarkStarted(b.t.Context())
	return func() error {
		defer reservation.Presence.Close()
		return reservation.Finish(b.t.Context(), guard.Ending{Result: rules.Result{Outcome: rules.Succeeded, Attempts: 1}})
	}, err
}

// complete runs a job whose command takes no time, if it is to be had.
func (b *bench) complete(job *Job) {
	b.t.Helper()
	succeed, err := b.begin(job.Spec.ID, state.NewRunID())
	must(b.t, err)
	if succeed != nil {
		must(b.t, succeed())
	}
}
