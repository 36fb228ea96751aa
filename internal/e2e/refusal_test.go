package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestARefusalNamesTheKeyTheReasonAndTheWaitAndSpendsNothing(t *testing.T) {
	t.Parallel()
	for reason, flags := range map[string]string{
		"cooldown": "--cooldown 1h", "limit": "--limit 1/1h", "rate": "--rate 1/1h", "period": "--once-per week",
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t).atMidday()
			s.ask(flags).exits(0).prints("").silently()
			before := s.status("k")
			for range 3 {
				s.guard(onKey(flags, "echo", "ran")...).exits(75, `"k"`, "refused: "+reason, "allowed again in ").prints("").inOneLine()
			}
			if after := s.status("k"); !after.RetryAt.Equal(*before.RetryAt) {
				t.Errorf("refusals moved the next run from %s to %s", before.RetryAt, after.RetryAt)
			}
			s.ask("--limit 2/1h").exits(0)
		})
	}
}

func TestABusyRefusalNamesTheHolderButNotItsArguments(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("job.sh", "#!/bin/sh\n"+gated("job")+"\n")
	holder := s.start(onKey("", "./job.sh", "--password=hunter2")...)
	s.untilExists("job.in")
	command := s.lines("job.in")[0]
	s.until("the command's pid is on record", func() bool { return fmt.Sprint(s.status("k").Running[0].PID) == command })
	refusal := s.ask("--limit 2/1h").exits(75, "busy", "job.sh", "pid "+command).inOneLine()
	if strings.Contains(refusal.stderr+s.fingerprint(), "hunter2") {
		t.Error("an argument was shown or stored")
	}
	s.open("job")
	holder.wait().exits(0)
	s.ask("--limit 2/1h").exits(0)
}

func TestTheFormOfARefusalCanBeChosen(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	call := func(flags ...string) result {
		return s.guard(slices.Concat([]string{"run", "-k", "k", "--cooldown", "1h"}, flags, []string{"sh", "-c", "echo ran; exit 3"})...)
	}
	call("-E", "9", "--reject-output", "skipped").exits(3).prints("ran\n").silently()
	call("-E", "0").exits(0, "refused").prints("")
	call("--reject-exit=255").exits(255, "refused")
	call("-q").exits(75).prints("").silently()
	call("-qE0").exits(0).silently()
	call("--reject-output", `{"skipped": "100%s\n"}`).exits(75, "refused").prints(`{"skipped": "100%s\n"}` + "\n")
	call("--quiet", "--reject-output", "a\nb\n").exits(75).prints("a\nb\n").silently()
	call("--reject-output=--quiet").exits(75, "refused").prints("--quiet\n")
}

func TestQuietDoesNotHideGuardsOwnFaults(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard(onKey("-q -E 0", "no-such-program")...).exits(127, "no-such-program")
	s.write("file", "")
	s.ask("-q -E 0 --state-dir file").exits(125, s.path("file"))
}

func TestVerboseExplainsEachStepOnStderr(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("first", "--key", "k")
	waiter := s.start(onKey("-v --wait forever --on-success true", "echo", "ran")...)
	waiter.untilSays("busy")
	s.open("first")
	waiter.wait().exits(0, "waiting", "allowed", "started", "succeeded", "--on-success").prints("ran\n")
}

func TestADryRunCreatesNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.changesNothing(func() {
		s.guard(onKey("--dry-run --cooldown 1h --lock-file lock --output-on-failure --on-success env", "touch", "ran")...).
			exits(0, `"k"`, "allowed").prints("").inOneLine()
		s.ask("--dry-run -q --jitter 1d").exits(0).silently()
		s.guard(onKey("--dry-run", "no-such-program")...).exits(127, "no-such-program")
	})
}

func TestADryRunJudgesLikeARunAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.ask("--limit 2/1h").exits(0)
	s.changesNothing(func() {
		s.ask("--dry-run --limit 2/1h").exits(0, "allowed")
		s.ask("--dry-run --limit 1/1d --on-rejected env").exits(75, "limit of 1/1d").inOneLine()
		s.ask("--dry-run --cooldown 1h --wait forever -E 9").exits(9, "cooldown")
		s.ask("--dry-run --cooldown 1h --defer").exits(75, "cooldown")
	})
	s.hold("first", "--key", "k")
	s.ask("--dry-run").exits(75, "busy")
}
