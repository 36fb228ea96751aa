package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/guard"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/text"
)

// hasHistory compares a key's entries, each as its outcome and then any exit code, reason and count.
func (s *sandbox) hasHistory(key string, want ...string) {
	s.t.Helper()
	var got []string
	for _, entry := range s.history(key) {
		line := entry.Outcome
		if entry.ExitCode != nil {
			line += fmt.Sprint(" ", *entry.ExitCode)
		}
		if entry.Reason != "" {
			line += " " + entry.Reason
		}
		if entry.Count != 1 {
			line += fmt.Sprint(" x", entry.Count)
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("the history of %q is %q, want %q", key, got, want)
	}
}

func TestHistoryListsRunsAndFoldsRefusals(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh(`G="guard run -k k"
		$G true; $G -c 'exit 3'
		for i in 1 2 3; do $G --cooldown 1h true; done
		$G --limit 1/1h true; $G --limit 1/1h true
		$G --timeout 10ms sleep 600
		$G --limit 1/1h true
		$G --dry-run --limit 1/1h true
		$G no-such-program`).exits(127)
	s.hasHistory("k", "succeeded 0", "failed 3", "rejected cooldown x3", "rejected limit x2", "timeout 124", "rejected limit", "error 127 start")
	const when = `\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC`
	s.guard("history", "k").exits(0).silently().showsLines(
		"WHEN OUTCOME EXIT TOOK DETAIL",
		when+` failed 3 \S+`,
		when+" rejected - - cooldown, 3 times until "+when,
		when+" error 127 - could not be started")
	for _, entry := range decoded[[]map[string]json.RawMessage](s.guard("history", "k", "--json")) {
		for _, field := range []string{"at", "outcome", "reason", "exit_code", "count"} {
			if entry[field] == nil {
				t.Errorf("%q is missing from %s", field, entry)
			}
		}
	}
}

func TestHistorySaysWhoHeldTheKey(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	holder := s.hold("a", "-k", "k", "--lock-file", "lock")
	pid := s.untilShownAsHolder("k", "a")
	s.guard("run", "-k", "k", "true").exits(75)
	s.guard("run", "-k", "other", "--lock-file", "lock", "true").exits(75)
	s.open("a")
	holder.wait().exits(0)
	s.hasHistory("k", "succeeded 0", "rejected busy")
	s.guard("history", "k").showsLines(".* rejected - - busy, held by pid " + pid + ` on \S+`)
	s.guard("history", "other").showsLines(".* rejected - - busy, the lock file was held")
	s.guard("status", "other").showsLines("last refusal busy, .*; the lock file was held")
}

func TestHistoryShowsARunThatDiedUnseenOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	holder := s.hold("a", "-k", "k")
	holder.signal(syscall.SIGKILL)
	holder.wait()
	s.open("a")
	s.until("the key is free", func() bool { return s.status("k").Allowed })
	s.hasHistory("k", "failed interrupted")
	s.guard("history", "k").showsLines(".* failed - - died unseen, noticed .*")
	s.guard("run", "-k", "k", "true").exits(0)
	s.hasHistory("k", "failed interrupted", "succeeded 0")
}

// failOnWarning is the observer of a call made inside the test's own process.
type failOnWarning struct {
	guard.Observer
	t *testing.T
}

func (o failOnWarning) Warn(err error) { o.t.Error(err) }

// refuseInProcess makes a call that must be refused, without the cost of a process.
func (s *sandbox) refuseInProcess(key string, policy rules.Policy) {
	s.t.Helper()
	outcome, err := guard.Run(
		guard.Spec{Key: key, Args: []text.Raw{"/bin/sh"}, Policy: policy},
		guard.Session{Store: filestore.New(s.stateDir), Observer: failOnWarning{t: s.t}})
	if err != nil || outcome.Kind != rules.Rejected {
		s.t.Fatalf("got %+v, %v", outcome, err)
	}
}

func TestFloodOfRefusalsIsOneRow(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "-k", "k", "true").exits(0)
	policy := rules.DefaultPolicy()
	policy.Cooldown = time.Hour
	for range 1500 {
		s.refuseInProcess("k", policy)
	}
	s.hasHistory("k", "succeeded 0", "rejected cooldown x1500")
}

func TestHistoryIsLongAndBounded(t *testing.T) {
	t.Parallel()
	const total, batch, mostBytes = 12_000, 500, 1 << 20
	for log, outcome := range map[state.Log]rules.Outcome{state.RunLog: rules.Failed, state.RefusalLog: rules.Rejected} {
		t.Run(string(log), func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.guard("run", "-k", "k", "true").exits(0)
			store, first := filestore.New(s.stateDir), time.Now().Add(time.Hour).Truncate(time.Second)
			for written := 0; written < total; {
				var change state.Change
				for range batch {
					data, err := json.Marshal(guard.Entry{At: first.Add(time.Duration(written) * time.Second), Outcome: outcome, Host: strings.Repeat("h", 60)})
					must(t, err)
					change.Events, written = append(change.Events, state.Event{Log: log, Data: data}), written+1
				}
				_, err := store.Update(refOfKey("k"), func(state.Snapshot) (state.Change, error) { return change, nil })
				must(t, err)
				info, err := os.Stat(strings.TrimSuffix(s.fileOfKey("k"), "json") + string(log))
				must(t, err)
				kept, err := store.Events(refOfKey("k"), log)
				must(t, err)
				if info.Size() > mostBytes || len(kept) < min(written, 1000) {
					t.Fatalf("%d of %d events are kept, in %d bytes", len(kept), written, info.Size())
				}
			}
			history := s.history("k")
			for i, entry := range history[len(history)-1000:] {
				if want := first.Add(time.Duration(total-1000+i) * time.Second); !entry.At.Equal(want) {
					t.Fatalf("entry %d of the last 1,000 is from %v, want %v", i, entry.At, want)
				}
			}
			if log == state.RefusalLog && history[0].Outcome != "succeeded" {
				t.Error("refusals that did not fold pushed out the run")
			}
		})
	}
}

func TestHistorySurvivesATornLine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh("guard run -k k true; guard run -k k false").exits(1)
	log := strings.TrimSuffix(s.fileOfKey("k"), "json") + string(state.RunLog)
	info, err := os.Stat(log)
	must(t, err)
	must(t, os.Truncate(log, info.Size()-10))
	s.hasHistory("k", "succeeded 0")
	s.guard("run", "-k", "k", "-c", "exit 2").exits(2).silently()
	s.hasHistory("k", "succeeded 0", "failed 2")
}
