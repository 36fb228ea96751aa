// Package rules decides whether a key may run. It is pure: the time is an argument,
// and it neither reads nor writes anything.
package rules

import (
	"errors"
	"time"

	"guard/internal/timespec"
	"guard/internal/window"
)

// Unlimited is the Concurrency that admits any number of runs.
const Unlimited = -1

// DefaultForgetAfter is how long an idle key is kept.
const DefaultForgetAfter = 90 * 24 * time.Hour

// Policy is the rules that one call asks for.
type Policy struct {
	Concurrency     int              `json:"concurrency"`
	Cooldown        time.Duration    `json:"cooldown_ns,omitempty"`
	FailureCooldown time.Duration    `json:"failure_cooldown_ns,omitempty"`
	OncePer         timespec.Period  `json:"once_per,omitzero"`
	Limits          []timespec.Quota `json:"limits,omitempty"`
	Rate            timespec.Quota   `json:"rate,omitzero"`
	Burst           int              `json:"burst,omitempty"`
	ForgetAfter     time.Duration    `json:"forget_after_ns"`
	// FailureCooldownMax, unless zero, makes FailureCooldown double with each failure in a row, up to this.
	FailureCooldownMax time.Duration `json:"failure_cooldown_max_ns,omitempty"`
}

// DefaultPolicy is that of a call with no flags.
func DefaultPolicy() Policy { return Policy{Concurrency: 1, ForgetAfter: DefaultForgetAfter} }

// Validate rejects a policy that could not be judged.
func (p Policy) Validate() error {
	if p.Concurrency < 1 && p.Concurrency != Unlimited {
		return errors.New("the concurrency is out of range")
	}
	if !spansValid(p.Cooldown, p.FailureCooldown, p.FailureCooldownMax, p.ForgetAfter) {
		return errors.New("a duration is out of range")
	}
	for _, limit := range p.Limits {
		if !quotaValid(limit) || limit.Count > timespec.MaxCount {
			return errors.New("a limit is out of range")
		}
	}
	if p.HasRate() && (!quotaValid(p.Rate) || !bucketValid(p.fullBucket())) {
		return errors.New("the bucket would take over 10 years to fill")
	}
	if p.hasPeriod() {
		return p.OncePer.Validate()
	}
	return nil
}

// cooldownAfter is the cooldown after that many failures in a row.
func (p Policy) cooldownAfter(failures int) time.Duration {
	cooldown := p.FailureCooldown
	for ; failures > 1 && cooldown > 0 && cooldown < p.FailureCooldownMax; failures-- {
		cooldown = min(2*cooldown, p.FailureCooldownMax)
	}
	return cooldown
}

// TellsOutcomesApart reports whether a success and a failure have different effects on later calls.
func (p Policy) TellsOutcomesApart() bool {
	return p.hasPeriod() || p.FailureCooldown != p.Cooldown || p.FailureCooldownMax > 0
}

// HasRate reports whether the policy has a token bucket.
func (p Policy) HasRate() bool { return p.Rate != timespec.Quota{} }

func (p Policy) hasPeriod() bool { return p.OncePer != timespec.Period{} }

func (p Policy) fullBucket() window.Bucket {
	return window.NewBucket(p.Rate.Count, p.Rate.Per, p.Burst)
}

func quotaValid(q timespec.Quota) bool { return q.Count > 0 && q.Per > 0 && spansValid(q.Per) }

func bucketValid(b window.Bucket) bool {
	return b.Interval > 0 && b.Burst > 0 && time.Duration(b.Burst) <= timespec.MaxDuration/b.Interval
}

func spansValid(spans ...time.Duration) bool {
	for _, span := range spans {
		if span < 0 || span > timespec.MaxDuration {
			return false
		}
	}
	return true
}
