package keys

import (
	"context"

	"guard/internal/rules"
)

// RecordJobs puts the ends of jobs into a key's history, where they held no slot: they were cancelled, or could not start.
func (k Keys) RecordJobs(ctx context.Context, claim Claim, results []rules.Result) error {
	return k.updateOne(ctx, claim.Key, func(tx *transaction) error {
		if !tx.stored() {
			tx.Adopt(claim.Policy)
		}
		for _, result := range results {
			var holder rules.Holder
			holder.Job, holder.Host, holder.StartedAt = result.Job, result.Host, result.StartedAt
			tx.end(holder, result, rules.Kept{})
		}
		return tx.damage
	})
}
