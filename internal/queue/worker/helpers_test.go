package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"guard/internal/guard"
	"guard/internal/pid"
	"guard/internal/queue"
	"guard/internal/queue/runner"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/testkit/memstore"
	"guard/internal/text"
)

// bench is a queue in memory, on fake time, whose runners are goroutines.
type bench struct {
	*testing.T
	queue queue.Queue
	store *memstore.Store
	began time.Time
	// worker has one slot and leaves when idle, unless the test changes it.
	worker Worker

	mutex    sync.Mutex
	launches int
	// starts has the name and time of each command or hook, as "a1@5s".
	starts   []string
	log      []string
	warnings []error
}

// onBench runs a test on a store of this machine, and on one that spans hosts.
func onBench(t *testing.T, test func(*bench)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { onStore(t, memstore.New, test) })
	t.Run("shared", func(t *testing.T) { onStore(t, memstore.NewShared, test) })
}

// onStore fails the test for a warning that it did not take.
func onStore(t *testing.T, newStore func() *memstore.Store, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, store: newStore(), began: time.Now()}
		t.Cleanup(b.store.Close)
		b.queue = queue.Queue{Store: b.store, Warn: func(err error) { note(b, &b.warnings, err) }}
		b.worker = Worker{
			Queue: b.queue, PoolSize: 1, UntilIdle: true, Launch: b.launch, Expect: func(string) {},
			Joined: func() {}, Log: func(line string) { note(b, &b.log, line) },
		}
		test(b)
		if warnings := b.takeWarnings(); len(warnings) > 0 {
			t.Errorf("warnings: %q", warnings)
		}
	})
}

func note[T any](b *bench, list *[]T, item T) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	*list = append(*list, item)
}

func (b *bench) takeWarnings() (warnings []error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	warnings, b.warnings = b.warnings, nil
	return warnings
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// job is a spec whose key is the first letter of its name. Its command takes that long, and so does its hook if it is refused.
func job(name string, takes time.Duration) queue.JobSpec {
	args := []text.Raw{text.Raw(name), text.Raw(takes.String())}
	return queue.JobSpec{Call: guard.Spec{Key: name[:1], Args: args, Policy: rules.DefaultPolicy()}}
}

// add stores a job that is due at that time after the test began, and wakes the workers.
func (b *bench) add(spec queue.JobSpec, due time.Duration) *queue.Job {
	b.Helper()
	// Jobs with one due time go by their creation, so no two may share that.
	time.Sleep(time.Nanosecond)
	spec.DueAt = b.began.Add(due)
	added, err := b.queue.Add(b.Context(), spec, 0)
	b.must(err)
	b.queue.WakeWorkers(b.Context())
	return added
}

func (b *bench) cancel(job *queue.Job) {
	b.Helper()
	b.must(b.withdraw(b.queue, job))
}

func (b *bench) withdraw(jobs queue.Queue, job *queue.Job) error {
	work, err := jobs.FindID(b.Context(), job.Spec.ID)
	b.must(err)
	_, errs := jobs.Withdraw(b.Context(), []queue.Work{work})
	return errs[0]
}

// hold keeps a key busy for a span, from now.
func (b *bench) hold(key string, span time.Duration) {
	b.Helper()
	request := guard.Spec{Key: key, Policy: rules.DefaultPolicy()}.Request()
	request.Holder = rules.Holder{ID: state.NewRunID(), Guard: pid.Self()}
	slot, _, err := b.queue.Keys().Acquire(b.Context(), request)
	b.must(err)
	time.AfterFunc(span, func() { slot.Release(b.Context()) })
}

// launch follows a runner's protocol, and sleeps in place of a command.
func (b *bench) launch(assignment runner.Assignment) (started bool, wait func() error) {
	b.mutex.Lock()
	b.launches++
	b.mutex.Unlock()
	answer, ended := make(chan bool, 1), make(chan error, 1)
	go func() {
		defer close(answer)
		ended <- b.runJob(context.Background(), assignment, func() { answer <- true })
	}()
	return <-answer, func() error { return <-ended }
}

func (b *bench) runJob(ctx context.Context, assignment runner.Assignment, started func()) error {
	reservation, err := b.queue.Reserve(ctx, assignment.ID, assignment.Run)
	if reservation == nil {
		return err
	}
	defer reservation.Presence.Close()
	request := reservation.Job.Spec.Request()
	request.Holder.ID, request.Holder.Guard = assignment.Run, pid.Self()
	request.MaxWait, request.Ticket, request.WillAskAgain = 0, assignment.Ticket, !assignment.Final
	slot, verdict, err := b.queue.Keys().Acquire(ctx, request)
	if err != nil || slot == nil && !assignment.Final {
		return err
	}
	args := reservation.Job.Spec.Call.Argv()
	play := func(name string) {
		note(b, &b.starts, fmt.Sprintf("%s@%s", name, time.Since(b.began).Round(100*time.Millisecond)))
		started()
		takes, _ := time.ParseDuration(args[1])
		time.Sleep(takes)
	}
	if isOurs, err := reservation.MarkStarted(ctx); !isOurs {
		if slot != nil {
			slot.Release(ctx)
		}
		return err
	}
	if slot == nil {
		play(args[0] + "-refused")
		return reservation.Finish(ctx, guard.Ending{Result: rules.Result{Outcome: rules.Rejected, Reason: verdict.Reason, ExitCode: new(rules.StatusRefused)}, Refusal: verdict})
	}
	slot.Started(pid.Identity{})()
	play(args[0])
	slot.Finish(ctx, rules.Result{Outcome: rules.Succeeded})
	return reservation.Finish(ctx, guard.Ending{Result: rules.Result{Outcome: rules.Succeeded, ExitCode: new(0)}})
}

// start runs the worker until it leaves or is stopped. Wait fails if it stays for a day.
func (b *bench) start() (wait, stop func()) {
	ctx, stop := context.WithTimeout(b.Context(), 24*time.Hour)
	ended, worker := make(chan struct{}), b.worker
	var err error
	go func() {
		defer close(ended)
		err = worker.Run(ctx)
	}()
	b.Cleanup(func() { <-ended })
	return func() {
		b.Helper()
		<-ended
		b.must(err)
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			b.Fatal("the worker did not leave")
		}
	}, stop
}

// drain runs the worker until it leaves.
func (b *bench) drain() {
	b.Helper()
	b.drainAround(func() {})
}

// drainAround is drain, with something to do meanwhile.
func (b *bench) drainAround(meanwhile func()) {
	b.Helper()
	wait, _ := b.start()
	meanwhile()
	wait()
}

// at lets time pass until then, and lets everything come to rest.
func (b *bench) at(elapsed time.Duration) {
	time.Sleep(elapsed - time.Since(b.began))
	synctest.Wait()
}

func (b *bench) want(job *queue.Job, want queue.State) {
	b.Helper()
	now, err := b.queue.Get(b.Context(), job.Spec.ID)
	b.must(err)
	if now.State() != want {
		b.Fatalf("job %s is %s, want %s", job.Spec.Call.Args[0], now.State(), want)
	}
}

func (b *bench) wantStarts(want string) {
	b.Helper()
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if got := strings.Join(b.starts, " "); got != want {
		b.Errorf("the starts are %q, want %q", got, want)
	}
}

func (b *bench) wantLaunches(want int) {
	b.Helper()
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.launches != want {
		b.Errorf("%d runners were started, want %d", b.launches, want)
	}
}

func (b *bench) wantLogged(job *queue.Job, words string) {
	b.Helper()
	b.mutex.Lock()
	defer b.mutex.Unlock()
	others := func(line string) bool { return !strings.HasPrefix(line, "job "+job.Spec.ID+" "+words) }
	if len(slices.DeleteFunc(slices.Clone(b.log), others)) != 1 {
		b.Errorf("the log is %q, want %q once for job %s", b.log, words, job.Spec.ID)
	}
}

// spiedStore lets a test step in at the calls that a worker makes. Any of its functions may be nil.
type spiedStore struct {
	state.Store
	beforeUpdate func()
	due          func(context.Context) ([]state.DueJob, time.Duration, error)
	read         func(context.Context, state.Ref) (state.Snapshot, error)
}

func (s spiedStore) Update(ctx context.Context, refs []state.Ref, edit func([]state.Snapshot) ([]state.Change, error)) ([]state.Presence, error) {
	if s.beforeUpdate != nil {
		s.beforeUpdate()
	}
	return s.Store.Update(ctx, refs, edit)
}

func (s spiedStore) Due(ctx context.Context) ([]state.DueJob, time.Duration, error) {
	if s.due != nil {
		return s.due(ctx)
	}
	return s.Store.Due(ctx)
}

func (s spiedStore) Read(ctx context.Context, ref state.Ref) (state.Snapshot, error) {
	if s.read != nil {
		return s.read(ctx, ref)
	}
	return s.Store.Read(ctx, ref)
}
