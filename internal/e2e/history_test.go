package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestHistoryShowsARunThatDiedUnseenOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	holder := s.hold("a", "-k", "k")
	holder.signal(syscall.SIGKILL)
	holder.wait()
	s.open("a")
	s.until("the key is free", func() bool { return s.status("k").Allowed })
	s.hasHistory("k", "failed interrupted")
	s.guard("history", "k").showsLines(`.* failed - - \w+ died unseen, noticed .*`)
	s.guard("run", "-k", "k", "true").exits(0)
	s.hasHistory("k", "failed interrupted", "succeeded 0")
}

func TestFloodOfRefusalsIsOneRow(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "-k", "k", "true").exits(0)
	for range 1500 {
		s.ask("--cooldown 1h").exits(75)
	}
	s.hasHistory("k", "succeeded 0", "rejected cooldown x1500")
}

func TestHistoryIsLongAndBounded(t *testing.T) {
	slow(t)
	t.Parallel()
	const total, batch, kept, mostBytes = 12_000, 500, 1000, 1 << 20
	for log, c := range map[string]struct {
		outcome, flags string
		status         int
	}{"runs": {"failed", "", 1}, "refusals": {"rejected", "--cooldown 1h", 75}} {
		t.Run(log, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.ask("").exits(0)
			path := strings.TrimSuffix(s.recordPath("k"), "json") + log
			var written []time.Time
			var history []historyEntry
			for len(written) < total {
				// The test writes all but the last event of a batch. A real call adds that one, and cuts the log back.
				lines, _ := os.ReadFile(path)
				first := time.Now().UTC().Truncate(time.Microsecond)
				for i := range time.Duration(batch - 1) {
					written = append(written, first.Add(i*time.Microsecond))
					lines = fmt.Appendf(lines, `1 %[1]s  {"at":%[1]q,"outcome":%q,"host":%q}`+"\n",
						first.Add(i*time.Microsecond).Format("2006-01-02T15:04:05.000000000Z"), c.outcome, strings.Repeat("h", 60))
				}
				must(t, os.WriteFile(path, lines, 0o600))
				s.guard(onKey(c.flags, "false")...).exits(c.status)
				history = s.history("k")
				written = append(written, history[len(history)-1].At)
				info, err := os.Stat(path)
				must(t, err)
				if info.Size() > mostBytes || len(history) < min(len(written), kept) {
					t.Fatalf("%d of %d events are kept, in %d bytes", len(history), len(written), info.Size())
				}
			}
			for i, entry := range history[len(history)-kept:] {
				if want := written[total-kept+i]; !entry.At.Equal(want) {
					t.Fatalf("entry %d of the last 1,000 is from %v, want %v", i, entry.At, want)
				}
			}
			if log == "refusals" && history[0].Outcome != "succeeded" {
				t.Error("refusals that did not fold pushed out the run")
			}
		})
	}
}

func TestHistorySurvivesATornLine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh("guard run -k k true; guard run -k k false").exits(1)
	log := strings.TrimSuffix(s.recordPath("k"), "json") + "runs"
	info, err := os.Stat(log)
	must(t, err)
	must(t, os.Truncate(log, info.Size()-10))
	// The key's record has the last result too.
	s.hasHistory("k", "succeeded 0", "failed 1")
	s.guard("run", "-k", "k", "-c", "exit 2").exits(2).silently()
	s.hasHistory("k", "succeeded 0", "failed 2")
}
