package queue

import (
	"cmp"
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

// State is where a job is in its life, in the word that guard jobs shows.
type State string

// A job is pending, then perhaps running, then in one of the other states for good.
// Only a runner that was wrongly taken for dead may still replace Interrupted with the true result.
const (
	Pending     State = "pending"
	Running     State = "running"
	Succeeded   State = "succeeded"
	Skipped     State = "skipped"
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
	// Identity is the same for deferred calls for which one job can stand.
	Identity string `json:"identity,omitempty"`
	// Lease, unless zero, takes the place of the worker's.
	Lease time.Duration `json:"lease_ns,omitempty"`
	// Call is what to run, and under which rules.
	Call guard.Spec `json:"spec"`
	// Origin is nil for a job that runs in its worker's environment, with Env added. Call then has its directory, unless guard 0.2 stored it.
	Origin *Origin    `json:"origin,omitempty"`
	Env    []text.Raw `json:"env,omitempty"`
	// Uses has a digest of each variable that the call takes from its caller, by name. It stays when Env is erased.
	Uses map[string]string `json:"uses,omitempty"`

	// After names the jobs that must succeed first.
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

// Job is a run that was ordered for later, and what has become of it.
type Job struct {
	Version int `json:"version"`
	// Spec is decoded from the order, and so lacks the secrets until Queue.Unseal adds them.
	Spec JobSpec `json:"-"`
	orders

	// Run is the runner that has taken the job for good. It is the mark that the job has started.
	Run    state.Occupant `json:"run,omitzero"`
	Result rules.Result   `json:"result,omitzero"`

	// Awaited are the prerequisites that have yet to succeed, and ReadyAt is when the latest one did.
	Awaited []string  `json:"awaited,omitempty"`
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// Place, unless zero, stands for the due time in the order of jobs. reschedule --first sets it.
	Place time.Time `json:"place,omitzero"`

	// These three are what an ended job may still owe; see settle.go.
	Dependants []string `json:"dependants,omitempty"`
	OwesRow    bool     `json:"owes_row,omitempty"`
	OwesHooks  bool     `json:"owes_hooks,omitempty"`
	// Unreported is set from a failure until guard wait has told of it.
	Unreported bool `json:"unreported,omitempty"`
	// ReplacedBy is the job or the run that took its place.
	ReplacedBy string `json:"replaced_by,omitempty"`
	// Rerun is the job that guard reschedule made of this one, after it had ended.
	Rerun string `json:"rerun,omitempty"`

	// HadPing outlasts the monitor's URL, which is a secret, and is erased when the job ends.
	HadPing  bool            `json:"had_ping,omitempty"`
	Context  *ProcessContext `json:"context,omitempty"`
	SecretID string          `json:"secret_id,omitempty"`
	// NoWorker keeps later calls from starting a worker for the job.
	NoWorker bool `json:"no_worker,omitempty"`
	// Replaces is set by --replace. FirstCallAt is then, under --max-delay, the time of the earliest call that the job stands for.
	Replaces    bool      `json:"replaces,omitempty"`
	FirstCallAt time.Time `json:"first_call_at,omitzero"`

	// AskedAt is the store's time at the Submit or Reschedule that returned the job.
	AskedAt time.Time `json:"-"`
	// indexedAt and listedOn are what EntryTime and lists gave when the record was read, and hasRunner is whether Run was alive then.
	indexedAt time.Time
	listedOn  []string
	hasRunner bool
	// isEndUnsaved is set if the reader has found an end that the record does not have.
	isEndUnsaved bool
	// endedBy is the prerequisite whose result has just ended the job.
	endedBy string
}

// State sums up the mark of the start and the result.
func (j *Job) State() State {
	if !j.Ended() && j.Run.ID == "" {
		return Pending
	}
	return StateOf(j.Result)
}

// StateOf is the state of a job that has started or has ended.
func StateOf(result rules.Result) State {
	switch {
	case result.Outcome == "":
		return Running
	case result.Outcome == rules.Succeeded:
		return Succeeded
	case result.Outcome == rules.Skipped:
		return Skipped
	case result.WasStopped() || result.Reason == rules.ReasonPrerequisite:
		return Cancelled
	case result.Outcome == rules.Expired:
		return Expired
	case result.Reason == rules.ReasonUnseen:
		return Interrupted
	}
	return Failed
}

// Ended reports whether the job has a result.
func (j *Job) Ended() bool { return j.Result.Outcome != "" }

// HasFailed reports whether the job ended badly, and not because someone stopped it.
func (j *Job) HasFailed() bool { return j.Result.Status() != 0 && !j.Result.WasStopped() }

// WasReplaced reports whether a later call took the job's place before it started.
func (j *Job) WasReplaced() bool { return j.Result.Reason == rules.ReasonReplaced }

// NoteOn says why a job ended as it did, where its state and exit code do not.
func NoteOn(result rules.Result) string {
	switch {
	case result.Detail != "":
		return result.Detail
	case result.Outcome == rules.Superseded:
		return "a newer call took its place"
	case result.Outcome == rules.TimedOut:
		return "it timed out"
	case result.Reason == rules.ReasonUnseen:
		return "it died unseen, and is not repeated"
	}
	return ""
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
	return j.State() == Pending && len(j.Awaited) == 0 && !j.Due().After(now)
}

func (j *Job) place() time.Time { return cmp.Or(j.Place, j.Due()) }

// compareJobs orders jobs as they start.
func compareJobs(a, b *Job) int {
	return cmp.Or(a.place().Compare(b.place()), a.Spec.CreatedAt.Compare(b.Spec.CreatedAt))
}

// EntryTime is where the job belongs in the due index, or zero if nowhere. Any other entry for it is stale.
func (j *Job) EntryTime() time.Time {
	switch {
	case j.isSettled(), len(j.Awaited) > 0:
		return time.Time{}
	case j.Ended() && j.Result.FinishedAt.Before(j.place()):
		return j.Result.FinishedAt.Truncate(time.Millisecond)
	}
	return j.place()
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

// Keys are the job's own key, and then its further ones in order.
func (s *JobSpec) Keys() []string {
	names := []string{s.Call.Key}
	for _, claim := range s.Call.AndKeys {
		names = append(names, claim.Key)
	}
	slices.Sort(names[1:])
	return names
}

// KeyQueue names the jobs that start strictly one after another: those with the same keys. A job with other further keys,
// or with --force, must be able to pass one that a timed rule holds back, so only the keys' lines order those two.
func (s *JobSpec) KeyQueue() string { return fmt.Sprintf("%q %t", s.Keys(), s.Call.Force) }

// Log names the job's log.
func (j *Job) Log() state.Output { return LogOf(j.Spec.ID) }

// LogOf is Log for the job with that id.
func LogOf(id string) state.Output { return state.Output{Ref: jobRef(id)} }
