package pid

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestANameCannotPassForTheFieldsAfterIt(t *testing.T) {
	link := filepath.Join(t.TempDir(), "a) Z 1 1 (\nb")
	if err := os.Symlink("/bin/sleep", link); err != nil {
		t.Fatal(err)
	}
	id := start(t, exec.Command(link, "999"))
	if process, err := Lookup(id.PID); err != nil || process.Parent != os.Getpid() || process.Zombie {
		t.Errorf("got %+v, %v; want a living child of %d", process, err, os.Getpid())
	}
}

func TestAnyCarriesSeesOnlyTheLiving(t *testing.T) {
	mark := t.TempDir()
	if AnyCarries(mark) {
		t.Fatal("found before it was started")
	}
	cmd := exec.Command("sleep", "999")
	cmd.Env = []string{MarkVariable + "=outer " + mark}
	id := start(t, cmd)
	until(t, "it is found", func() bool { return AnyCarries(mark) })
	_ = cmd.Process.Kill()
	until(t, "it is dead", func() bool { return id.Liveness() == Dead })
	if AnyCarries(mark) {
		t.Error("found after its end")
	}
}
