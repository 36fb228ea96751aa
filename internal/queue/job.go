package queue

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/state"
	"guard/internal/text"
)

// Retention is how long an ended job and its log are kept.
const Retention = 30 * 24 * time.Hour

// State is where a job is in its life.
type State string

// A job is pending, then perhaps running, then in one of the other states for good.
const (
	Pending     State = "pending"
	Running     State = "running"
	Succeeded   State = "succeeded"
	Failed      State = "failed"
	Cancelled   State = "cancelled"
	Expired     State = "expired"
	Interrupted State = "interrupted"
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Pending && s != Running }

// JobSpec is what was asked for: the part of a job that is signed.
type JobSpec struct {
	ID        string        `json:"id"`
	CreatedAt time.Time     `json:"created_at"`
	DueAt     time.Time     `json:"due_at"`
	Expire    time.Duration `json:"expire_ns,omitempty"`
	Deferred  bool          `json:"deferred,omitempty"`
	// Lease, unless zero, takes the place of the worker's.
	Lease time.Duration `json:"lease_ns,omitempty"`
	// Call is what to run, and under which rules.
	Call guard.Spec `json:"spec"`
	// Origin is nil for a job that runs in its worker's directory and environment, with Env added.
	Origin *Origin    `json:"origin,omitempty"`
	Env    []text.Raw `json:"env,omitempty"`
}

// Origin is where a job was scheduled, and so where it runs.
type Origin struct {
	Dir   text.Raw `json:"dir"`
	Umask int      `json:"umask"`
}

// Job is a JobSpec, and what has become of it.
type Job struct {
	Version int   `json:"version"`
	State   State `json:"state"`
	// StoredSpec is Spec as it was stored. Those are the bytes that are signed, so they are never encoded anew.
	StoredSpec json.RawMessage `json:"order"`
	Spec       JobSpec         `json:"-"`
	Signature  string          `json:"signature,omitempty"`

	Run        state.Run `json:"run,omitzero"`
	Host       string    `json:"host,omitempty"`
	Cancelling bool      `json:"cancelling,omitempty"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	ExitCode   *int      `json:"exit_code,omitempty"`
	// Note says why the job ended as it did, where the state and the code do not.
	Note string `json:"note,omitempty"`
}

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
	if err := cmp.Or(json.Unmarshal(job.StoredSpec, &job.Spec), job.Spec.validate(id)); err != nil {
		return nil, fmt.Errorf("%s is %w (%w)", snapshot.Place, state.ErrDamaged, err)
	}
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

// lowestVersion is the oldest format that holds the spec.
func (s *JobSpec) lowestVersion() int {
	if s.Call.NeedsNewFormat() {
		return state.Version
	}
	return state.FirstVersion
}

// WaitLimit is when a job's --wait runs out. Without one, a job waits for as long as it takes.
func (s *JobSpec) WaitLimit() (limit time.Time, limited bool) {
	return s.DueAt.Add(s.Call.Wait), s.Call.Wait > 0 && s.Call.Wait != guard.Forever
}

// Request is what the job asks of its key.
func (s *JobSpec) Request() keys.Request {
	request := s.Call.Request()
	request.Holder.Job = s.ID
	return request
}

// Log names the job's log.
func (j *Job) Log() state.Output { return state.Output{Ref: jobRef(j.Spec.ID)} }

// Status is what waiting for an ended job exits with.
func (j *Job) Status() int {
	switch {
	case j.State == Succeeded:
		return 0
	case j.ExitCode != nil && (*j.ExitCode != 0 || j.State != Cancelled):
		return *j.ExitCode
	case j.State == Interrupted:
		return guard.StatusFault
	}
	return guard.StatusRefused
}

// end erases the environment and the monitor's URL, which may be secret and are of no more use.
func (j *Job) end(final State, note string, now time.Time) {
	j.State, j.Note, j.FinishedAt = final, note, now.UTC()
	j.Spec.Env, j.StoredSpec, j.Signature = nil, nil, ""
	j.Spec.Call.Ping = ""
}

// noticeEnd ends a job that expired or died while nobody was looking, and reports whether it did.
func (j *Job) noticeEnd(snapshot state.Snapshot) bool {
	switch {
	case j.State == Pending && j.Spec.Expire > 0 && snapshot.Now.After(j.Spec.DueAt.Add(j.Spec.Expire)):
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
	if j.State.Ended() {
		change.Keep, change.Dequeue = min(j.FinishedAt.Sub(now), 0)+Retention, j.Spec.DueAt
		if j.Run.ID != "" {
			change.Leave = []string{j.Run.ID}
		}
	}
	if j.StoredSpec == nil {
		if j.StoredSpec, err = json.Marshal(&j.Spec); err != nil {
			return change, err
		}
	}
	change.Data, err = json.Marshal(j)
	return change, err
}
