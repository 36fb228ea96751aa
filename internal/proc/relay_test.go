package proc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

func TestRelaysKeepStreamsApartOrInOrder(t *testing.T) {
	const text = "echo 1; echo 2 >&2; echo 3"
	var both, stdout, stderr bytes.Buffer
	startScript(t, text, Setup{Relays: []Relay{{Stdout: true, Stderr: true, To: &both}}}).Wait(t.Context(), Limits{})
	startScript(t, text, Setup{Relays: []Relay{{Stdout: true, To: &stdout}, {Stderr: true, To: &stderr}}}).Wait(t.Context(), Limits{})
	if both.String() != "1\n2\n3\n" || stdout.String() != "1\n3\n" || stderr.String() != "2\n" {
		t.Errorf("together %q, apart %q and %q", &both, &stdout, &stderr)
	}
}

func TestANonBlockingReaderGetsEverything(t *testing.T) {
	reader, writer := pipe(t)
	var copied bytes.Buffer
	child := startScript(t, "head -c 3000000 /dev/urandom", Setup{Relays: []Relay{{Stdout: true, To: Stream(writer.Fd()), Copies: []io.Writer{&copied}}}})
	if err := syscall.SetNonblock(int(writer.Fd()), true); err != nil {
		t.Fatal(err)
	}
	read := make(chan []byte)
	go func() {
		all, _ := io.ReadAll(reader)
		read <- all
	}()
	exit := child.Wait(t.Context(), Limits{})
	_ = writer.Close()
	if all := <-read; exit.OutputErr != nil || len(all) != 3000000 || !bytes.Equal(all, copied.Bytes()) {
		t.Errorf("%d bytes were read and %d copied: %v", len(all), copied.Len(), exit.OutputErr)
	}
}

func TestAClosedReaderIsReportedAndTheCommandGoesOn(t *testing.T) {
	reader, writer := pipe(t)
	_ = reader.Close()
	var copied bytes.Buffer
	exit := startScript(t, "head -c 1000000 /dev/zero", Setup{Relays: []Relay{{Stdout: true, To: writer, Copies: []io.Writer{&copied}}}}).Wait(t.Context(), Limits{})
	if exit.Status != 0 || !errors.Is(exit.OutputErr, syscall.EPIPE) || copied.Len() != 1000000 {
		t.Errorf("got %+v, with %d bytes copied", exit, copied.Len())
	}
}

func TestAStalledReaderDoesNotKeepAGuardThatMustEnd(t *testing.T) {
	if testing.Short() {
		t.Skip("each case waits out the grace")
	}
	// This overfills the reader's pipe, and fits in that and the relay's together.
	const size, write = 100000, "head -c 100000 /dev/zero; echo $$ >&2"
	for name, c := range map[string]struct {
		ctx    context.Context
		limits Limits
		signal syscall.Signal
		met    func(Exit) bool
	}{
		"timeout": {t.Context(), Limits{Timeout: 20 * time.Millisecond}, 0, func(e Exit) bool { return e.TimedOut }},
		"cancel":  {endedContext(), Limits{}, 0, func(e Exit) bool { return e.Cancelled }},
		"signal":  {t.Context(), Limits{}, syscall.SIGTERM, func(e Exit) bool { return e.Interrupt == syscall.SIGTERM }},
	} {
		for _, rest := range []string{"; read -r line", ""} {
			_, writer := pipe(t)
			var copied bytes.Buffer
			signals := quietSignals()
			child := startScript(t, write+rest, Setup{Signals: signals, Stoppable: true, Relays: []Relay{{Stdout: true, To: writer, Copies: []io.Writer{&copied}}}})
			if command := child.process(t); rest == "" {
				until(t, "the command has ended", func() bool { return command.Liveness() == pid.Dead })
			}
			if c.signal != 0 {
				signals.received <- c.signal
			}
			if exit := child.Wait(c.ctx, c.limits); !c.met(exit) || !errors.Is(exit.OutputErr, ErrStalled) || copied.Len() != size {
				t.Errorf("%s with %q: %+v, and %d bytes copied", name, rest, exit, copied.Len())
			}
		}
	}
}

func TestTheStandbyServesADaemonThatKeepsThePipe(t *testing.T) {
	const daemon = "exec 3<&0; (read -r line <&3; head -c 1000000 /dev/zero; echo $? >&2) &"
	reader, writer := pipe(t)
	for _, to := range []*os.File{nil, writer} {
		child := startScript(t, daemon, Setup{Relays: []Relay{{Stdout: true, To: io.Discard, Later: to}}})
		child.Wait(t.Context(), Limits{})
		_ = child.stdin.Close()
		if to != nil {
			_ = to.Close()
			if all, _ := io.ReadAll(reader); len(all) != 1000000 {
				t.Errorf("%d bytes arrived", len(all))
			}
		}
		if status := child.line(t); status != "0" {
			t.Errorf("the daemon's write ended with %s", status)
		}
	}
}

func BenchmarkAGigabyte(b *testing.B) {
	const write = "dd if=/dev/zero bs=64k count=16384 2>/dev/null"
	b.Run("relay", func(b *testing.B) {
		for b.Loop() {
			null, _ := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
			startScript(b, write, Setup{Relays: []Relay{{Stdout: true, To: null, Copies: []io.Writer{io.Discard}}}}).Wait(b.Context(), Limits{})
			_ = null.Close()
		}
	})
	b.Run("tee", func(b *testing.B) {
		for b.Loop() {
			_ = exec.Command("sh", "-c", write+" | tee /dev/null").Run()
		}
	})
}
