package keys

import (
	"context"
	"slices"

	"guard/internal/rules"
	"guard/internal/state"
)

// RecordJobs puts into a key's history the ends of jobs that it has not seen: they were cancelled, could not start, or ended in an outage.
func (k Keys) RecordJobs(ctx context.Context, claim Claim, results []rules.Result) error {
	return k.updateOne(ctx, claim.Key, func(tx *transaction) error {
		if !tx.stored() {
			tx.Adopt(claim.Policy)
		}
		for _, result := range results {
			tx.endJob(result)
		}
		return tx.damage
	})
}

func (tx *transaction) endJob(result rules.Result) {
	var holder rules.Holder
	holder.Job, holder.Host, holder.StartedAt = result.Job, result.Host, result.StartedAt
	held := slices.IndexFunc(tx.Holders, func(h rules.Holder) bool { return h.Job == result.Job })
	switch {
	case !result.Outcome.HasRun() || result.Reason == rules.ReasonUnseen:
	case held >= 0:
		holder = tx.Holders[held]
		if tx.release(holder.ID); holder.Ended {
			return
		}
	case tx.Last != nil && (tx.Last.ID != result.ID || tx.Last.Reason != rules.ReasonUnseen):
		// The key has counted this run, or later ones, so only the row is put right.
		tx.log(state.Event{Log: state.RunLog}, Row{Result: tx.complete(holder, result)})
		return
	}
	tx.end(holder, result, rules.Kept{})
}
