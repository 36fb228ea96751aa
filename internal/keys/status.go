package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/text"
)

// Status is a key as it stands, with the verdict that a call like its latest would get.
type Status struct {
	// Verdict is that of the key alone. Overall is that of the key most in the way, of this one and its further keys.
	Verdict
	Overall Verdict
	// Line is all who wait, first come first.
	Line []Waiter
	// Refusals counts them by reason. It reads the store, so it is for those who need it.
	Refusals func() map[string]int
	// HasStrandedJob is set, by whoever knows the queue, if a job is due and no worker is there to start it.
	HasStrandedJob bool
}

// Health is the status in a word.
func (s Status) Health() rules.Health {
	if s.HasStrandedJob && s.Reason != rules.Paused {
		return rules.HealthOverdue
	}
	return rules.HealthOf(s.Record, s.Decision, s.Now)
}

// IsOverdue reports whether a success or a job's start is late.
func (s Status) IsOverdue() bool { return s.HasStrandedJob || s.Record.IsOverdue(s.Now) }

// RefusedBy is the key that would refuse a call, or empty if none would.
func (s Status) RefusedBy() string {
	if s.Overall.Allowed() {
		return ""
	}
	return s.Overall.Record.Key
}

// NeedsAttention reports whether the key is failing or overdue, even if it is paused too.
func (s Status) NeedsAttention() bool { return s.HasStrandedJob || s.Record.NeedsAttention(s.Now) }

// Trouble is failing or overdue for a key that needs attention, and ok for any other, even if it runs or is paused.
func (s Status) Trouble() rules.Health {
	if !s.NeedsAttention() {
		return rules.HealthOK
	}
	s.Decision = rules.Decision{}
	return s.Health()
}

// Status waits for nothing and changes nothing. For a key with no record it returns ErrNoKey, and the status of a new key.
func (k Keys) Status(ctx context.Context, key string) (Status, error) {
	return k.StatusWith(ctx, key, nil)
}

// StatusWith is Status for a key that the settings may name. See assume for what their claim changes.
func (k Keys) StatusWith(ctx context.Context, key string, configured *Claim) (Status, error) {
	txs, err := k.read(ctx, keyRef(key), allPausedRef())
	if err != nil {
		return Status{}, err
	}
	if txs[0].isAhead {
		k.pullBack(ctx, key)
	}
	return txs[0].status(configured, k.furtherVerdicts(ctx))
}

// pullBack stores a record whose last success lies in the future as having succeeded now. It is the one change that a query
// makes. Without it, a key that nobody calls any more would have succeeded just now until the clock caught up.
func (k Keys) pullBack(ctx context.Context, key string) {
	ctx, cancel := context.WithTimeout(ctx, storeGrace)
	defer cancel()
	_ = k.updateOne(ctx, key, func(tx *transaction) error { return cmp.Or(tx.damage, tx.mustExist()) })
}

// Each gives the status of every key, in no order. A record that cannot be read is only a warning.
func (k Keys) Each(ctx context.Context, visit func(Status) error) error {
	return k.EachWith(ctx, nil, visit)
}

// EachWith is Each, with some keys that exist even if they have no record. Their claims, which may be nil, are as for StatusWith.
func (k Keys) EachWith(ctx context.Context, known map[string]*Claim, visit func(Status) error) error {
	allPaused, err := k.allPaused(ctx)
	if err != nil {
		return err
	}
	unseen, further := maps.Clone(known), k.furtherVerdicts(ctx)
	var ahead []string
	err = k.Store.Each(ctx, state.Keys, func(snapshot state.Snapshot) error {
		var status Status
		tx, err := begin(snapshot, "")
		if err == nil {
			tx.allPaused = allPaused
			delete(unseen, tx.Key)
			if tx.isAhead {
				ahead = append(ahead, tx.Key)
			}
			status, err = tx.status(known[tx.Key], further)
		}
		if err != nil {
			k.Warn(err)
			return nil
		}
		return visit(status)
	})
	if err != nil {
		return err
	}
	for _, key := range ahead {
		k.pullBack(ctx, key)
	}
	for key, claim := range unseen {
		status, err := k.StatusWith(ctx, key, claim)
		if errors.Is(err, state.ErrDamaged) || errors.Is(err, state.ErrNewer) {
			// The scan has warned of it.
			continue
		} else if err != nil && !errors.Is(err, ErrNoKey) {
			return err
		}
		if err := visit(status); err != nil {
			return err
		}
	}
	return nil
}

// assume gives a key with no record its configured rules, and any key its configured expectation. An expectation that no call has
// stored counts from the beginning of time, so a key that has never succeeded is overdue at once.
func (tx *transaction) assume(configured Claim) {
	if !tx.stored() {
		tx.Policy = configured.Policy
	}
	if configured.ExpectEvery != nil {
		tx.Expect(*configured.ExpectEvery, time.Time{})
	}
}

// furtherVerdicts judges further keys for one listing. It remembers its answers, since thousands of keys may share one quota.
func (k Keys) furtherVerdicts(ctx context.Context) func(rules.FurtherKey) (Verdict, error) {
	const mostRemembered = 100
	known := map[string]Verdict{}
	return func(further rules.FurtherKey) (Verdict, error) {
		asked := fmt.Sprint(further)
		if verdict, isKnown := known[asked]; isKnown {
			return verdict, nil
		}
		txs, err := k.read(ctx, keyRef(further.Key), allPausedRef())
		if err != nil {
			return Verdict{}, err
		} else if txs[0].damage != nil {
			return Verdict{}, txs[0].damage
		} else if len(known) == mostRemembered {
			clear(known)
		}
		txs[0].dropDeadWaiters()
		known[asked] = txs[0].judge(Request{}, Claim{Key: further.Key, Policy: further.Policy, Cost: further.Cost, Slots: further.Slots}, "")
		return known[asked], nil
	}
}

func (tx *transaction) status(configured *Claim, judgeFurther func(rules.FurtherKey) (Verdict, error)) (Status, error) {
	if tx.damage != nil {
		return Status{}, fmt.Errorf("%w; guard reset starts the key afresh", tx.damage)
	}
	if configured != nil {
		tx.assume(*configured)
	}
	tx.dropDeadWaiters()
	request := Request{Claim: Claim{Policy: tx.Policy}, LockFiles: text.Convert[string](tx.LockFiles)}
	andKeys := tx.AndKeys
	verdicts, err := judge([]*transaction{tx}, request, "", newLockFiles(request.LockFiles).look)
	if verdicts == nil {
		return Status{}, err
	}
	tx.AndKeys = andKeys
	for _, further := range andKeys {
		// A further key that cannot be read must not hide this one's health. Its own status tells of the fault.
		if verdict, err := judgeFurther(further); err == nil {
			verdicts = append(verdicts, verdict)
		}
	}
	status := Status{Verdict: verdicts[0], Overall: mostInTheWay(verdicts), Refusals: tx.snapshot.Tallies}
	for _, ticket := range tx.Waiters {
		status.Line = append(status.Line, tx.waiter(ticket))
	}
	if !tx.stored() && !tx.Occupied() {
		return status, ErrNoKey
	}
	return status, nil
}

// CheckStore fails if the store could never admit the request, as when a Redis Cluster keeps its keys apart.
func (k Keys) CheckStore(ctx context.Context, request Request) error {
	var asked rules.Record
	for _, claim := range request.claims() {
		asked.Remember(claim.Policy)
	}
	return k.Store.CheckUpdate(ctx, request.refs(), asked.Reach(time.Now()) > syncBeyond)
}

// Preview judges a request as Acquire would, and changes nothing. It takes the lock files for an instant.
func (k Keys) Preview(ctx context.Context, request Request) (Verdict, error) {
	if err := k.CheckStore(ctx, request); err != nil {
		return Verdict{}, err
	}
	txs, err := k.read(ctx, request.refsToJudge()...)
	if err != nil {
		return Verdict{}, err
	}
	for _, tx := range txs {
		if tx.damage != nil {
			k.Warn(tx.damage)
		}
	}
	verdicts, err := judge(txs, request, "", newLockFiles(request.LockFiles).probe)
	if verdicts == nil {
		return Verdict{}, err
	}
	return k.foresee(txs, request, verdicts), err
}

// foresee is the verdict that a call would meet, once it had stopped the runs that it may stop.
func (k Keys) foresee(txs []*transaction, request Request, verdicts []Verdict) Verdict {
	if request.Supersede && mostInTheWay(verdicts).Skipped == "" && len(k.newWaiter(request).supersede(txs, verdicts)) > 0 {
		return Verdict{Record: &txs[0].Record, Now: txs[0].now, Supersedes: true}
	}
	return mostInTheWay(verdicts)
}

// Explain tells what a job that is due waits for. The earlier jobs of its key go first, whether or not they are in line yet.
func (k Keys) Explain(ctx context.Context, request Request, earlier []string) (Verdict, error) {
	txs, err := k.read(ctx, request.refsToJudge()...)
	if err != nil {
		return Verdict{}, err
	}
	tx, ticket, notInLine := txs[0], "", slices.Clone(earlier)
	tx.dropDeadWaiters()
	for _, other := range tx.Waiters {
		job := tx.waiter(other).Job
		if job == request.Holder.Job {
			ticket = other
		}
		notInLine = slices.DeleteFunc(notInLine, func(id string) bool { return id == job })
	}
	verdicts, err := judge(txs, request, ticket, newLockFiles(request.LockFiles).look)
	if verdicts == nil {
		return Verdict{}, err
	}
	if own := &verdicts[0]; len(notInLine) > 0 {
		own.Ahead += len(notInLine)
		own.asked.Standing = rules.Behind
		own.Decision = rules.Judge(request.Policy, own.Record, own.asked, own.Now)
	}
	return k.foresee(txs, request, verdicts), err
}
