package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"guard/internal/state"
	"guard/internal/state/backend"
)

var errNoWorker = errors.New("no worker is running; start one with: guard worker")

// workerList closes the race between a new job and a worker that is leaving: a scheduler stores
// its job and then reads the list, while a worker takes itself off the list and then reads the
// due index. Whichever comes second sees the other.
type workerList struct {
	Version int      `json:"version"`
	IDs     []string `json:"workers"`

	profiles map[string]WorkerProfile
}

// able lists the workers that are not stopped, and can run the job.
func (l *workerList) able(job *Job) (able []WorkerProfile) {
	for _, id := range l.IDs {
		if worker := l.profiles[id]; worker.CanRun(job) && !worker.isStopped && (job.SecretID == "" || job.SecretID == worker.SecretID) {
			able = append(able, worker)
		}
	}
	return able
}

// hasLasting reports whether a worker can run the job, and will still be there after a logout.
func (l *workerList) hasLasting(job *Job) bool {
	return slices.ContainsFunc(l.able(job), func(worker WorkerProfile) bool { return !worker.EndsAtLogout })
}

// anyJob is one that every worker can run.
func anyJob() *Job { return &Job{} }

// stopped is the pid of a worker on this host that is stopped, or zero.
func (l *workerList) stopped() int {
	for _, id := range l.IDs {
		if worker := l.profiles[id]; worker.isStopped {
			return worker.Guard.PID
		}
	}
	return 0
}

// whyNone explains a list on which no worker is able to run the job.
func (l *workerList) whyNone() error {
	if stopped := l.stopped(); stopped != 0 {
		return fmt.Errorf("the worker with pid %d is stopped; continue it with kill -CONT %[1]d, or start another with: guard worker", stopped)
	}
	if others := l.able(anyJob()); len(others) > 0 && others[0].SecretID != "" {
		return errors.New("no running worker has the same " + SecretVariable + ", so none will take it")
	} else if len(others) > 0 {
		return errors.New("no running worker has its caller's namespaces, root, service and limits; start one there, or one that runs it anyway, with: guard worker")
	}
	return errNoWorker
}

func (l *workerList) FormatVersion() int { return l.Version }

func (l *workerList) Validate() error { return nil }

// workerListRef names the list for this format, so that a scheduler sees only workers that can read its job.
func workerListRef() state.Ref {
	return state.Ref{Kind: state.Workers, Name: fmt.Sprint("format-", state.Version)}
}

// decodeWorkers splits the workers into the live and the dead. A damaged list has none.
func decodeWorkers(snapshot state.Snapshot) (live workerList, dead []string, err error) {
	var listed workerList
	if err := state.Decode(snapshot, &listed); err != nil && !errors.Is(err, state.ErrDamaged) {
		return live, nil, err
	}
	live = workerList{Version: state.Version, profiles: map[string]WorkerProfile{}}
	for _, id := range listed.IDs {
		if snapshot.Present(state.Occupant{ID: id}) {
			var profile WorkerProfile
			_ = json.Unmarshal(snapshot.Note(id), &profile)
			profile.isStopped = profile.Guard.Stopped()
			live.IDs, live.profiles[id] = append(live.IDs, id), profile
		} else {
			dead = append(dead, id)
		}
	}
	return live, dead, nil
}

func (l *workerList) store(change state.Change) (_ state.Change, err error) {
	change.Keep, change.Delete = state.Forever, len(l.IDs) == 0
	if !change.Delete {
		change.Data, err = json.Marshal(l)
	}
	return change, err
}

func (q Queue) workers(ctx context.Context) (workerList, error) {
	snapshot, err := q.Store.Read(ctx, workerListRef())
	if err != nil {
		return workerList{}, err
	}
	live, _, err := decodeWorkers(snapshot)
	return live, err
}

// Membership is a worker's place on the list.
type Membership struct {
	state.Presence
	// Woken tells the worker to read the due index again.
	Woken <-chan struct{}
	queue Queue
	id    string
	// unclaim ends the claim on the queue that spares other calls the look for stranded jobs.
	unclaim func()
}

// ShareQueue says that the worker leaves some jobs to others, which may be missing.
func (m *Membership) ShareQueue() { m.unclaim() }

// Join puts a worker on the list. A background worker is not needed if another can run all that it could:
// Join then wakes that one, and returns nil.
func (q Queue) Join(ctx context.Context, profile WorkerProfile) (m *Membership, err error) {
	m = &Membership{queue: q, id: state.NewRunID()}
	m.Presence, err = state.UpdateOne(ctx, q.Store, workerListRef(), func(snapshot state.Snapshot) (state.Change, error) {
		live, dead, err := decodeWorkers(snapshot)
		if err != nil || profile.Background && live.hasLasting(&Job{Context: profile.Context}) {
			return state.Change{}, err
		}
		live.IDs, profile.SecretID = append(live.IDs, m.id), q.secretID()
		note, _ := json.Marshal(profile)
		return live.store(state.Change{Enter: &state.Occupant{ID: m.id, Note: note}, Leave: dead})
	})
	if err != nil {
		return nil, err
	} else if m.Presence == nil {
		_, err = q.wake(ctx)
		return nil, err
	}
	m.unclaim = backend.ClaimQueue(q.Store)
	if m.Woken, err = m.Wakeups(ctx); err != nil {
		m.Leave(ctx)
		return nil, err
	}
	return m, nil
}

// IsDropped reports whether the worker is known to be off the list, as when its presence was deleted.
func (m *Membership) IsDropped(ctx context.Context) bool {
	live, err := m.queue.workers(ctx)
	return err == nil && !slices.Contains(live.IDs, m.id)
}

// Leave ends the presence, which is what counts, and then tidies the list if it can.
func (m *Membership) Leave(ctx context.Context) {
	m.unclaim()
	m.Close()
	// Reading first spares a state directory that was deleted from being made again.
	if snapshot, err := m.queue.Store.Read(ctx, workerListRef()); err != nil || snapshot.Data == nil {
		return
	}
	_, _ = state.UpdateOne(ctx, m.queue.Store, workerListRef(), func(snapshot state.Snapshot) (state.Change, error) {
		live, dead, err := decodeWorkers(snapshot)
		if err != nil {
			return state.Change{}, err
		}
		return live.store(state.Change{Leave: dead})
	})
}

// CheckWorkers fails if it is known that no worker is at work.
func (q Queue) CheckWorkers(ctx context.Context) error { return q.checkWorkersFor(ctx, anyJob()) }

func (q Queue) checkWorkersFor(ctx context.Context, job *Job) error {
	if live, err := q.workers(ctx); err == nil && len(live.able(job)) == 0 {
		return live.whyNone()
	}
	return nil
}

func (q Queue) warnIfStranded(ctx context.Context, job *Job, situation string) {
	if err := q.checkWorkersFor(ctx, job); err != nil {
		q.Warn(fmt.Errorf("%s, but %w", situation, err))
	}
}

// WakeWorkers has every worker read the due index again. One that does not hear it does so within seconds.
func (q Queue) WakeWorkers(ctx context.Context) { _, _ = q.wake(ctx) }

func (q Queue) wake(ctx context.Context) (workerList, error) {
	live, err := q.workers(ctx)
	for _, id := range live.IDs {
		err = errors.Join(err, q.Store.Wake(ctx, workerListRef(), id))
	}
	return live, err
}
