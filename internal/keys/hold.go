package keys

import (
	"context"
	"fmt"
	"strings"
	"time"

	"guard/internal/rules"
)

// A hold is a section that belongs to an owner, and to no process. It has no presence: the record alone
// says that it lasts until its deadline, and whoever reads the record after that counts it as ended.

// holdPoll is how often those who wait for a hold look at it, since no process ends to tell them.
const holdPoll = 250 * time.Millisecond

// watch blocks until a holder may have left.
func (k Keys) watch(ctx context.Context, key string, holder rules.Holder) {
	if holder.Owner != "" {
		Sleep(ctx, holdPoll)
	} else {
		k.Store.Watch(ctx, keyRef(key), runOf(holder))
	}
}

// renew extends the hold that the caller's owner already has, if any. It spends nothing, and no rule refuses it.
func renew(txs []*transaction, request Request) (holders []rules.Holder, err error) {
	held, found := txs[0].HoldOf(request.Holder.Owner)
	if !found {
		return nil, nil
	}
	for _, tx := range txs {
		holder := tx.Holder(held.ID)
		if holder == nil || len(held.Keys) != len(txs) {
			return nil, fmt.Errorf("owner %q has a hold on %s; renew it with the same keys, or release it first", held.Owner, strings.Join(held.Keys, ", "))
		}
		holder.For, holder.Deadline = request.Holder.For, tx.now.Add(request.Holder.For)
		holders = append(holders, *holder)
	}
	return holders, nil
}

// holdsFor is the time until the last of a record's holds runs out.
func (tx *transaction) holdsFor() (longest time.Duration) {
	for _, holder := range tx.Holders {
		if holder.Owner != "" {
			longest = max(longest, holder.Deadline.Sub(tx.now))
		}
	}
	return longest
}

// Leave ends this process's part in a hold, which goes on without it.
func (s *Slot) Leave(ctx context.Context) { s.close(ctx) }

// ReleaseHold ends a hold on all its keys. It is false if the hold had ended already.
func (k Keys) ReleaseHold(ctx context.Context, hold rules.Holder, status int) (bool, error) {
	return k.endUnkept(ctx, hold, func(holder *rules.Holder, _ time.Time) { holder.Released = &status })
}
