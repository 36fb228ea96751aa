package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestStatusSaysWhoHoldsAKey(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	host, err := os.Hostname()
	must(t, err)
	began := time.Now().Truncate(time.Microsecond)
	s.hold("a", "-k", "k")
	s.untilHolds("k", s.processIn("a.in"))
	pid := s.lines("a.in")[0]
	s.guard("run", "-k", "k", "true").exits(75)
	s.guard("run", "-k", "k", "true").exits(75)
	waiter := s.start("run", "-k", "k", "--wait", "forever", "true")
	s.untilWaiting("k", 1)

	holder := regexp.QuoteMeta("sh (pid "+pid+" on "+host+")") + ` for \S+`
	s.guard("status", "k").exits(0).silently().showsLines(
		"k would be refused: busy, held by "+holder+".*", "running "+holder, "waiting 1 caller",
		fmt.Sprintf("pid %d on %s, for as long as it takes", waiter.pid(), regexp.QuoteMeta(host)), `last refusal busy, \S+ ago \(2 times\)`)
	status := s.status("k")
	if run := status.Running[0]; status.Allowed || status.Reason != "busy" || status.RetryAt != nil || status.Last != nil ||
		run.Host != host || run.Program != "sh" || run.StartedAt.Before(began) || run.StartedAt.After(time.Now()) {
		t.Errorf("got %+v", status)
	}

	waiter.signal(syscall.SIGSTOP)
	s.untilStopped(waiter.pid())
	s.guard("status", "k").showsLines(`pid \d+ on \S+, stopped, so others pass it`)
	s.guard("status", "k", "--json").showsLines(`"stopped": true`, `"waiting": 1,`)

	waiter.signal(syscall.SIGKILL)
	waiter.wait()
	if waiting := s.status("k").Waiting; waiting != 0 {
		t.Errorf("%d wait, though the only waiter is dead", waiting)
	}
}

func TestStatusNamesTheRuleAndTheNextTime(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flags, reason, answer, quota string }{
		{"--cooldown 2h", "cooldown", "cooldown of 2h", ""},
		{"--limit 1/2h", "limit", "limit of 1/2h reached", `limit 0 of 1 left \(1/2h\)`},
		{"--rate 1/2h", "rate", "rate of 1/2h reached", `rate 0 of 1 left \(1/2h\)`},
	} {
		t.Run(c.reason, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.sh("guard run -k k " + c.flags + " true").exits(0)
			status := s.status("k")
			if status.Allowed || status.Reason != c.reason || status.RetryAt == nil {
				t.Fatalf("got %+v", status)
			}
			from := status.RetryAt.Add(-2 * time.Hour)
			if from.Before(status.Last.StartedAt) || from.After(status.Last.FinishedAt.Add(time.Millisecond)) {
				t.Errorf("retry_at %v is not 2h after the run %+v", status.RetryAt, status.Last)
			}
			shown := s.with("TZ=Asia/Tokyo").guard("status", "k").exits(0).showsLines(
				"k would be refused: "+c.answer+`; allowed again in (2h|1h5\dm)`,
				"allowed "+status.RetryAt.Add(9*time.Hour).Format(time.DateTime)+" JST",
				`last run succeeded \S+ ago, exit status 0, took \S+`)
			if c.quota != "" {
				shown.showsLines(c.quota)
			}
		})
	}
}

func TestStatusDescribesTheLastRun(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.guard("run", "-k", "k", "true").exits(0)
		s.age("k", 3*oneDay)
		s.guard("run", "-k", "k", "-c", "exit 3").exits(3)
		s.guard("status", "k").showsLines("k would run now", `last run failed \S+ ago, exit status 3, took \S+, on \S+`, "last success 3d ago")
		s.guard("run", "-k", "k", "no-such-program").exits(127)
		s.guard("status", "k").showsLines(`last run could not be started \S+ ago, exit status 127, on \S+: .*no-such-program.*; 2 failures in a row`)

		lastRunIs := func(fields string) {
			s.editRecord("k", func(record string) string {
				return regexp.MustCompile(`"last":\{[^}]*\}`).ReplaceAllLiteralString(record, `"last":{`+fields+`}`)
			})
		}
		lastRunIs(`"outcome":"failed","finished_at":"2020-01-01T00:01:00Z"`)
		s.guard("status", "k").showsLines("last run died unseen, .*")
		s.ask("").exits(0)
		lastRunIs(`"outcome":"succeeded","exit_code":0,"at":"2020-01-01T00:00:00Z","finished_at":"2020-01-01T00:01:00.002Z"`)
		s.guard("status", "k").showsLines(`last run succeeded .* took 1m`)
	})
}

func TestStatusJSONHasThePromisedFields(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		flags := []string{"-k", "k", "--limit", "3/1h"}
		s.guard(slices.Concat([]string{"run"}, flags, []string{"-c", "exit 4"})...).exits(4)
		s.hold("a", flags...)

		type object = map[string]json.RawMessage
		has := func(o object, names string) {
			t.Helper()
			for name := range strings.FieldsSeq(names) {
				if _, ok := o[name]; !ok {
					t.Errorf("%q is missing from %s", name, o)
				}
				if strings.HasSuffix(name, "ed_at") && !regexp.MustCompile(`^"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+Z"$`).Match(o[name]) {
					t.Errorf("%s is %s, not RFC 3339 with a fraction", name, o[name])
				}
			}
		}
		one, all := s.guard("status", "k", "--json"), s.guard("status", "--json")
		has(decoded[object](one), "key allowed reason retry_at waiting running limits last")
		has(decoded[[]object](all)[0], "key allowed reason retry_at waiting running limits last")
		nested := decoded[struct {
			Running, Limits []object
			Last            object
		}](one)
		has(nested.Running[0], "host pid program started_at")
		has(nested.Limits[0], "limit window_seconds remaining reset_at")
		has(nested.Last, "outcome exit_code started_at finished_at")

		status := decoded[keyStatus](one)
		limit, last := status.Limits[0], status.Last
		if limit.Limit != 3 || limit.WindowSeconds != 3600 || limit.Remaining != 1 || limit.ResetAt.Sub(last.StartedAt).Round(time.Second) != time.Hour {
			t.Errorf("got the limit %+v after %+v", limit, last)
		}
		if last.Outcome != "failed" || *last.ExitCode != 4 {
			t.Errorf("got the last run %+v", last)
		}

		s.guard("run", "-k", "idle", "true").exits(0)
		s.guard("status", "idle", "--json").showsLines(`"allowed": true,`, `"reason": null,`, `"running": \[\],`, `"limits": \[\],`)
	})
}

func TestQueriesChangeNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// Each of these is something that a run would put right.
	s.guard("run", "-k", "damaged", "true").exits(0)
	s.guard("run", "-k", "died", "true").exits(0)
	s.guard("run", "-k", "expired", "--forget-after", "1h", "true").exits(0)
	s.age("expired", oneDay)
	s.editRecord("died", func(record string) string {
		return strings.Replace(record, `"totals":`, `"holders":[{"id":"gone","program":"sh","started_at":"`+time.Now().Format(time.RFC3339Nano)+`"}],"totals":`, 1)
	})
	must(t, os.WriteFile(s.recordPath("damaged"), []byte("{"), 0o600))

	s.changesNothing(func() {
		s.sh(`guard status; guard status --json; guard metrics; guard check; guard history; guard prune --dry-run
		for key in damaged expired died; do guard status $key; guard history $key; guard check $key --success-within 1h; done`).
			showsLines("died would run now", "last run died unseen.*")
	})
}

func TestDamagedRecordDoesNotSpoilAListing(t *testing.T) {
	t.Parallel()
	for name, content := range map[string]string{"empty": "", "cut": `{"version":1,"key":"b`, "newer": `{"version":999,"key":"bad"}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.sh("for key in a bad z; do guard run -k $key true; done").exits(0)
			file := s.recordPath("bad")
			must(t, os.WriteFile(file, []byte(content), 0o600))
			s.guard("status").exits(0, "warning", file).showsLines("ok a .* now", "ok z .* now")
			s.guard("check").exits(125, file, "cannot tell").prints("")
			if keys := s.keys(); strings.Join(keys, " ") != "a z" {
				t.Errorf("the keys are %q", keys)
			}
			s.guard("metrics").exits(0, "warning", file).showsLines(`guard_allowed{key="a"} 1`, `guard_allowed{key="z"} 1`)
			s.guard("status", "bad").exits(125, file).prints("")
		})
	}
}

func TestLongListingHasEachKeyOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	// More than one batch of the listing.
	const count = 5_100
	s.guard("pause", "key-0").exits(0)
	paused, err := os.ReadFile(s.recordPath("key-0"))
	must(t, err)
	for i := range count {
		key := fmt.Sprint("key-", i)
		must(t, os.MkdirAll(filepath.Dir(s.recordPath(key)), 0o700))
		must(t, os.WriteFile(s.recordPath(key), bytes.Replace(paused, []byte("key-0"), []byte(key), 1), 0o600))
	}
	var fromTable []string
	for line := range strings.Lines(s.guard("status").exits(0).silently().stdout) {
		fromTable = append(fromTable, strings.Fields(line)[1])
	}
	for form, keys := range map[string][]string{"table": fromTable[1:], "JSON": s.keys()} {
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(keys)))); len(keys) != count || distinct != count {
			t.Errorf("the %s has %d rows and %d keys, want %d", form, len(keys), distinct, count)
		}
	}
}
