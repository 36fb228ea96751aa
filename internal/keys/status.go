package keys

import (
	"context"
	"fmt"
	"slices"

	"guard/internal/rules"
	"guard/internal/state"
)

// Status tells whether a key would run now, by the rules of its latest call. It waits for nothing and changes nothing.
func (k Keys) Status(ctx context.Context, key string) (Verdict, error) {
	tx, err := k.read(ctx, key)
	if err != nil {
		return Verdict{}, err
	}
	return tx.status()
}

// Each gives the status of every key, in no order. A record that cannot be read is only a warning.
func (k Keys) Each(ctx context.Context, visit func(Verdict) error) error {
	return k.Store.Each(ctx, state.Keys, func(snapshot state.Snapshot) error {
		var verdict Verdict
		tx, err := begin(snapshot, "")
		if err == nil {
			verdict, err = tx.status()
		}
		if err != nil {
			k.Warn(err)
			return nil
		}
		return visit(verdict)
	})
}

func (tx *transaction) status() (Verdict, error) {
	if tx.damage != nil {
		return Verdict{}, fmt.Errorf("%w; the key's next run sets it aside", tx.damage)
	}
	if !tx.stored() && !tx.Occupied() {
		return Verdict{}, ErrNoKey
	}
	tx.dropDeadWaiters()
	lock := lockFile{path: string(tx.LockFile)}
	return tx.judge(Request{Policy: tx.Policy, LockFile: lock.path}, "", lock.look)
}

// Preview judges a request as Acquire would, and changes nothing. It takes the lock file for an instant.
func (k Keys) Preview(ctx context.Context, request Request) (Verdict, error) {
	if files, isLocal := k.Store.(state.Files); isLocal {
		if err := files.CheckWritable(keyRef(request.Key)); err != nil {
			return Verdict{}, err
		}
	}
	tx, err := k.read(ctx, request.Key)
	if err != nil {
		return Verdict{}, err
	}
	if tx.damage != nil {
		k.Warn(tx.damage)
	}
	lock := lockFile{path: request.LockFile}
	return tx.judge(request, "", lock.probe)
}

// Explain tells what a job that is due waits for. The earlier jobs of its key go first, whether or not they are in line yet.
func (k Keys) Explain(ctx context.Context, request Request, earlier []string) (Verdict, error) {
	tx, err := k.read(ctx, request.Key)
	if err != nil {
		return Verdict{}, err
	}
	tx.dropDeadWaiters()
	ticket, notInLine := "", slices.Clone(earlier)
	for _, other := range tx.Waiters {
		job := tx.waiter(other).Job
		if job == request.Holder.Job {
			ticket = other
		}
		notInLine = slices.DeleteFunc(notInLine, func(id string) bool { return id == job })
	}
	lock := lockFile{path: request.LockFile}
	v, err := tx.judge(request, ticket, lock.look)
	if len(notInLine) > 0 {
		v.Ahead += len(notInLine)
		v.Decision = rules.Judge(request.Policy, &tx.Record, rules.Request{Standing: rules.Behind}, tx.now)
	}
	return v, err
}
