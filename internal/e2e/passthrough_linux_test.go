package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestExitStatusesAgreeWithEnvAndTimeout(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.write("bare", "exit 9")
	s.write("empty", "")
	s.write("orphaned", "#!/no/such/shell\n")
	s.write("crlf", "#!/bin/sh\r\nexit 0\r\n")
	s.write("second/shadowed", "#!/bin/sh\nexit 11")
	s.write("second/dir", "#!/bin/sh\nexit 12")
	s.write("first/stale", "#!/no/such/shell\n")
	s.write("second/stale", "#!/bin/sh\nexit 13")
	s.sh(`mkdir first/dir first/only; touch plain first/shadowed first/unusable; mkfifo -m 755 fifo
		ln -s loop loop; ln -s nowhere dangling`).exits(0)
	s = s.with("PATH=first:plain:second:/usr/bin:/bin")
	commands := [][]string{
		{"true"}, {"false"}, {""}, {"."}, {"/"}, {"missing"}, {"./missing"}, {"./plain"}, {"./plain/below"}, {"./bare"}, {"./bare/"},
		{"./empty"}, {"./orphaned"}, {"./crlf"}, {"./fifo"}, {"./loop"}, {"./dangling"},
		{"shadowed"}, {"dir"}, {"only"}, {"unusable"}, {"stale"}, {"./" + strings.Repeat("n", 300)}, {strings.Repeat("n", 300)},
	}
	for _, script := range []string{
		"exit 2", "exit 75", "exit 124", "exit 125", "exit 126", "exit 127", "exit 130", "exit 255",
		"kill -TERM $$", "kill -INT $$", "kill -KILL $$", "kill -PIPE $$", "kill -USR1 $$",
	} {
		commands = append(commands, []string{"sh", "-c", script})
	}
	for _, command := range commands {
		for reference, flags := range map[string][]string{"env --": {"run", "--"}, "timeout 1h": {"run", "--timeout", "1h", "--"}} {
			words := slices.Concat(strings.Fields(reference), command)
			s.endAlike(s.launch(s.command(words[0], words[1:]...)), s.start(slices.Concat(flags, command)...))
		}
	}
	s.endAlike(s.startShell("exec timeout 0.05 sleep 999"), s.start("run", "--timeout", "0.05", "sleep", "999"))
	s.endAlike(s.startShell("exec timeout --no-such-flag 1 true"), s.start("run", "--no-such-flag", "true"))
	s.endAlike(s.startShell("exec timeout soon true"), s.start("run", "--timeout", "soon", "true"))
}

func (s *sandbox) endAlike(reference, guard *process) {
	s.t.Helper()
	if want, got := reference.wait(), guard.wait(); got.status != want.status || got.signal != want.signal {
		s.t.Errorf("guard ended with\n%s\nbut the reference with\n%s", got, want)
	}
}

func TestSignalDispositionsAndMaskArePassedOn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const show = `grep -E '^Sig(Blk|Ign)' /proc/self/status`
	s.seesTheSame("env --default-signal", show)
	s.seesTheSame("env --default-signal --ignore-signal=HUP,INT,TSTP,TTIN,TTOU", show)
	s.seesTheSame("env --default-signal --block-signal=USR1,ALRM", show)
}
