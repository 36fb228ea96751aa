package queue

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/text"
)

// Retention is how long an ended job and its log are kept.
const Retention = 30 * 24 * time.Hour

// State is where a job is in its life.
type State string

// A job is pending, then perhaps running, then in one of the other states for good.
// Only a runner that was wrongly taken for dead may still replace Interrupted with the true result.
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

	// The rest needs format 2. After names the jobs that must succeed first.
	After []string `json:"after,omitempty"`
	// Workers, unless zero, takes the place of a background worker's pool size.
	Workers int `json:"workers,omitempty"`
	// InputSize is the length of the kept stdin. Input holds it, on a store that spans hosts.
	Input     []byte `json:"input,omitempty"`
	InputSize int64  `json:"input_size,omitempty"`
	// InputInherited is set if the caller's stdin was not meant for the job, and was left unread.
	InputInherited bool `json:"input_inherited,omitempty"`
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

	Run        state.Occupant `json:"run,omitzero"`
	Host       string         `json:"host,omitempty"`
	Cancelling bool           `json:"cancelling,omitempty"`
	StartedAt  time.Time      `json:"started_at,omitzero"`
	FinishedAt time.Time      `json:"finished_at,omitzero"`
	ExitCode   *int           `json:"exit_code,omitempty"`
	// Note says why the job ended as it did, where the state and the code do not.
	Note string `json:"note,omitempty"`

	// Awaited are the prerequisites that have yet to succeed, and ReadyAt is when the latest one did.
	Awaited    []string  `json:"awaited,omitempty"`
	ReadyAt    time.Time `json:"ready_at,omitzero"`
	Dependants []string  `json:"dependants,omitempty"`
	// HadPing outlasts the monitor's URL, which is a secret, and is erased when the job ends.
	HadPing bool `json:"had_ping,omitempty"`

	// The rest may be in a record of format 1. The first release passes over it, and drops it when it writes.
	Context *ProcessContext `json:"context,omitempty"`
	// NoWorker keeps later calls from starting a worker for the job.
	NoWorker bool `json:"no_worker,omitempty"`
	// FirstCallAt is the time of the earliest call that the job stands for, if it has replaced another under --max-delay.
	FirstCallAt time.Time `json:"first_call_at,omitzero"`
	// Variables are the names in Env, and EndedSignature signs them with what is left of the spec when the job has ended.
	Variables      []string `json:"variables,omitempty"`
	EndedSignature string   `json:"ended_signature,omitempty"`

	// AskedAt is the store's time at the Submit or Reschedule that returned the job.
	AskedAt time.Time `json:"-"`
	// indexedAt is what EntryTime was when the record was read.
	indexedAt time.Time
}

// Due is the job's time or, if that came later, the end of its last prerequisite. --wait and --expire count from it.
func (j *Job) Due() time.Time {
	if len(j.Spec.After) > 0 && j.ReadyAt.After(j.Spec.DueAt) {
		return j.ReadyAt
	}
	return j.Spec.DueAt
}

// IsReady reports whether the job is pending, and neither its time nor another job holds it back.
func (j *Job) IsReady(now time.Time) bool {
	return j.State == Pending && len(j.Awaited) == 0 && !j.Due().After(now)
}

// EntryTime is where the job belongs in the due index, or zero if nowhere. Any other entry for it is stale.
func (j *Job) EntryTime() time.Time {
	switch {
	case j.owesResult() && j.FinishedAt.Before(j.Due()):
		return j.FinishedAt.Truncate(time.Millisecond)
	case j.State.Ended() && !j.owesResult(), len(j.Awaited) > 0:
		return time.Time{}
	}
	return j.Due()
}

// WaitLimit is when a job's --wait runs out. Without one, a job waits for as long as it takes.
func (j *Job) WaitLimit() (limit time.Time, limited bool) {
	wait := j.Spec.Call.Wait
	return j.Due().Add(wait), wait > 0 && wait != guard.Forever
}

// Request is what the job asks of its key.
func (s *JobSpec) Request() keys.Request {
	request := s.Call.Request()
	request.Holder.Job = s.ID
	return request
}

// KeyQueue names the jobs that start strictly one after another: those with the same keys. A job with other further keys,
// or with --force, must be able to pass one that a timed rule holds back, so only the keys' lines order those two.
func (s *JobSpec) KeyQueue() string {
	names := []string{s.Call.Key}
	for _, claim := range s.Call.AndKeys {
		names = append(names, claim.Key)
	}
	slices.Sort(names[1:])
	return fmt.Sprintf("%q %t", names, s.Call.Force)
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
		return rules.StatusFault
	}
	return rules.StatusRefused
}
