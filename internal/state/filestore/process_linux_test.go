package filestore

import (
	"bytes"
	"os"
	"os/exec"
	"testing"
)

const childVariable = "FILESTORE_TEST_CHILD"

// childOf runs the test again in a process of its own, under the wrapper command if there is one.
func childOf(t *testing.T, value string, wrapper ...string) *exec.Cmd {
	argv := append(wrapper, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), childVariable+"="+value)
	return cmd
}

// ranInChild is false in the child, where the rest of the test runs. It skips the test if the wrapper cannot work here.
func ranInChild(t *testing.T, wrapper ...string) bool {
	t.Helper()
	if os.Getenv(childVariable) != "" {
		return false
	}
	t.Parallel()
	if len(wrapper) > 0 {
		if output, err := exec.Command(wrapper[0], append(wrapper[1:], "true")...).CombinedOutput(); err != nil {
			t.Skipf("%s does not work here: %v %s", wrapper[0], err, output)
		}
	}
	output, err := childOf(t, "yes", wrapper...).CombinedOutput()
	if err == nil && bytes.Contains(output, []byte("--- SKIP")) {
		t.Skipf("%s", output)
	} else if err != nil || !bytes.Contains(output, []byte("--- PASS")) {
		t.Errorf("%v\n%s", err, output)
	}
	return true
}

// start runs a command until the test ends.
func start(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

func runOrSkip(t *testing.T, argv ...string) {
	t.Helper()
	if output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		t.Skipf("%q does not work here: %v %s", argv, err, output)
	}
}
