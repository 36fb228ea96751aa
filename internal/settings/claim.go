package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/timespec"
)

const maxLimits = 16

// claimDraft is the rules of one key, as they are being read.
type claimDraft struct {
	keys.Claim
	rates           []timespec.Quota
	failureCooldown *growing
	// given names the rules that flags set, and places are the tables that set the others.
	given, places []string
}

func newClaim(key string) *claimDraft {
	return &claimDraft{Claim: keys.Claim{Key: key, Policy: rules.DefaultPolicy()}}
}

func (s *Settings) addClaim(key string) { s.claims = append(s.claims, newClaim(key)) }

// rule declares an option that belongs to the key that was named last.
func rule[T any](s *Settings, name string, kind Kind[T], help string, store func(*claimDraft, T)) Option {
	option := newOption(name, kind, help, func(parsed T) {
		last := s.claims[len(s.claims)-1]
		last.given = append(last.given, name)
		store(last, parsed)
	})
	option.setRule = func(c *claimDraft, text string) error {
		parsed, err := kind.Parse(text)
		if err == nil {
			store(c, parsed)
		}
		return err
	}
	return option
}

// complete fills in what was left out, and checks the rules against one another.
func (c *claimDraft) complete() (keys.Claim, error) {
	claim, err := c.combine()
	if err != nil && len(c.places) > 0 {
		err = fmt.Errorf("%w (with the rules in %s)", err, strings.Join(c.places, " and "))
	}
	return claim, err
}

func (c *claimDraft) combine() (keys.Claim, error) {
	claim := c.Claim
	policy := &claim.Policy
	policy.Rate, policy.FailureCooldown = cmp.Or(c.rates...), policy.Cooldown
	if spans := c.failureCooldown; spans != nil {
		policy.FailureCooldown = spans.first
		if spans.most != nil && *spans.most > spans.first {
			policy.FailureCooldownMax = *spans.most
		}
	}
	switch {
	case len(slices.Compact(c.rates)) > 1:
		return claim, errors.New("--rate may be given once; for a second quota, add --limit")
	case policy.Burst > 0 && !policy.HasRate():
		return claim, fmt.Errorf("--burst %d needs a rate; example: --rate 10/1m --burst %[1]d", policy.Burst)
	case len(policy.Limits) > maxLimits:
		return claim, fmt.Errorf("--limit may be given at most %d times", maxLimits)
	case policy.HasRate():
		policy.Burst = max(policy.Burst, 1)
		if err := policy.Validate(); err != nil {
			return claim, BadValue("--burst", fmt.Sprint(policy.Burst), err, "3")
		}
	}
	// One is the default, and needs no newer format.
	if claim.Cost == 1 {
		claim.Cost = 0
	}
	if claim.Slots == 1 {
		claim.Slots = 0
	}
	return claim, checkFit(claim)
}

// checkFit refuses a claim that no wait could ever satisfy.
func checkFit(claim keys.Claim) error {
	policy := claim.Policy
	for _, limit := range policy.Limits {
		if claim.Cost > limit.Count {
			return fmt.Errorf("--cost %d could never fit in --limit %s", claim.Cost, limit)
		}
	}
	if policy.HasRate() && claim.Cost > policy.Burst {
		return fmt.Errorf("--cost %d could never fit in a --rate whose burst is %d; add --burst %[1]d or more", claim.Cost, policy.Burst)
	}
	if policy.Concurrency != rules.Unlimited && claim.Slots > policy.Concurrency {
		return fmt.Errorf("--slots %d could never fit in a concurrency of %d; add --concurrency %[1]d or more", claim.Slots, policy.Concurrency)
	}
	return nil
}

// checkCosts catches "--cost 60 --and-key tokens --limit 100/1d", which would charge the quota 1.
func (s *Settings) checkCosts() error {
	hasQuota := func(c *claimDraft) bool { return len(c.Policy.Limits)+len(c.rates) > 0 }
	costly := slices.IndexFunc(s.claims, func(c *claimDraft) bool { return slices.Contains(c.given, "cost") && !hasQuota(c) })
	limited := slices.IndexFunc(s.claims, func(c *claimDraft) bool { return c.Cost == 0 && hasQuota(c) })
	if costly < 0 || limited < 0 {
		return nil
	}
	return errors.New("--cost is for the key that is named before it, and that has no --limit or --rate; put it after the key that has")
}
