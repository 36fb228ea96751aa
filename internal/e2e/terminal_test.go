package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"guard/internal/pid"
)

// fromEachCaller types a line at an interactive bash, both as it is and as a script's, with and without a timeout.
// GUARD in the line stands for guard and its flags. The sandbox has the files by then.
func fromEachCaller(t *testing.T, files map[string]string, line string, test func(s *sandbox, tm *terminal)) {
	t.Helper()
	for _, caller := range []string{"prompt", "script"} {
		t.Run(caller, func(t *testing.T) {
			t.Parallel()
			withAndWithoutTimeout(t, func(s *sandbox, run string) {
				for name, content := range files {
					s.write(name, content)
				}
				typed := strings.ReplaceAll(line, "GUARD", run+" --")
				if caller == "script" {
					s.write("script", "#!/bin/bash\n"+typed+"\nexit $?\n")
					typed = "./script"
				}
				tm := s.interactiveBash()
				tm.types(typed + "\n")
				test(s, tm)
			})
		})
	}
}

// jobEndsWith waits for the shell's prompt, and checks the status of the job before it.
func (tm *terminal) jobEndsWith(status string) {
	tm.t.Helper()
	tm.expect(shellPrompt)
	tm.types(`echo "status""=$?."` + "\n")
	tm.expect("status=")
	if got := tm.expect("."); got != status {
		tm.t.Fatalf("the job's status is %s, want %s", got, status)
	}
	tm.expect(shellPrompt)
}

var askingScript = map[string]string{"ask": "#!/bin/sh\necho $$ >ask.in; echo 'name?'; read -r name; echo \"hello $name\"\n"}

func TestTypingReachesTheCommand(t *testing.T) {
	t.Parallel()
	fromEachCaller(t, askingScript, "GUARD ./ask", func(_ *sandbox, tm *terminal) {
		tm.expect("name?")
		tm.types("world\n")
		tm.expect("hello world")
		tm.jobEndsWith("0")
	})
}

func TestAPasswordPromptWorksWithEveryStreamRedirected(t *testing.T) {
	t.Parallel()
	files := map[string]string{"login": `#!/bin/sh
stty -echo </dev/tty; printf 'Password: ' >/dev/tty; read -r secret </dev/tty; stty echo </dev/tty; echo "$secret"`}
	fromEachCaller(t, files, "GUARD ./login </dev/null >got 2>&1", func(s *sandbox, tm *terminal) {
		tm.expect("Password: ")
		tm.types("sesame\n")
		tm.jobEndsWith("0")
		if got := s.read("got"); got != "sesame\n" || strings.Contains(tm.screen(), "sesame") {
			s.t.Errorf("the command read %q, want the password, unseen", got)
		}
	})
}

func TestCtrlCEndsTheCommandAndTheLoopAroundIt(t *testing.T) {
	t.Parallel()
	fromEachCaller(t, askingScript, "for i in 1 2; do GUARD ./ask; done", func(s *sandbox, tm *terminal) {
		tm.expect("name?")
		tm.types(ctrlC)
		tm.jobEndsWith("130")
		s.lastRunWas("failed", 130)
		if runs := len(s.history("k")); runs != 1 {
			s.t.Errorf("the loop made %d runs, want 1", runs)
		}
	})
}

func TestACommandKeepsItsSlotWhileItCleansUpAfterCtrlC(t *testing.T) {
	t.Parallel()
	files := map[string]string{"tidy": "#!/bin/sh\n" + gated("tidy") + "; exit 3",
		"job": "#!/usr/bin/perl\n" + `system "echo $$ >job.in"; $SIG{INT} = sub { $stop = 1 }; $| = 1; print "working\n";
select undef, undef, undef, 0.01 until $stop or not -e 'job'; exec './tidy'`}
	fromEachCaller(t, files, "GUARD ./job", func(s *sandbox, tm *terminal) {
		tm.expect("working")
		// Until guard has come back from the fork, it cannot tell whether the command was there to get a signal.
		s.untilHolds("k", s.processIn("job.in"))
		tm.types(ctrlC)
		s.untilExists("tidy.in")
		s.ask("").exits(75, "busy")
		s.open("tidy")
		tm.jobEndsWith("3")
		s.lastRunWas("failed", 3)
	})
}

func TestCtrlZStopsTheJobAndFgResumesIt(t *testing.T) {
	t.Parallel()
	fromEachCaller(t, askingScript, "GUARD ./ask", func(s *sandbox, tm *terminal) {
		tm.expect("name?")
		// A guard that is stopped in the middle of an update makes other calls wait. This resume waits for the update to end.
		s.untilHolds("k", s.processIn("ask.in"))
		s.guard("resume", "k").exits(0)
		tm.types(ctrlZ)
		tm.expect("Stopped")
		tm.expect(shellPrompt)
		s.untilJobStopped(s.processIn("ask.in").PID)
		s.ask("").exits(75, "busy")
		tm.types("fg\nworld\n")
		tm.expect("hello world")
		tm.jobEndsWith("0")
	})
}

func TestKillEndsAStoppedJob(t *testing.T) {
	t.Parallel()
	fromEachCaller(t, askingScript, "GUARD ./ask", func(s *sandbox, tm *terminal) {
		tm.expect("name?")
		tm.types(ctrlZ)
		tm.expect(shellPrompt)
		s.untilJobStopped(s.processIn("ask.in").PID)
		tm.types("kill %1\n")
		s.until("the run ends", func() bool { return s.status("k").Last != nil })
		s.lastRunWas("failed", 143)
	})
}

func TestABackgroundJobStopsToReadAndGoesOnInTheForeground(t *testing.T) {
	t.Parallel()
	withAndWithoutTimeout(t, func(s *sandbox, run string) {
		s.write("ask", askingScript["ask"])
		tm := s.interactiveBash()
		tm.types("set -b; " + run + " ./ask &\n")
		tm.expect("Stopped")
		s.untilJobStopped(s.processIn("ask.in").PID)
		tm.types("fg\nworld\n")
		tm.expect("hello world")
		tm.jobEndsWith("0")
	})
}

func TestAPagerReadsKeysWhileTheCommandRuns(t *testing.T) {
	t.Parallel()
	fromEachCaller(t, nil, "GUARD yes | more", func(s *sandbox, tm *terminal) {
		tm.expect("--More--")
		s.ask("").exits(75, "busy")
		tm.types(" ")
		tm.expect("--More--")
		tm.types("q")
		tm.jobEndsWith("0")
		s.lastRunWas("failed", 128+int(syscall.SIGPIPE))
	})
}

func TestAnInteractiveShellCanBeGuarded(t *testing.T) {
	t.Parallel()
	fromEachCaller(t, askingScript, "GUARD env PS1='inner''> ' bash --norc --noediting -i", func(_ *sandbox, tm *terminal) {
		tm.expect("inner> ")
		tm.types("./ask\n")
		tm.expect("name?")
		tm.types(ctrlC)
		tm.expect("inner> ")
		tm.types("exit 4\n")
		tm.jobEndsWith("4")
	})
}

func TestWaitingOnATerminalCountsDown(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--key", "k", "--cooldown", "50m", "--", "true").exits(0)
	tm := s.onTerminal("guard", "run", "--key", "k", "--cooldown", "50m", "--wait", "1h", "--", "echo", "ran")
	const erase = "\r\x1b[K"
	tm.expect(erase)
	first := tm.expect(erase)
	if !regexp.MustCompile(`^guard: waiting \(.*\d.* left\) for key "k": .*cool`).MatchString(first) {
		t.Errorf("the line is %q, want the time left, the key and the reason", first)
	}
	s.guard("reset", "k").exits(0)
	tm.expect(erase + "ran\r\n")
	tm.wait().exits(0)
}

func TestTheCountdownMovesAndIsOnlyForTerminals(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	holder := s.hold("holder", "--key", "k")
	quiet := s.onTerminal("guard", "run", "--key", "k", "--wait", "forever", "--quiet", "--", "echo", "ran")
	piped := s.start("run", "--key", "k", "--wait", "forever", "--", "true")
	s.untilWaiting("k", 2)
	tm := s.onTerminal("guard", "run", "--key", "k", "--wait", "5m", "--", "true")
	tm.expect("waiting (up to ")
	first := tm.expect(" more)")
	for tm.expect("waiting (up to "); tm.expect(" more)") == first; {
		tm.expect("waiting (up to ")
	}
	s.open("holder")
	for _, p := range []*process{holder, quiet.process, piped, tm.process} {
		p.wait().exits(0).silently()
	}
	if before := quiet.expect("ran"); before != "" {
		t.Errorf("a quiet waiter showed %q", before)
	}
}

// untilJobStopped waits for a command and its guard. The shell may have spoken of another member of the job.
func (s *sandbox) untilJobStopped(command int) {
	s.t.Helper()
	process, err := pid.Lookup(command)
	must(s.t, err)
	s.untilStopped(command)
	s.untilStopped(process.Parent)
}
