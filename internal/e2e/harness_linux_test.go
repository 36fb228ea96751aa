package e2e

import (
	"os"
	"syscall"
)

// inNamespaces runs a script as root with mounts of its own, or skips the test where the mounting is not permitted.
func (s *sandbox) inNamespaces(others uintptr, mount, script string) result {
	s.t.Helper()
	cmd, probe := s.command("/bin/sh", "-c", mount+" || exit\n"+script), s.command("/bin/sh", "-c", mount)
	attributes := cmd.SysProcAttr
	probe.SysProcAttr, attributes.Cloneflags = attributes, others
	if os.Geteuid() == 0 {
		// Go also makes the mounts private, so that none shows outside.
		attributes.Unshareflags = syscall.CLONE_NEWNS
	} else {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if output, err := probe.CombinedOutput(); err != nil {
		s.t.Skipf("private mounts are not permitted here: %v %s", err, output)
	}
	return s.launch(cmd).wait()
}
