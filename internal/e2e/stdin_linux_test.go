package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestEachShellsLoopKeepsItsInputAndEachPipelineGivesIt(t *testing.T) {
	t.Parallel()
	for _, shell := range []string{"dash", "bash", "zsh"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(err)
			}
			s := newSandbox(t)
			s.write("list", "a\nb\n")
			s.write("script", `job() { guard schedule -q --no-worker --in 0 --key k -c "cat >>got || echo $1 unread >>got"; }
				cat list | while read -r name; do job "piped $name"; done
				while read -r name; do id=$(job "listed $name"); done <list
				echo pipe | guard schedule -q --no-worker --in 0 --key k -c 'cat >>got'
				guard schedule -q --no-worker --in 0 --key k -c 'cat >>got' <list
				:`)
			s.sh(shell + " script").exits(0).silently()
			s.drainQueue()
			s.hasLines("got", "piped a unread", "piped b unread", "listed a unread", "listed b unread", "pipe", "a", "b")
		})
	}
}

func TestAStdinThatTheCallerLeavesOpenIsLeftUnread(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	defer writer.Close()
	_, err = writer.WriteString("for someone else\n")
	must(t, err)
	for _, args := range [][]string{{"schedule", "-q", "--in", "0", "--no-worker", "cat"}, onKey("--join", "true")} {
		cmd := s.command("guard", args...)
		cmd.Stdin = reader
		s.launch(cmd).wait().exits(0).silently()
	}
	s.drainQueue()
	s.hasJobState(s.jobs()[0].ID, "failed")
	must(t, writer.Close())
	cmd := s.command("cat")
	cmd.Stdin = reader
	s.launch(cmd).wait().prints("for someone else\n")
}

func TestAProgramCanGiveAJobMoreInputThanAPipeHolds(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	cmd := s.command("guard", "schedule", "-q", "--in", "0", "--no-worker", "-c", "wc -c >count")
	cmd.Stdin = strings.NewReader(strings.Repeat("x", 500_000))
	s.launch(cmd).wait().exits(0)
	s.drainQueue()
	s.hasLines("count", "500000")
}

func TestAnEndlessPipeIsNotKept(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.sh("yes | guard schedule --in 0 cat").exits(125, "256 MiB", "--keep-stdin").prints("")
	s.sh("yes | guard run --retry 1 head -1").exits(0).prints("y\n")
}

func TestAnotherUsersPipeAllowsARetryOnlyIfItIsKnownToBeUnread(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	must(t, os.Chmod(s.dir, 0o777))
	other := s.asUser(4242)
	retry := func(input string, staysOpen bool, script string) result {
		reader, writer, err := os.Pipe()
		must(t, err)
		defer reader.Close()
		defer writer.Close()
		_, err = writer.WriteString(input)
		must(t, err)
		if !staysOpen {
			must(t, writer.Close())
		}
		cmd := other.command("guard", onKey("--retry 1 --retry-delay 0", "sh", "-c", script+"; [ $GUARD_ATTEMPT = 2 ]")...)
		cmd.Stdin = reader
		return other.launch(cmd).wait()
	}
	retry("", false, "cat").exits(0).silently()
	retry("rows\n", false, "true").exits(0).silently()
	retry("rows\n", false, "cat").exits(1, "has read from the pipe", "--keep-stdin")
	retry("", true, "true").exits(1, "cannot see", "</dev/null")
}
