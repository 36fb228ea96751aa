package e2e

import (
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"
)

func TestEveryWaiterBlocksInTheKernelOnALockOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("first", "--key", "k")
	line := []*process{s.lineUp(1, ""), s.lineUp(2, ""), s.lineUp(3, "")}
	files := map[string]bool{}
	for _, waiter := range line {
		blocked := regexp.MustCompile(fmt.Sprintf(`-> FLOCK +ADVISORY +READ +%d (\S+)`, waiter.pid()))
		s.until("the waiter sleeps in flock", func() bool {
			table, _ := os.ReadFile("/proc/locks")
			if len(table) == 0 {
				t.Skip("this system does not list locks")
			}
			match := blocked.FindSubmatch(table)
			if match != nil {
				files[string(match[1])] = true
			}
			return match != nil
		})
	}
	if len(files) != len(line) {
		t.Errorf("%d waiters watch %d files, so one end would wake several", len(line), len(files))
	}
}

func TestANestedCallSeesAGuardThatIsPid1(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.inNamespaces(syscall.CLONE_NEWPID, "mount -t proc proc /proc",
		"exec guard run --key k -- env -i GUARD_CONFIG= "+guardPath()+" run --state-dir state --key k --wait forever /bin/true").exits(125, "nested")
}
