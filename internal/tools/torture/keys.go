//go:build linux

package main

import (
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
}

// keysFor has quotas well below the demand, so that they always bind.
func keysFor(store, lockFile string) []key {
	type rules = checker.Key
	per := func(count int, span time.Duration) checker.Quota { return checker.Quota{Count: count, Per: span} }
	forget := []string{"--forget-after", "0"}
	kinds := []key{
		{Key: rules{Name: "mutex", Slots: 1}},
		{Key: rules{Name: "forgotten", Slots: 1}, extra: forget},
		{Key: rules{Name: "lock-file", Slots: 1}, extra: []string{"--lock-file", lockFile}},
		{Key: rules{Name: "pair", Slots: 2}, extra: forget},
		{Key: rules{Name: "lengthy", Slots: 3}, lengthy: true},
		{Key: rules{Name: "timeout", Slots: 1}, extra: []string{"--timeout", "30ms", "--kill-after", "20ms"}, lengthy: true},
		{Key: rules{Name: "retry", Slots: 1, Limits: []checker.Quota{per(4, 500*ms)}}, extra: []string{"--retry", "2", "--retry-delay", "5ms"}},
		{Key: rules{Name: "cooldown", Slots: 1, Cooldown: 100 * ms}, extra: forget},
		{Key: rules{Name: "limit", Limits: []checker.Quota{per(2, 300*ms), per(5, time.Second)}}, extra: forget},
		{Key: rules{Name: "rate", Slots: 2, Rate: per(5, time.Second), Burst: 3}, extra: forget},
		{Key: rules{Name: "paced", Slots: 1, Rate: per(6, time.Second), Burst: 1}},
	}
	// On Redis each killed guard blocks its key for a lease, so more keys are needed to keep commands running.
	copies := 1
	if store == "redis" {
		copies = 4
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

func (k key) flags() []string {
	flags := []string{"--key", k.Name, "--concurrency", "unlimited"}
	if k.Slots > 0 {
		flags[len(flags)-1] = strconv.Itoa(k.Slots)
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
	return flags
}

func spell(span time.Duration) string { return fmt.Sprintf("%dms", span.Milliseconds()) }
