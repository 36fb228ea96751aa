package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestQueriesPassOverAnotherUsersLog(t *testing.T) {
	t.Parallel()
	s := newSandboxOfAlice(t)
	must(t, os.Mkdir(s.stateDir, 0o700))
	must(t, os.Chown(s.stateDir, 0, teamGID))
	must(t, os.Chmod(s.stateDir, 0o770))
	alice, bob := s.asUser(aliceUID, teamGID), s.asUser(bobUID, teamGID)
	alice.sh("guard run -k k --log -c 'echo private; exit 3'").exits(3)
	alice.sh("guard status k; guard history").showsLines("private", ".* failed 3 .*echo private.*")
	if r := bob.sh("guard status k && guard history").exits(0).silently().showsLines("failing: .*"); strings.Contains(r.stdout, "private") {
		t.Errorf("want neither the log nor the command from %s", r)
	}
}

func TestStatusOfAKeyWithNoJobsReadsNone(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "-k", "plain", "false").exits(1)
	// Whoever reads this job warns of it.
	damaged := s.jobRecordPath(s.schedule("--no-worker", "--in", "1h", "-k", "other", "true"))
	must(t, os.WriteFile(damaged, []byte("{"), 0o600))
	s.guard("status").exits(0, "warning", damaged).showsLines("failing plain .*")
	s.guard("status", "plain").exits(0).silently()
}

func TestHistoryShowsHostsWhereTheyDiffer(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh("guard run -k near true; guard run -k far true").exits(0)
	s.guard("history").showsLines("WHEN KEY OUTCOME EXIT TOOK ID DETAIL")
	host, err := os.Hostname()
	must(t, err)
	for _, path := range s.stateFiles(strings.TrimSuffix(s.recordPath("far"), ".json"), `"host":"`) {
		data, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(data), `"host":"`+host, `"host":"elsewhere`)), 0o600))
	}
	s.guard("history").showsLines("WHEN KEY OUTCOME EXIT TOOK ID HOST DETAIL", ".* far succeeded .* elsewhere")
	s.guard("history", "far").showsLines("WHEN OUTCOME EXIT TOOK ID DETAIL")
}
