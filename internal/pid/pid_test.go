package pid

import (
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"
)

// start runs a command that lasts until the test ends.
func start(t *testing.T, cmd *exec.Cmd) Identity {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return Of(cmd.Process.Pid)
}

func until(t *testing.T, event string, happened func() bool) {
	t.Helper()
	for began := time.Now(); !happened(); time.Sleep(time.Millisecond) {
		if time.Since(began) > time.Minute {
			t.Fatalf("gave up waiting until %s", event)
		}
	}
}

func TestAProcessIsDeadFromItsEndAndNotFromItsReaping(t *testing.T) {
	cmd := exec.Command("sleep", "999")
	id := start(t, cmd)
	if got := id.Liveness(); got != Alive {
		t.Fatalf("a running process is %v", got)
	}
	_ = cmd.Process.Kill()
	until(t, "the zombie counts as dead", func() bool { return id.Liveness() == Dead })
	_ = cmd.Wait()
	if got := id.Liveness(); got != Dead {
		t.Errorf("a reaped process is %v", got)
	}
}

func TestAPidAloneProvesNothing(t *testing.T) {
	self := Self()
	for id, want := range map[Identity]Liveness{
		self:                                   Alive,
		{self.PID, self.Start + 1, self.Realm}: Dead,
		{self.PID, self.Start, "an earlier boot"}: Unknown,
		{PID: self.PID}:              Unknown,
		{0, self.Start, self.Realm}:  Unknown,
		{-1, self.Start, self.Realm}: Unknown,
	} {
		if got := id.Liveness(); got != want {
			t.Errorf("%+v is %v, want %v", id, got, want)
		}
	}
}

func TestTheTableShowsParentAndGroup(t *testing.T) {
	cmd := exec.Command("sleep", "999")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	id := start(t, cmd)
	want := Process{PID: id.PID, Parent: os.Getpid(), Group: id.PID, Start: id.Start}
	until(t, "the table shows it asleep", func() bool { return slices.Contains(All(), want) })
}

func TestArguments(t *testing.T) {
	args := []string{"sh", "-c", "read -r line", "", "a b"}
	cmd := exec.Command(args[0], args[1:]...)
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	id := start(t, cmd)
	until(t, "the arguments show", func() bool { return slices.Equal(Arguments(id.PID), args) })
}

func TestHandles(t *testing.T) {
	cmd := exec.Command("sh", "-c", "trap : USR1; read -r line")
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	id := start(t, cmd)
	until(t, "only the trap shows", func() bool { return Handles(id.PID, syscall.SIGUSR1) && !Handles(id.PID, syscall.SIGUSR2) })
}
