package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// freeze moves a process to a cgroup of its own and freezes that, as systemctl freeze does. It skips the test where that is not permitted.
func (s *sandbox) freeze(process int) (thaw func()) {
	s.t.Helper()
	own, _ := os.ReadFile("/proc/self/cgroup")
	_, path, _ := strings.Cut(string(own), "0::")
	parent := filepath.Join("/sys/fs/cgroup/unified", strings.TrimSpace(path))
	if _, err := os.Stat(parent); err != nil {
		parent = filepath.Join("/sys/fs/cgroup", strings.TrimSpace(path))
	}
	if _, err := os.Stat(filepath.Join(parent, "cgroup.controllers")); err != nil {
		s.t.Skip("there is no cgroup v2 here")
	}
	group, err := os.MkdirTemp(parent, "guard-test-")
	if err != nil {
		s.t.Skip("no cgroup can be made here:", err)
	}
	write := func(dir, name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0) }
	thaw = func() {
		_ = write(parent, "cgroup.procs", strconv.Itoa(process))
		s.until("the cgroup is removed", func() bool { err := os.Remove(group); return err == nil || os.IsNotExist(err) })
	}
	s.t.Cleanup(thaw)
	must(s.t, write(group, "cgroup.procs", strconv.Itoa(process)))
	must(s.t, write(group, "cgroup.freeze", "1"))
	s.until("the cgroup is frozen", func() bool {
		events, _ := os.ReadFile(filepath.Join(group, "cgroup.events"))
		return strings.Contains(string(events), "frozen 1")
	})
	return thaw
}

func TestCancelSaysThatAHolderIsFrozen(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		holder := s.hold("first", "--key", "k")
		s.untilHolds("k", s.processIn("first.in"))
		thaw := s.freeze(holder.pid())
		s.guard("cancel", "k").exits(125, "frozen", "systemctl thaw").inOneLine()
		s.ask("--cancel-in-progress").exits(75, "busy", "frozen")
		thaw()
		// A guard that a signal has stopped needs no help.
		holder.signal(syscall.SIGSTOP)
		s.untilStopped(holder.pid())
		s.guard("cancel", "k").exits(0)
		holder.wait().diesOf(syscall.SIGTERM)
	})
}

func TestAFrozenWaiterIsPassed(t *testing.T) {
	t.Parallel()
	slow(t)
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.hold("first", "--key", "k")
		frozen := s.start(onKey("--wait forever", "true")...)
		s.untilWaiting("k", 1)
		behind := s.start(onKey("--wait forever", "true")...)
		s.untilWaiting("k", 2)
		thaw := s.freeze(frozen.pid())
		s.open("first")
		behind.wait().exits(0)
		s.ask("").exits(0)
		s.untilWaiting("k", 1)
		thaw()
		frozen.wait().exits(0)
	})
}

func TestACommandThatProcHidesKeepsItsKey(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.asUser(61001)
	s.write("job", "#!/bin/sh\n"+gated("job"))
	s.inNamespaces(syscall.CLONE_NEWPID, "mount -t proc -o hidepid=2 proc /proc", `
		chmod 777 .; install -d -m 2770 -g 61000 state
		first="setpriv --reuid 61001 --regid 61001 --groups 61000" second="setpriv --reuid 61002 --regid 61002 --groups 61000"
		$first guard run --key k -- `+closingDescriptors+` ./job & guard=$!
		until [ -s job.in ] && guard status --json k | grep -q "\"pid\": *$(cat job.in),"; do sleep 0.02; done
		kill -KILL $guard; wait $guard
		$second guard run --key k true; echo $?
		$second guard cancel k; echo $?
		touch job.open
		$second guard run --key k --wait forever true & wait $!`).exits(0, "another user's").prints("75\n125\n")
}

func TestProcWithNoBootID(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.inNamespaces(syscall.CLONE_NEWPID, "mount -t proc -o subset=pid proc /proc", `
		guard acquire --key part && guard release --key part || exit
		guard run --key k --timeout 1h gate job & guard=$!
		until [ -e job.in ]; do sleep 0.02; done
		kill -KILL $guard; wait $guard
		guard cancel k & wait $! && guard run --key k true`).exits(0)
}
