package e2e

import (
	"strings"
	"testing"
)

func TestOnAFullDiskALoggedCommandGoesOnAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("GUARD_STATE_DIR=disk/state")
	s.inNamespaces(0, "mkdir -p disk && mount -t tmpfs -o size=256k tmpfs disk", `
		guard run --key k --log -c 'head -c 3000000 /dev/zero && gate a' | wc -c &
		until [ -e a.in ]; do sleep 0.02; done
		cat /dev/zero >disk/fill 2>/dev/null
		guard cancel k || exit
		wait
		guard logs k >/dev/null`).exits(0, "log was not kept", "no space left", "was cancelled", "may be missing").prints("3000000\n")
}

func TestInputThatComesLateIsMissedOnlyIfAnAttemptTookIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const retried = ` | guard run -k k --retry 1 --retry-delay 0 -c `
	s.sh(`(gate a; echo late)`+retried+`'touch a.open; cat; false'`).exits(1, "--keep-stdin").prints("late\n")
	s.sh(`echo unread` + retried + `'[ $GUARD_ATTEMPT = 2 ] && cat'`).exits(0).silently().prints("unread\n")
}

func TestOutputThatAFullDiskCannotHoldIsNeverAShortResult(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	onSmallDisk := func(script string) result {
		return s.inNamespaces(0, "mkdir -p tmp && mount -t tmpfs -o size=16k tmpfs tmp", "TMPDIR=$PWD/tmp guard run "+script)
	}
	onSmallDisk(`--output-on-failure -c 'seq 400000; echo the cause; exit 3' >out`).exits(3, "no space left")
	if out := s.read("out"); !strings.HasPrefix(out, "1\n2\n") || !strings.Contains(out, "were not kept") || !strings.HasSuffix(out, "\n400000\nthe cause\n") {
		t.Errorf("the %d bytes that were shown lack the start, the note or the end", len(out))
	}
	onSmallDisk(`--output-on-failure seq 400000`).exits(0).prints("")
	onSmallDisk(`--output-on-failure --on-success 'touch hooked' seq 400000 >out`).exits(125, "TMPDIR")
	onSmallDisk(`--retry 1 yes`).exits(125, "no space left", "TMPDIR").prints("")
}

func TestADaemonDoesNotFillTheFileOfHeldOutput(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh(`guard run --output-on-failure --on-success 'ln "$GUARD_OUTPUT_FILE" held' -c 'echo early; (gate d; seq 100000; touch wrote) &'`).exits(0)
	s.open("d")
	s.untilExists("wrote")
	s.hasLines("held", "early")
}

func TestALargeDumpIntoAFileNeedsLittleRoomElsewhereAndHoldsOneAttempt(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.write("dump", "#!/bin/sh\nyes $GUARD_ATTEMPT | head -c $((50000000 - GUARD_ATTEMPT))\n$1\n[ $GUARD_ATTEMPT = 2 ]\n")
	s.inNamespaces(0, "mkdir -p tmp && mount -t tmpfs -o size=20m tmpfs tmp",
		"TMPDIR=$PWD/tmp guard run --retry 2 --retry-delay 0 ./dump >out 2>err").exits(0)
	s.sh("GUARD_ATTEMPT=2 ./dump | cmp - out && { GUARD_ATTEMPT=1 ./dump | cmp - err; }").exits(0)

	// What the file had, or gets from someone else, is never cut off.
	s.sh("echo mine >out; guard run --retry 2 --retry-delay 0 ./dump >>out 2>/dev/null; head -2 out").prints("mine\n2\n")
	s.write("intrude", "#!/bin/sh\necho theirs >>out\n")
	s.sh("rm out; guard run --retry 2 --retry-delay 0 ./dump ./intrude >>out 2>err; echo $?; grep -c theirs out; grep -c 'taken back' err").prints("1\n1\n1\n")
}
