package e2e

import (
	"os/exec"
	"syscall"
	"testing"
)

const ownProc = "mount -t proc proc /proc"

// withOuterProc runs a script as process 1 of a pid namespace that sees the /proc of the one outside. There, each
// low pid is the parent of the next. So whoever trusts /proc takes every later process for its own descendant.
func (s *sandbox) withOuterProc(script string) result {
	s.t.Helper()
	if _, err := exec.LookPath("unshare"); err != nil {
		s.t.Skip(err)
	}
	s.write("inner", script)
	return s.inNamespaces(syscall.CLONE_NEWPID, ownProc, `
perl -e 'for (1..80) { fork and sleep } open my $f, ">", "chained"; sleep' &
until [ -e chained ]; do sleep 0.1; done
unshare --pid --fork sh inner`)
}

// stubborn is a command whose child ignores TERM and holds the lock of the file "held" for as long as it lives.
const stubborn = `sh -c 'flock held sh -c "trap \"\" TERM; exec sleep 999" & wait'`

// besideAStranger times out a stubborn command, then prints guard's status, and what has become of the others.
const besideAStranger = `guard run --key k --timeout 1s --kill-after 100ms -- ` + stubborn + ` & guard=$!
sleep 0.2; sleep 999 & stranger=$!
wait $guard; echo $?
flock --nonblock held echo "no survivor"
kill -USR1 $stranger; wait $stranger; [ "$(kill -l $?)" = USR1 ] && echo "stranger unharmed"
guard run --key k echo free`

func TestATimeoutGoesByTheGroupWhereProcIsOfNoUse(t *testing.T) {
	t.Parallel()
	slow(t)
	const want = "124\nno survivor\nstranger unharmed\nfree\n"
	t.Run("outer", func(t *testing.T) {
		t.Parallel()
		newSandbox(t).withOuterProc(besideAStranger).prints(want)
	})
	t.Run("absent", func(t *testing.T) {
		t.Parallel()
		newSandbox(t).inNamespaces(syscall.CLONE_NEWPID, "mount -t tmpfs none /proc", besideAStranger).prints(want)
	})
}

func TestATimeoutEndsDescendantsThatHidepidHides(t *testing.T) {
	t.Parallel()
	slow(t)
	s := newSandbox(t)
	s.asUser(61001)
	// A program that its user may not read is hidden from that user, as a set-uid one is.
	s.inNamespaces(syscall.CLONE_NEWPID, "mount -t proc -o hidepid=2 proc /proc", `
mkdir bin; install -m 711 /bin/sh "$(command -v sleep)" "$(command -v flock)" bin; chown 61001 .
cat >inner <<'END'
`+besideAStranger+`
END
PATH=$PWD/bin:$PATH setpriv --reuid 61001 --regid 61001 --clear-groups /bin/sh inner`).
		prints("124\nno survivor\nstranger unharmed\nfree\n")
}

func TestTheLockAloneKeepsAKeyWhereProcIsOfNoUse(t *testing.T) {
	t.Parallel()
	slow(t)
	newSandbox(t).withOuterProc(`guard run --key k gate holder & guard=$!
until [ -e holder.in ]; do sleep 0.02; done
kill -KILL $guard; wait $guard
guard run --key k true; echo $?
touch holder.open; guard run --key k --wait 1m echo free`).prints("75\nfree\n")
}

func TestTheTetherKillsNoStrangerByTheNumbersOfAnOuterProc(t *testing.T) {
	t.Parallel()
	slow(t)
	s := newSandbox(t)
	s.moveToRedis()
	// The daemon's outer pid is given to a stranger inside. It has left the group, so only its mark could betray it.
	s.write("daemon", `#!/usr/bin/perl
setpgrp; open my $f, '>', 'outer.pid'; print $f readlink '/proc/self'; close $f; rename 'outer.pid', 'outer'; sleep`)
	s.withOuterProc(`mkfifo tethered; cat tethered & reader=$!
guard run --key k -c './daemon 3>&- & wait' 3>tethered & guard=$!
until [ -e outer ]; do sleep 0.1; done
perl -e '$SIG{CHLD} = "IGNORE"; for (1..500) { fork or do { sleep if $$ == $ARGV[0]; exit } }' "$(cat outer)"
kill -0 "$(cat outer)" && echo before
kill -KILL $guard; wait $reader
kill -0 "$(cat outer)" && echo after`).prints("before\nafter\n")
}

func TestAsProcessOneGuardReapsOrphansAndPassesOnTheStatus(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("orphans", `#!/bin/sh
for orphan in $(for i in 1 2 3 4 5; do true & echo $!; done); do
	while kill -0 $orphan 2>/dev/null; do sleep 0.02; done
done
echo reaped`)
	s.inNamespaces(syscall.CLONE_NEWPID, ownProc, `exec guard run --key k -c './orphans; exit 7'`).exits(7).prints("reaped\n")
	s.inNamespaces(syscall.CLONE_NEWPID, ownProc, `exec guard run --key k -c 'kill 1; sleep 999'`).exits(128 + int(syscall.SIGTERM))

	job := s.storeJob("./orphans")
	s.inNamespaces(syscall.CLONE_NEWPID, ownProc, `exec guard worker --until-idle`).exits(0)
	s.hasJobState(job, "succeeded")
}

func TestAsProcessOneATimeoutSparesAStrangersOrphan(t *testing.T) {
	t.Parallel()
	slow(t)
	s := newSandbox(t)
	// The stranger is orphaned while the command runs. The hook looks for it before the namespace ends.
	s.inNamespaces(syscall.CLONE_NEWPID, ownProc, `
(until [ -e began ]; do sleep 0.02; done; setsid sleep 999 & echo $! >stranger) &
exec guard run --key k --timeout 1s --on-failure 'until [ -s stranger ]; do sleep 0.02; done; ps -o state= -p $(cat stranger) | tr R S >state.txt' \
	-c 'touch began; sleep 999'`).exits(124)
	s.hasLines("state.txt", "S")
}

func TestWithoutProcAJobRunsAndItsWorkerKeepsNoDescriptor(t *testing.T) {
	t.Parallel()
	slow(t)
	newSandbox(t).inNamespaces(0, "mount -t tmpfs none /proc", `
job=$(flock held guard schedule --quiet --in 0 gate job)
until [ -e job.in ]; do sleep 0.02; done
flock --nonblock held echo free
touch job.open; guard wait "$job"`).exits(0).prints("free\n")
}

func TestAStopSparesTheDaemonOfAnotherCallersJob(t *testing.T) {
	t.Parallel()
	// The worker stays below the run that started it, whose guard so inherits what any job leaves behind.
	const script = "guard schedule -q --in 1h true && (setsid gate own &) && gate outer"
	for _, flags := range [][]string{{"--timeout", "1h", "-c", script}, {"--on-success", script, "true"}} {
		s := newSandbox(t)
		outer := s.start(append([]string{"run", "--key", "outer"}, flags...)...)
		s.untilExists("outer.in")
		s.guard("wait", s.schedule("--in", "0", "--key", "other", "-c", "setsid gate daemon &")).exits(0)
		own, daemon := s.processIn("own.in"), s.processIn("daemon.in")
		s.guard("cancel", "outer").exits(0)
		outer.wait()
		s.areDead(own)
		s.areAlive(daemon)
		s.open("daemon")
		s.cancelJobs()
	}
}
