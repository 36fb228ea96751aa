package e2e

import (
	"os"
	"os/exec"
	"os/user"
	"strings"
	"testing"
)

func TestAFullDiskStartsNothingAndKeepsTheOldState(t *testing.T) {
	t.Parallel()
	for name, fill := range map[string]string{
		"no blocks": "cat /dev/zero >disk/fill/0",
		"no inodes": "i=0; while true >disk/fill/$((i += 1)); do :; done",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t).with("GUARD_STATE_DIR=disk/state")
			r := s.inNamespaces(0, "mkdir -p disk && mount -t tmpfs -o size=256k,nr_inodes=64 tmpfs disk", `
				call() { guard run --limit 2/1h --on-failure 'echo $GUARD_OUTCOME >>hooked' "$@" echo ran; echo $?; }
				call --key k
				mkdir disk/fill; { `+fill+`; } 2>/dev/null
				call --key k
				call --key new
				call --key k --on-store-error run
				rm -r disk/fill
				call --key k
				call --key k`)
			r.exits(0, "no space left", "unguarded").prints("ran\n0\n125\n125\nran\n0\nran\n0\n75\n")
			if strings.Contains(r.stderr, "damaged") || s.read("hooked") != "error\nerror\n" {
				t.Errorf("the hook saw %q after %s", s.read("hooked"), r)
			}
		})
	}
}

func TestADiskThatFillsDuringARunKeepsItsStatusAndFreesItsSlot(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("GUARD_STATE_DIR=disk/state")
	s.inNamespaces(0, "mkdir -p disk && mount -t tmpfs -o size=256k tmpfs disk", `
		guard run --key k -c '
			until guard status k --json | grep -q "\"pid\": *$$,"; do :; done
			cat /dev/zero >disk/fill 2>/dev/null; exit 3'
		echo $?
		rm disk/fill
		guard status k --json | grep -o '"exit_code": *3' | tr -d ' '
		guard run --key k echo ran`).exits(0).silently().prints("3\n\"exit_code\":3\nran\n")
}

func TestOutputThatCannotBeHeldIsAWarningAndNoFailure(t *testing.T) {
	t.Parallel()
	newSandbox(t).with("TMPDIR=disk").inNamespaces(0, "mkdir -p disk && mount -t tmpfs -o size=256k tmpfs disk",
		"guard run --output-on-failure -- head -c 3000000 /dev/zero").exits(0, "output was lost", "no space left").prints("")
}

func TestSudoAndAnEmptyEnvironmentUseTheAccountsOwnHome(t *testing.T) {
	t.Parallel()
	s := newSandboxOfAlice(t).with("GUARD_STATE_DIR")
	root, err := user.LookupId("0")
	if err != nil || root.HomeDir == "/" || strings.HasPrefix(s.dir, root.HomeDir+"/") {
		t.Skip("root has no home that can be covered")
	}
	// $HOME is Alice's, and root's real home is out of reach under the mount.
	s.inNamespaces(0, "mount -t tmpfs -o mode=700 tmpfs "+root.HomeDir, `
		guard run --key k --cooldown 1h echo ran
		env -i GUARD_CONFIG= `+guardPath()+` run --key k --cooldown 1h echo ran; echo $?
		HOME=`+root.HomeDir+` guard run --key k --cooldown 1h echo ran; echo $?`).exits(0).prints("ran\n75\n75\n")
	if s.exists(".local") {
		t.Error("root wrote in the home of the user who called sudo")
	}
}

func TestAfterAResetALongRuleOfThePastCostsNoSync(t *testing.T) {
	t.Parallel()
	if err := exec.Command("strace", "-o", os.DevNull, "true").Run(); err != nil {
		t.Skipf("strace is not usable: %v", err)
	}
	s := newSandbox(t)
	syncs := func() bool {
		s.sh(`strace -f -o trace -e trace=fsync,fdatasync guard run --key k true`).exits(0)
		return strings.Contains(s.read("trace"), "sync(")
	}
	s.ask("").exits(0)
	s.ask("--cooldown 365d").exits(75)
	if !syncs() {
		t.Error("a run that a cooldown of a year depends on was not synced")
	}
	s.guard("reset", "k").exits(0)
	if syncs() {
		t.Errorf("a plain run was synced after the reset:\n%s", s.read("trace"))
	}
}
