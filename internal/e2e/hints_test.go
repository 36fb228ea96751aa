package e2e

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"guard/cmd"
)

func TestAQuotaWithNoKeyGetsAHintOnATerminal(t *testing.T) {
	t.Parallel()
	for flags, hinted := range map[string]bool{"--limit 5/1h": true, "--rate 5/1h": true, "--key k --limit 5/1h": false, "--cooldown 1h": false} {
		shown := newSandbox(t).onTerminal("/bin/sh", "-c", "guard run "+flags+" echo ran; echo ended").expect("ended")
		if strings.Contains(shown, "no --key") != hinted || !strings.Contains(shown, "ran") {
			t.Errorf("%s shows %q", flags, shown)
		}
	}
}

func TestBashsRedirectionGetsAHintWhereTheShellMisreadsIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const script = "echo leaked &>log; wait"
	isMisread := s.sh(script).stdout != ""
	for _, args := range [][]string{{"run", "-c", script}, {"run", "--on-success", script, "true"}} {
		if r := s.guard(args...).exits(0); strings.Contains(r.stderr, ">log 2>&1") != isMisread {
			t.Errorf("/bin/sh misreads it: %t; %s", isMisread, r)
		}
	}
}

func TestNoHugeValueIsEchoedWhole(t *testing.T) {
	slow(t)
	t.Parallel()
	s, huge := newSandbox(t), strings.Repeat("x", 100_000)
	calls := [][]string{{huge}, {"--" + huge}, {"---" + huge}, {"run", "-" + huge}, {"run", "-c", "true", huge}}
	for _, command := range cmd.Tree().Commands() {
		name := command.Name()
		calls = append(calls, []string{name, huge})
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			calls = append(calls, []string{name, "--" + flag.Name + "=1/" + huge, "true"})
		})
	}
	for _, args := range calls {
		if r := s.guard(args...); len(r.stderr) > 2000 {
			t.Errorf("%.40q says %d bytes: %.200s", args, len(r.stderr), r.stderr)
		}
	}
}
