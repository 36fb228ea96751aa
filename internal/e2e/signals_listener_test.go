package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
)

// listenerScript logs each signal by name, until open("listener") or the end of the test.
// It is Perl because a shell puts off its traps while a child runs.
const listenerScript = `#!/usr/bin/perl
open my $log, '>>', 'heard' or die;
$SIG{$_} = sub { syswrite $log, "$_[0]\n" } for qw(HUP INT QUIT TERM USR1 USR2 ALRM ABRT WINCH);
open my $pids, '>', 'listener.pid' or die;
print $pids "$$ ", getppid, "\n";
close $pids;
rename 'listener.pid', 'listener.in';
select undef, undef, undef, 0.01 while -e 'listener.in' and not -e 'listener.open';
`

// listener is a running listenerScript, and the guard that started it.
type listener struct {
	s              *sandbox
	command, guard int
}

// awaitListener returns when the script runs, and guard forwards every signal that it ever will.
func (s *sandbox) awaitListener() listener {
	s.t.Helper()
	s.untilExists("listener.in")
	l := listener{s: s}
	_, err := fmt.Sscan(s.read("listener.in"), &l.command, &l.guard)
	must(s.t, err)
	l.flush()
	return l
}

// flush sends a WINCH through guard, behind any signal that guard has yet to pass on.
func (l listener) flush() {
	l.s.t.Helper()
	count := func() int { return strings.Count(l.s.read("heard"), "WINCH") }
	before := count()
	l.s.until("a WINCH comes through", func() bool {
		return count() > before || syscall.Kill(l.guard, syscall.SIGWINCH) != nil
	})
}

func (l listener) heard() []string {
	return slices.DeleteFunc(l.s.lines("heard"), func(name string) bool { return name == "WINCH" })
}

// hearsOnce checks that what send does reaches the command as exactly one signal.
func (l listener) hearsOnce(name string, send func()) {
	l.s.t.Helper()
	want := append(l.heard(), name)
	send()
	l.s.until("the command hears "+name, func() bool { return len(l.heard()) >= len(want) })
	l.flush()
	if got := l.heard(); !slices.Equal(got, want) {
		l.s.t.Fatalf("the command heard %v, want %v", got, want)
	}
}

// hearsOnceDirectly holds guard back until the command has its own copy, so that a second cannot merge with it.
func (l listener) hearsOnceDirectly(name string, send func()) {
	l.s.t.Helper()
	before := len(l.heard())
	l.hearsOnce(name, func() {
		l.s.sendSignal(l.guard, syscall.SIGSTOP)
		defer l.s.sendSignal(l.guard, syscall.SIGCONT)
		l.s.untilStopped(l.guard)
		send()
		l.s.until("the command hears "+name+" first-hand", func() bool { return len(l.heard()) > before })
	})
}
