package queue

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/state"
)

// FormatVersion implements state.Document.
func (j *Job) FormatVersion() int { return j.Version }

// Validate implements state.Document.
func (j *Job) Validate() error {
	if !slices.Contains([]State{Pending, Running, Succeeded, Failed, Cancelled, Expired, Interrupted}, j.State) {
		return errors.New("it has no state")
	}
	return nil
}

// decodeJob reads a job. The id is empty when only the record knows it.
func decodeJob(snapshot state.Snapshot, id string) (*Job, error) {
	if snapshot.Data == nil && snapshot.Err == nil {
		return nil, ErrNoJob
	}
	job := &Job{}
	if err := state.Decode(snapshot, job); err != nil {
		return nil, err
	}
	if err := cmp.Or(json.Unmarshal(state.UpgradeLockFiles(job.StoredSpec), &job.Spec), job.Spec.validate(id)); err != nil {
		return nil, fmt.Errorf("%s is %w (%w)", snapshot.Place, state.ErrDamaged, err)
	}
	job.indexedAt = job.EntryTime()
	return job, nil
}

func (s *JobSpec) validate(id string) error {
	switch {
	case !state.ValidID(s.ID) || s.Call.Key == "" || len(s.Call.Args) == 0 && s.Call.Script == "":
		return errors.New("it lacks an id, a key or a command")
	case id != "" && s.ID != id:
		return errors.New("it names another job")
	}
	return s.Call.Policy.Validate()
}

// eraseSecrets drops the environment, the input and the monitor's URL, once they are of no more use.
func (j *Job) eraseSecrets() {
	j.Spec.Env, j.Spec.Input, j.Spec.Call.Ping, j.StoredSpec = nil, nil, "", nil
}

func (j *Job) end(final State, note string, now time.Time) {
	j.State, j.Note, j.FinishedAt = final, note, now.UTC()
	j.Signature, j.Context, j.Awaited = "", nil, nil
	j.eraseSecrets()
}

// noticeEnd ends a job that expired or died while nobody was looking, and reports whether it did.
func (j *Job) noticeEnd(snapshot state.Snapshot) bool {
	switch {
	case j.State == Pending && j.Spec.Expire > 0 && len(j.Awaited) == 0 && snapshot.Now.After(j.Due().Add(j.Spec.Expire)):
		j.end(Expired, "it could not start in time (--expire)", snapshot.Now)
	case j.State != Running || snapshot.Present(j.Run):
		return false
	case j.Cancelling:
		j.end(Cancelled, "", snapshot.Now)
	default:
		j.end(Interrupted, "it died unseen, and is not repeated", snapshot.Now)
	}
	return true
}

// store is the change that writes the job. Every write is synced, since any could be the only copy.
func (j *Job) store(now time.Time) (change state.Change, err error) {
	change = state.Change{Keep: state.Forever, Durable: true, Urgent: j.Cancelling || j.State.Ended()}
	if at := j.EntryTime(); !at.Equal(j.indexedAt) {
		change.Enqueue, change.Dequeue = at, j.indexedAt
	}
	if j.State.Ended() && !j.owesResult() {
		change.Keep = min(j.FinishedAt.Sub(now), 0) + Retention
	}
	if j.State.Ended() && j.Run.ID != "" {
		change.Leave = []string{j.Run.ID}
	}
	change.DropOutputs = j.spentOutputs()
	if j.StoredSpec == nil {
		if j.StoredSpec, err = json.Marshal(&j.Spec); err != nil {
			return change, err
		}
	}
	j.Version = state.Version
	change.Data, err = json.Marshal(j)
	return change, err
}

func (j *Job) spentOutputs() []string {
	if j.State.Ended() && j.Spec.InputSize > 0 {
		return []string{inputName}
	}
	return nil
}
