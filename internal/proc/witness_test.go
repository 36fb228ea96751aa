package proc

import (
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// witnessUnder starts the witness's script under a given shell, and returns once its traps are set.
func witnessUnder(t *testing.T, path string) (*witness, *exec.Cmd) {
	t.Helper()
	// A shell cannot trap what it inherits ignored, as under nohup. A caught signal is not inherited so.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	syscall.CloseOnExec(pair[0])
	far := os.NewFile(uintptr(pair[1]), "witness")
	defer far.Close()
	cmd := asSh(path, append([]string{"-c", witnessScript, "witness"}, witnessArguments()...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = far, far, far
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = unix.Close(pair[0])
	})
	w := &witness{companion: &companion{identity: pid.Of(cmd.Process.Pid), socket: pair[0]}, asked: 1}
	if !w.catchUp() {
		t.Fatalf("%s ended at once", path)
	}
	return w, cmd
}

func TestTheWitnessReportsEachSignalBeforeItsNextAnswer(t *testing.T) {
	for _, path := range shells(t) {
		w, _ := witnessUnder(t, path)
		// Sent back to back, the signals land at every point of the script's loop.
		for range 200 {
			for _, sig := range forwarded() {
				w.signal(sig)
				if alive := w.catchUp(); !alive || !w.take(sig) || len(w.seen) > 0 {
					t.Fatalf("%s after %v: alive %t, other reports %v", path, sig, alive, w.seen)
				}
			}
		}
	}
}

func TestTheWitnessReportsSignalsThatCameTogether(t *testing.T) {
	for _, path := range shells(t) {
		w, _ := witnessUnder(t, path)
		for range 200 {
			for _, sig := range interrupts {
				w.signal(sig)
			}
			alive := w.catchUp()
			if slices.Sort(w.seen); !alive || !slices.Equal(w.seen, interrupts[:]) {
				t.Fatalf("%s: alive %t, reports %v, want %v", path, alive, w.seen, interrupts)
			}
			w.seen = nil
		}
	}
}

func TestTheWitnessEndsWhenGuardsEndCloses(t *testing.T) {
	for _, path := range shells(t) {
		w, cmd := witnessUnder(t, path)
		w.signal(syscall.SIGTERM)
		if err := unix.Shutdown(w.socket, unix.SHUT_WR); err != nil {
			t.Fatal(err)
		}
		if _ = cmd.Wait(); !cmd.ProcessState.Exited() {
			t.Errorf("%s ended with %v", path, cmd.ProcessState)
		}
	}
}
