package queue

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// FormatVersion implements state.Document.
func (j *Job) FormatVersion() int { return j.Version }

// Validate implements state.Document. It also decodes the order.
func (j *Job) Validate() error { return j.Spec.decode(j.Order) }

func (s *JobSpec) decode(order []byte) error {
	*s = JobSpec{}
	if err := json.Unmarshal(state.UpgradeLockFiles(order), s); err != nil {
		return err
	}
	if !state.ValidID(s.ID) || s.Call.Key == "" || len(s.Call.Args) == 0 && s.Call.Script == "" {
		return errors.New("it lacks an id, a key or a command")
	}
	return s.Call.Policy.Validate()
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
	if id != "" && job.Spec.ID != id {
		return nil, fmt.Errorf("%s is %w (it names another job)", snapshot.Place, state.ErrDamaged)
	}
	job.indexedAt = job.EntryTime()
	job.hasRunner = job.Run.ID != "" && !job.isSettled() && job.Run.Guard.Liveness() != pid.Dead && snapshot.Present(job.Run)
	if job.Version == state.Version {
		job.listedOn = job.lists()
	}
	return job, nil
}

// end gives the job its result. It erases the secrets, unless the hooks of a job that never started still need them.
func (j *Job) end(result rules.Result, now time.Time) {
	if result.FinishedAt.IsZero() {
		result.FinishedAt = now.UTC()
	}
	hasHooks := len(j.Spec.Call.Scripts()) > 1 || j.HadPing
	j.OwesHooks = j.Run.ID == "" && result.Outcome.IsFailure() && hasHooks
	j.Result, j.Awaited = result, nil
	j.Unreported = j.HasFailed()
	if !j.OwesHooks {
		j.eraseSecrets()
	}
}

// endOutsideKey is end for a result that the job's key has not seen.
func (j *Job) endOutsideKey(result rules.Result, now time.Time) {
	j.end(result, now)
	j.OwesRow = !j.WasReplaced()
}

func (j *Job) eraseSecrets() {
	j.FullOrder, j.SealedOrder, j.Signature, j.Context, j.OwesHooks = nil, nil, "", nil, false
}

// noticeExpiry ends a job that has waited for too long, and reports whether it did.
func (j *Job) noticeExpiry(now time.Time) bool {
	if j.Spec.Expire > 0 && j.IsReady(now) && now.After(j.Due().Add(j.Spec.Expire)) {
		j.endOutsideKey(rules.Result{Outcome: rules.Expired, Detail: "it could not start in time (--expire)"}, now)
		j.isEndUnsaved = true
	}
	return j.isEndUnsaved
}

// store is the change that writes the job. Every write is synced, since any could be the only copy.
func (j *Job) store(now time.Time) (change state.Change, err error) {
	change = state.Change{Keep: state.Forever, Durable: true, Urgent: j.Ended(), DropOutputs: j.spentOutputs()}
	if at := j.EntryTime(); !at.Equal(j.indexedAt) {
		change.Enqueue, change.Dequeue = at, j.indexedAt
	}
	lists := j.lists()
	change.List, change.Unlist = j.members(lists, j.listedOn), j.members(j.listedOn, lists)
	if j.isSettled() {
		change.Keep = min(j.Result.FinishedAt.Sub(now), 0) + Retention
	}
	if j.Ended() && j.Run.ID != "" && !j.hasRunner {
		change.Leave = []string{j.Run.ID}
	}
	j.Version, j.isEndUnsaved = state.Version, false
	change.Data, err = json.Marshal(j)
	return change, err
}

// drop is the change that deletes a settled job. That needs no sync, as such a job does no harm if it comes back.
func (j *Job) drop() state.Change {
	return state.Change{Delete: true, Urgent: true, Dequeue: j.indexedAt, Unlist: j.members(j.listedOn, nil)}
}

// members are the job's places on some lists, leaving out others.
func (j *Job) members(lists, except []string) (members []state.Member) {
	for _, list := range lists {
		if !slices.Contains(except, list) {
			members = append(members, state.Member{List: list, Job: j.Spec.ID})
		}
	}
	return members
}

func (j *Job) spentOutputs() []string {
	if j.Ended() && j.Spec.InputSize > 0 {
		return []string{inputName}
	}
	return nil
}
