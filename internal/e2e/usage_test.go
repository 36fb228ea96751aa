package e2e

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"guard/cmd"
)

func TestBashsRedirectionIsRefusedWhereTheShellMisreadsIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const script = "echo leaked &>log; wait"
	isMisread := s.sh(script).stdout != ""
	for _, args := range [][]string{{"run", "-c", script}, {"run", "--on-success", script, "true"}} {
		if r := s.guard(args...); strings.Contains(r.stderr, ">log 2>&1") != isMisread || r.stdout != "" {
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
