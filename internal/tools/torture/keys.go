//go:build linux

package main

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"guard/internal/tools/torture/checker"
)

// parkedKey has only jobs that are not due until long after the round.
const parkedKey = "parked"

// key is the rules that the checker holds a key to, and further flags that must not loosen them.
type key struct {
	checker.Key
	extra []string
	// lengthy keys get some commands that outlast a lease, or their timeout by far if their guard is killed.
	lengthy bool
	// onlyRuns is set if acquire does not take the extra flags.
	onlyRuns bool
	// joined keys keep the output of every run, so that any can be joined.
	joined bool
	// mixed keys leave the concurrency to each call, as readers and writers do.
	mixed bool
}

// keysFor has quotas well below the demand, so that they always bind.
func keysFor(store, lockFile string) []key {
	type rules = checker.Key
	per := func(count int, span time.Duration) checker.Quota { return checker.Quota{Count: count, Per: span} }
	kinds := []key{
		{Key: rules{Name: "mutex", Slots: 1}},
		{Key: rules{Name: "forgotten", Slots: 1, Forgets: true}},
		{Key: rules{Name: "lock-file", Slots: 1}, extra: []string{"--lock-file", lockFile}},
		{Key: rules{Name: "pair", Slots: 2, Forgets: true}},
		{Key: rules{Name: "lengthy", Slots: 3}, lengthy: true},
		{Key: rules{Name: "timeout", Slots: 1}, extra: []string{"--timeout", "30ms", "--kill-after", "20ms"}, lengthy: true, onlyRuns: true},
		{Key: rules{Name: "retry", Slots: 1, Limits: []checker.Quota{per(4, 500*ms)}}, extra: []string{"--retry", "2", "--retry-delay", "5ms"}, onlyRuns: true},
		{Key: rules{Name: "cooldown", Slots: 1, Cooldown: 100 * ms, Forgets: true}},
		{Key: rules{Name: "limit", Limits: []checker.Quota{per(2, 300*ms), per(5, time.Second)}, Forgets: true}},
		{Key: rules{Name: "rate", Slots: 2, Rate: per(5, time.Second), Burst: 3, Forgets: true}},
		{Key: rules{Name: "token", Slots: 1, Cooldown: 200 * ms}, joined: true},
		{Key: rules{Name: "cards", Slots: 4}},
		{Key: rules{Name: "shared"}, mixed: true},
		{Key: rules{Name: "budget", Limits: []checker.Quota{per(1000, 400*ms)}, Rate: per(2000, time.Second), Burst: 1500}},
		{Key: rules{Name: "paced", Slots: 1, Rate: per(6, time.Second), Burst: 1}},
	}
	if failsOver(store) {
		// No key forgets, so each job must leave its row. A ledger shows a single start that was lost.
		ledger := []checker.Quota{per(100_000, 24*time.Hour)}
		kinds = []key{
			{Key: rules{Name: "ledger-a", Slots: 1, Limits: ledger, Ledger: true}},
			{Key: rules{Name: "ledger-b", Slots: 1, Limits: ledger, Ledger: true}},
			{Key: rules{Name: "ledger-c", Slots: 1, Limits: ledger, Ledger: true}},
			{Key: rules{Name: "cards", Slots: 4}},
			{Key: rules{Name: "limit", Limits: []checker.Quota{per(2, 500*ms), per(6, 4*time.Second)}}},
			{Key: rules{Name: "cooldown", Slots: 1, Cooldown: 100 * ms}},
		}
	}
	// On Redis each killed guard blocks its key for a lease, so more keys are needed to keep commands running.
	copies := 1
	if store != onFiles {
		copies = 3
	}
	var keys []key
	for i := range copies {
		for _, k := range kinds {
			k.Name += "-" + strconv.Itoa(i)
			keys = append(keys, k)
		}
	}
	return keys
}

// drawShare asks for no more than could ever fit.
func (k key) drawShare(d dice) (share checker.Share) {
	if k.mixed {
		share.Bound = oneOf(d, 0, 0, 0, 1, 3)
	}
	if k.Slots > 1 && d.percent(30) {
		share.Slots = 1 + d.IntN(k.Slots)
	}
	if k.Ledger {
		return share
	}
	mostCost := k.Burst
	for _, limit := range k.Limits {
		mostCost = min(cmp.Or(mostCost, limit.Count), limit.Count)
	}
	if mostCost > 1 && d.percent(70) {
		share.Cost = 1 + d.IntN(1+mostCost/2)
	}
	return share
}

// flags are the rules, which follow --key or --and-key.
func (k key) flags(share checker.Share) []string {
	flags := []string{"--concurrency", "unlimited"}
	if bound := cmp.Or(k.Slots, share.Bound); bound > 0 {
		flags[1] = strconv.Itoa(bound)
	}
	if share.Slots > 0 {
		flags = append(flags, "--slots", strconv.Itoa(share.Slots))
	}
	if share.Cost > 0 {
		flags = append(flags, "--cost", strconv.Itoa(share.Cost))
	}
	quota := func(q checker.Quota) string { return fmt.Sprintf("%d/%s", q.Count, spell(q.Per)) }
	for _, limit := range k.Limits {
		flags = append(flags, "--limit", quota(limit))
	}
	if k.Burst > 0 {
		flags = append(flags, "--rate", quota(k.Rate), "--burst", strconv.Itoa(k.Burst))
	}
	if k.Cooldown > 0 {
		flags = append(flags, "--cooldown", spell(k.Cooldown))
	}
	if k.Forgets {
		flags = append(flags, "--forget-after", "0")
	}
	return flags
}

func spell(span time.Duration) string { return fmt.Sprintf("%dms", span.Milliseconds()) }
