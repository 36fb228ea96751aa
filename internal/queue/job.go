// Package queue keeps delayed jobs, and runs each at most once through guard's one run path.
package queue

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"guard/internal/guard"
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
	Spec  guard.Spec    `json:"spec"`
	// Origin is nil for a job that runs in its worker's directory and environment, with Env added.
	Origin *Origin    `json:"origin,omitempty"`
	Env    []text.Raw `json:"env,omitempty"`
}

// Origin is where a job was scheduled, and so where it runs.
type Origin struct {
	Dir   text.Raw `json:"dir"`
	Umask int      `json:"umask"`
}

// Job is an order, and what has become of it.
type Job struct {
	Version   int    `json:"version"`
	State     State  `json:"state"`
	JobSpec     JobSpec  `json:"order"`
	Signature string `json:"signature,omitempty"`

	Run        state.Run `json:"run,omitzero"`
	Host       string    `json:"host,omitempty"`
	Cancelling bool      `json:"cancelling,omitempty"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	ExitCode   *int      `json:"exit_code,omitempty"`
	// Note says why the job ended as it did, where the state and the code do not.
	Note string `json:"note,omitempty"`
}

// WarmCodec does for a job, and for its key, what guard.WarmCodec does.
func WarmCodec() {
	_, _ = json.Marshal(&Job{})
	guard.WarmCodec()
}

// FormatVersion implements state.Document.
func (j *Job) FormatVersion() int { return j.Version }

// Validate implements state.Document.
func (j *Job) Validate() error {
	states := []State{Pending, Running, Succeeded, Failed, Cancelled, Expired, Interrupted}
	spec := j.Spec.Call
	if !state.ValidID(j.Spec.ID) || !slices.Contains(states, j.State) || spec.Key == "" || len(spec.Args) == 0 && spec.Script == "" {
		return errors.New("it lacks an id, a state, a key or a command")
	}
	return spec.Policy.Validate()
}

// Status is what waiting for an ended job exits with.
func (j *Job) Status() int {
	switch {
	case j.ExitCode != nil && (*j.ExitCode != 0 || j.State != Cancelled):
		return *j.ExitCode
	case j.State == Interrupted:
		return guard.StatusFault
	}
	return guard.StatusRefused
}

// end erases the environment, which may hold secrets and is of no more use.
func (j *Job) end(final State, note string, now time.Time) {
	j.State, j.Note, j.FinishedAt = final, note, now.UTC()
	j.Spec.Env, j.Signature = nil, ""
}

// settle notices what happened while nobody was looking, and reports whether anything had.
func (j *Job) settle(snapshot state.Snapshot) bool {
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
	change = state.Change{Keep: state.Forever, Durable: true}
	if j.State.Ended() {
		change.Keep, change.Dequeue = min(j.FinishedAt.Sub(now), 0)+Retention, j.Spec.DueAt
		if j.Run.ID != "" {
			change.Leave = []string{j.Run.ID}
		}
	}
	change.Data, err = json.Marshal(j)
	return change, err
}

func sign(order JobSpec, secret string) (string, error) {
	if secret == "" {
		return "", nil
	}
	mac := hmac.New(sha256.New, []byte(secret))
	err := json.NewEncoder(mac).Encode(order)
	return hex.EncodeToString(mac.Sum(nil)), err
}

func (j *Job) isSignedWith(secret string) bool {
	want, err := sign(j.Spec, secret)
	return secret == "" || err == nil && hmac.Equal([]byte(want), []byte(j.Signature))
}
