package inspect

import (
	"context"
	"errors"
	"slices"
	"time"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state"
)

// logEndSize is how much of a failed run's log a KeyDetail holds.
const logEndSize = 4096

// Overview answers questions about keys, and changes nothing. Besides the keys that have a record,
// it knows those that have only pending jobs, and those that the settings name.
type Overview struct {
	Queue      queue.Queue
	Configured []keys.Claim
	// Expectation is the expect-every that the settings give a key, also by a pattern or a default, or nil.
	Expectation func(key string) *time.Duration
}

// KeyStatus is a key's status, with the number of its pending jobs.
type KeyStatus struct {
	keys.Status
	PendingJobs int
}

// KeyDetail is all that is worth telling about one key.
type KeyDetail struct {
	KeyStatus
	// Jobs are the pending ones, soonest first.
	Jobs    []*queue.Job
	History []keys.Row
	// Failure is the last failed run that has a log, and LogEnd the end of that log. Both are zero if this user can read none.
	Failure keys.Row
	LogEnd  []byte
}

// Each gives the status of every key, in no order.
func (o Overview) Each(ctx context.Context, visit func(KeyStatus) error) error {
	pending, known := map[string]int{}, map[string]*keys.Claim{}
	stranded, isStranded := map[string]bool{}, o.Queue.StrandedTest(ctx)
	err := o.Queue.Scan(ctx, func(job *queue.Job, now time.Time) error {
		key := job.Spec.Call.Key
		if job.State() == queue.Pending {
			pending[key]++
			known[key] = nil
		}
		if isStranded(job, now) {
			stranded[key], known[key] = true, nil
		}
		return nil
	})
	if err := o.warnUnlessOutage(err); err != nil {
		return err
	}
	for i, claim := range o.Configured {
		known[claim.Key] = &o.Configured[i]
	}
	return o.Queue.Keys().EachWith(ctx, known, func(status keys.Status) error {
		status.HasStrandedJob = stranded[status.Record.Key]
		o.expect(status.Record)
		return visit(KeyStatus{status, pending[status.Record.Key]})
	})
}

// Key gives a key's status and pending jobs. Its error is keys.ErrNoKey for a key that nothing names.
func (o Overview) Key(ctx context.Context, key string) (detail KeyDetail, err error) {
	// Jobs are read first: one that starts meanwhile has then made the key's record.
	var stranded bool
	if detail.Jobs, stranded, err = o.pendingOf(ctx, key); err != nil {
		return detail, err
	}
	detail.PendingJobs = len(detail.Jobs)
	claim := o.claim(key)
	detail.Status, err = o.Queue.Keys().StatusWith(ctx, key, claim)
	if detail.HasStrandedJob = stranded; claim != nil || detail.PendingJobs > 0 || stranded {
		err = ignoreNoKey(err)
	}
	if err == nil {
		o.expect(detail.Record)
	}
	return detail, err
}

// expect lets the settings outrank what a call has stored, so that an edit counts before the key's next call.
func (o Overview) expect(record *rules.Record) {
	// A pattern does not make a key overdue that only waits for its first job.
	if every := o.Expectation(record.Key); every != nil && (record.Last != nil || record.Expected != nil) {
		record.Expect(*every, record.UsedAt)
	}
}

// KeyInFull is Key, with the history and the end of the last failed log.
func (o Overview) KeyInFull(ctx context.Context, key string) (KeyDetail, error) {
	detail, err := o.Key(ctx, key)
	if err != nil {
		return detail, err
	}
	detail.History, err = o.Queue.Keys().History(ctx, key)
	if ignoreNoKey(err) != nil {
		o.Queue.Warn(err)
	}
	for _, entry := range slices.Backward(detail.History) {
		if entry.Outcome.IsFailure() && (entry.Logged || entry.Job != "") {
			if end := o.logEnd(ctx, entry); len(end) > 0 {
				detail.Failure, detail.LogEnd = entry, end
			}
			break
		}
	}
	return detail, nil
}

// logEnd is empty for a log that is gone, or is another user's.
func (o Overview) logEnd(ctx context.Context, entry keys.Row) []byte {
	log := keys.OutputsOf(entry.Key, entry.ID).Log
	if !entry.Logged {
		log = queue.LogOf(entry.Job)
	}
	end, _ := output.ReadEnd(ctx, o.Queue.Store, log, logEndSize)
	return end
}

// CommandOf is the command line of a logged run. It is empty if none was kept, or it is another user's.
func (o Overview) CommandOf(ctx context.Context, entry keys.Row) string {
	if !entry.Logged {
		return ""
	}
	about, _ := output.ReadAbout(ctx, o.Queue.Store, keys.OutputsOf(entry.Key, entry.ID).About)
	return string(about.Command)
}

// Knows reports whether the settings or a pending job name a key.
func (o Overview) Knows(ctx context.Context, key string) bool {
	if o.claim(key) != nil {
		return true
	}
	jobs, _ := o.Queue.OfKey(ctx, key)
	return len(jobs) > 0
}

func (o Overview) claim(key string) *keys.Claim {
	if i := slices.IndexFunc(o.Configured, func(claim keys.Claim) bool { return claim.Key == key }); i >= 0 {
		return &o.Configured[i]
	}
	return nil
}

// pendingOf finds the jobs that wait for a key. The second result says whether one of them is stranded.
func (o Overview) pendingOf(ctx context.Context, key string) (pending []*queue.Job, stranded bool, err error) {
	jobs, err := o.Queue.OfKey(ctx, key)
	if len(jobs) == 0 {
		return nil, false, o.warnUnlessOutage(err)
	}
	now, err := o.Queue.Store.Now(ctx)
	isStranded := o.Queue.StrandedTest(ctx)
	stranded = slices.ContainsFunc(jobs, func(job *queue.Job) bool { return job.Spec.Call.Key == key && isStranded(job, now) })
	return slices.DeleteFunc(jobs, func(job *queue.Job) bool { return job.State() != queue.Pending || job.Spec.Call.Key != key }), stranded, err
}

// warnUnlessOutage keeps a fault in the queue from hiding the keys. A server that is down is not waited for twice.
func (o Overview) warnUnlessOutage(err error) error {
	if err == nil || o.Queue.Store.Traits().Remote && errors.Is(err, state.ErrUnavailable) {
		return err
	}
	o.Queue.Warn(err)
	return nil
}

func ignoreNoKey(err error) error {
	if errors.Is(err, keys.ErrNoKey) {
		return nil
	}
	return err
}
