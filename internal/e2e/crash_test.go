package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

const (
	presenceFiles = "/runs/"
	recordFiles   = ".json"
)

// closingDescriptors starts a command as ssh would treat itself: with nothing open above stderr.
const closingDescriptors = `perl -MPOSIX -e 'POSIX::close($_) for 3..255; exec @ARGV' `

func TestADaemonLeftBehindHoldsNothing(t *testing.T) {
	t.Parallel()
	withAndWithoutTimeout(t, func(s *sandbox, run string) {
		s.write("daemon", gated("daemon"))
		s.sh(run + " --lock-file lock -- sh -c './daemon &'").exits(0)
		daemon := s.processIn("daemon.in")
		s.guard("run", "--key", "k", "--lock-file", "lock", "--", "true").exits(0).silently()
		s.areAlive(daemon)
	})
}

func TestAfterKill9TheKeyIsBusyExactlyAsLongAsTheCommandLives(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ command, deleted string }{
		"plain":                   {command: "./job"},
		"closed descriptors":      {command: closingDescriptors + "./job"},
		"deleted presence":        {command: "./job", deleted: "state/runs/*"},
		"deleted record":          {command: "./job", deleted: "state/keys/*/*.json"},
		"no lock and no variable": {command: "env -i " + closingDescriptors + "./job", deleted: "state/runs/*"},
		"with a daemon":           {command: "sh -c './daemon & exec ./job'"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("job", "#!/bin/sh\n"+gated("job"))
			s.write("daemon", gated("daemon"))
			guard := s.startShell("exec guard run --key k -- " + c.command)
			job := s.processIn("job.in")
			s.untilHolds("k", job)
			if c.deleted != "" {
				s.sh("rm " + c.deleted).exits(0)
			}
			guard.crash()
			s.ask("").exits(75, "busy")
			s.guard("reset", "k").exits(0)
			s.guard("prune", "--idle", "0").exits(0)
			s.ask("").exits(75, "busy")
			s.open("job")
			s.untilDead(job)
			s.ask("").exits(0).silently()
			if left := s.stateFiles(presenceFiles, ""); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestAWaiterOutwaitsTheCommandOfAKilledGuard(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, command := range map[string]string{
		"plain":              "./job",
		"closed descriptors": closingDescriptors + "./job",
		"with a daemon":      "sh -c './daemon & exec ./job'",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("job", "#!/bin/sh\n"+gated("job")+"; echo job >>order")
			s.write("daemon", gated("daemon"))
			guard := s.startShell("exec guard run --key k -- " + command)
			s.untilHolds("k", s.processIn("job.in"))
			waiter := s.start("run", "--key", "k", "--wait", "forever", "-c", "echo waiter >>order")
			s.untilWaiting("k", 1)
			guard.crash()
			s.ask("").exits(75, "busy")
			s.open("job")
			waiter.wait().exits(0).silently()
			if order := s.read("order"); order != "job\nwaiter\n" {
				t.Errorf("the order was %q", order)
			}
		})
	}
}

func TestAKilledWaiterDoesNotHoldUpTheLine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("holder", "--key", "k")
	first := s.start("run", "--key", "k", "--wait", "forever", "--", "true")
	s.untilWaiting("k", 1)
	second := s.start("run", "--key", "k", "--wait", "forever", "--", "echo", "ran")
	s.untilWaiting("k", 2)
	first.crash()
	s.open("holder")
	second.wait().exits(0).prints("ran\n")
}

func TestACommandThatKillsGuardAtOnceKeepsTheKey(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	// The kill races guard's note of the pid, so the rounds see both orders.
	for round := range 10 {
		name := "job" + strconv.Itoa(round)
		s.write(name, "#!/bin/sh\n"+gated(name))
		s.guard("run", "--key", "k", "-c", "kill -9 $PPID; exec "+closingDescriptors+"./"+name).diesOf(syscall.SIGKILL)
		job := s.processIn(name + ".in")
		s.ask("").exits(75, "busy")
		s.open(name)
		s.untilDead(job)
		s.ask("").exits(0).silently()
	}
}

func TestKill9AtAnyInstantNeverOverlapsOrWedges(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	const exclusive = "mkdir inside || echo overlap >>faults; sleep 0.01; rmdir inside"
	run := []string{"run", "--key", "k", "--wait", "forever", "--limit", "1000/1m", "-c", exclusive}
	began := time.Now()
	s.guard(run...).exits(0)
	// The instants are spread over what a whole run takes here. Any instant is a fair one.
	whole := time.Since(began)
	const instants = 60
	for i := range time.Duration(instants) {
		victim := s.start(run...)
		time.Sleep(whole * i * i / (instants * instants))
		_ = victim.cmd.Process.Kill()
		victim.wait().silently()
		s.guard(run...).exits(0).silently()
	}
	if faults := s.read("faults"); faults != "" {
		t.Errorf("two runs were inside at once: %q", faults)
	}
	if status := s.status("k"); !status.Allowed || status.Waiting != 0 || len(status.Running) != 0 {
		t.Errorf("the key is not idle: %+v", status)
	}
}

func TestAnUnseenEndIsAFailureThatStartsTheCooldown(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	guard := s.hold("job", "--key", "k", "--cooldown", "1h")
	job := s.processIn("job.in")
	s.untilHolds("k", job)
	guard.crash()
	s.open("job")
	s.untilDead(job)
	s.guard("run", "--key", "k", "--cooldown", "1h", "--", "true").exits(75, "cool")
	if last := s.status("k").Last; last == nil || last.Outcome != "failed" || last.ExitCode != nil {
		t.Errorf("the last run is %+v, want a failure with no exit code", last)
	}
}

func TestARecycledPidIsNeitherTrustedNorSignalled(t *testing.T) {
	t.Parallel()
	for name, disguise := range map[string]func(*pid.Identity){
		"same boot": func(id *pid.Identity) { id.Start-- },
		"rebooted":  func(id *pid.Identity) { id.Realm = "an earlier boot" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			guard := s.hold("job", "--key", "k")
			job := s.processIn("job.in")
			s.untilHolds("k", job)
			guard.crash()
			s.open("job")
			s.untilDead(job)

			s.write("listen", listenerScript)
			stranger := s.startShell("exec ./listen")
			former := s.processIn("listener.in")
			disguise(&former)
			s.rewriteStateFiles(recordFiles, `\{"pid":[^}]*\}`, fmt.Sprintf(`{"pid":%d,"start":%d,"realm":%q}`, former.PID, former.Start, former.Realm))
			s.rewriteStateFiles(presenceFiles, `.+`, fmt.Sprintf("%d %d %q", former.PID, former.Start, former.Realm))

			s.guard("run", "--key", "k", "--timeout", "1h", "--", "true").exits(0).silently()
			s.open("listener")
			stranger.wait().exits(0)
			if heard := s.read("heard"); heard != "" {
				t.Errorf("the stranger was sent %q", heard)
			}
		})
	}
}

// rewriteStateFiles replaces the two identities, guard's and the command's, in the one file that matches.
func (s *sandbox) rewriteStateFiles(text, pattern, replacement string) {
	s.t.Helper()
	paths := s.stateFiles(text, "")
	if len(paths) != 1 {
		s.t.Fatalf("want one file for %q, got %v", text, paths)
	}
	data, err := os.ReadFile(paths[0])
	must(s.t, err)
	identity := regexp.MustCompile(pattern)
	if found := len(identity.FindAll(data, -1)); found != 2 {
		s.t.Fatalf("want two identities in %s, got %d", data, found)
	}
	must(s.t, os.WriteFile(paths[0], identity.ReplaceAllLiteral(data, []byte(replacement)), 0o600))
}

func TestRacersNeverOverlapWhileStateIsCleared(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, chore := range map[string]string{
		"lock files deleted": "rm -f state/runs/*",
		"records deleted":    "rm -f state/keys/*/*.json",
		"reset and prune":    "guard reset k; guard prune --idle 0",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("job", "#!/bin/sh\nmkdir inside || echo overlap >>faults; sleep 0.01; echo ran >>runs; rmdir inside")
			clearing := s.startShell("while [ -e job ] && [ ! -e done ]; do " + chore + "; done")
			const racers, rounds = 4, 8
			var started []*process
			for range racers {
				started = append(started, s.launch(s.command("/bin/sh", "-c", fmt.Sprintf(
					"for i in $(seq %d); do guard run --key k --wait forever --forget-after 0 ./job || exit; done", rounds))))
			}
			for _, racer := range started {
				racer.wait().exits(0).silently()
			}
			s.write("done", "")
			clearing.wait()
			if runs, faults := len(s.lines("runs")), s.read("faults"); runs != racers*rounds || faults != "" {
				t.Errorf("%d runs with faults %q, want %d and none", runs, faults, racers*rounds)
			}
		})
	}
}
