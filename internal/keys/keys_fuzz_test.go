package keys

import (
	"errors"
	"slices"
	"testing"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/timespec"
)

const fullRecord = `{"version":1,"key":"k",
"policy":{"concurrency":2,"cooldown_ns":60000000000,"once_per":{"unit":"week","zone":"Europe/Berlin"},
 "limits":[{"count":5,"per_ns":60000000000}],"rate":{"count":1,"per_ns":1000000000},"burst":3,"forget_after_ns":0},
"memory":{"starts":5,"window_ns":60000000000,"periods":[{"unit":"month","zone":"America/Santiago"}]},
"holders":[{"id":"a1","program":"job","started_at":"2031-01-02T14:00:00Z","guard":{"pid":7}},{"id":"b2","ended":true}],
"waiters":["a3","b4"],"pause":{"since":"2031-01-02T14:00:00Z","for_ns":1},
"last":{"outcome":"failed","exit_code":1,"started_at":"2031-01-02T13:00:00Z"},"used_at":"2032-01-02T15:00:00Z",
"success_end":"2031-01-02T14:59:59Z","success_start":"2030-01-02T14:59:58+01:00",
"buckets":[{"interval_ns":1000000000,"burst":3,"full_at":"9999-12-31T23:59:59Z"}],"starts":"gKCF7Ik4AQA="}`

// Whatever a record holds, a call must either refuse it as newer or leave one that the next call can read.
func FuzzRecord(f *testing.F) {
	const plain = `{"version":1,"key":"k","policy":{"concurrency":1},`
	for _, seed := range []string{
		"", "null", `{"version":2}`, fullRecord, fullRecord[:200],
		plain + `"waiters":[""]}`,
		plain + `"starts":"////////////AQ=="}`,
		plain + `"buckets":[{"interval_ns":0,"burst":0}]}`,
		plain + `"success_start":"0000-01-01T00:00:00Z","memory":{"starts":-1,"periods":[{"unit":"day"}]}}`,
	} {
		f.Add([]byte(seed))
	}
	everyRule := rules.Policy{
		Concurrency: 3, Cooldown: time.Second, FailureCooldown: time.Hour, Burst: 2,
		OncePer: timespec.Period{Unit: "day", Zone: "America/New_York"},
		Limits:  []timespec.Quota{{Count: 2, Per: time.Minute}}, Rate: timespec.Quota{Count: 1, Per: time.Hour},
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		snapshot := state.Snapshot{
			Data: data, Now: time.Date(2031, 1, 2, 15, 0, 0, 0, time.UTC),
			Present: func(run state.Occupant) bool { return run.ID < "b" },
			Holders: func() []state.Occupant { return nil },
			Note:    func(string) []byte { return nil },
			Tallies: func() map[string]int { return nil },
		}
		tx, err := begin(snapshot, "k")
		if errors.Is(err, state.ErrNewer) {
			return
		}
		must(t, err)
		if slices.Contains(tx.Waiters, "") {
			t.Fatal("a newcomer, who has no ticket, would take itself to be in line")
		}
		for _, policy := range []rules.Policy{tx.Policy, everyRule} {
			v := admitAnyway(tx, policy, "a0")
			if v.NotBefore.Sub(tx.now) > timespec.MaxDuration+time.Second {
				t.Fatalf("blocked until %s", v.NotBefore)
			}
			tx.End(rules.Result{Outcome: rules.Succeeded, StartedAt: tx.now, FinishedAt: tx.now})
		}
		// The record is written once an older guard's runs have ended.
		tx.isHeldByOlderGuard = false
		change, err := tx.commit()
		must(t, err)
		must(t, state.Decode(state.Snapshot{Data: change.Data}, &rules.Record{}))
	})
}

func TestTheRichestSeedIsASoundRecord(t *testing.T) {
	t.Parallel()
	must(t, state.Decode(state.Snapshot{Data: []byte(fullRecord)}, &rules.Record{}))
}
