package e2e

import "testing"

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
