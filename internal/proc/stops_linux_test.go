package proc

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"guard/internal/pid"
)

// TestMain lets the test binary play a guard that is in the middle of an update.
func TestMain(m *testing.M) {
	if os.Getenv("PROC_TEST_UPDATE") == "" {
		os.Exit(m.Run())
	}
	CatchStops()
	allow := func() {}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println(lines.Text()) {
		switch lines.Text() {
		case "begin":
			allow = pid.DeferStop()
		case "end":
			allow()
		}
	}
}

type updater struct {
	pid.Identity
	orders  *os.File
	answers *bufio.Scanner
}

// startUpdater gives it a group of its own, since the kernel discards stop signals in an orphaned one.
func startUpdater(t *testing.T, preamble string) updater {
	t.Helper()
	input, orders := pipe(t)
	answers, output := pipe(t)
	cmd := exec.Command("env", "--default-signal", "sh", "-c", preamble+`; exec "$0"`, os.Args[0])
	cmd.Env = append(os.Environ(), "PROC_TEST_UPDATE=1")
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr = input, output, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_ = output.Close()
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return updater{pid.Of(cmd.Process.Pid), orders, bufio.NewScanner(answers)}
}

// do returns when the order has been carried out. If the process has stopped, the test times out here.
func (u updater) do(t *testing.T, order string) {
	t.Helper()
	fmt.Fprintln(u.orders, order)
	if !u.answers.Scan() {
		t.Fatalf("no answer to %q", order)
	}
}

func TestAStopSignalWaitsForTheEndOfAnUpdate(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGTSTP, syscall.SIGTTIN} {
		u := startUpdater(t, ":")
		u.do(t, "begin")
		_ = syscall.Kill(u.PID, sig)
		for range 20 {
			u.do(t, "work")
		}
		fmt.Fprintln(u.orders, "end")
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(u.PID, &status, syscall.WUNTRACED, nil); err != nil || status.StopSignal() != sig {
			t.Fatalf("after %v the status is %#x: %v", sig, status, err)
		}
		_ = syscall.Kill(u.PID, syscall.SIGCONT)
		u.answers.Scan()
		// A thread blocks every signal for the moment in which it handles the CONT.
		until(t, sig.String()+" is no longer caught", func() bool { return !pid.Handles(u.PID, sig) })
	}
}

func TestAnIgnoredStopSignalIsNotCaught(t *testing.T) {
	u := startUpdater(t, "trap '' TSTP")
	u.do(t, "begin")
	u.do(t, "end")
	_ = syscall.Kill(u.PID, syscall.SIGTSTP)
	for range 20 {
		u.do(t, "work")
	}
	if u.Stopped() {
		t.Error("it stopped")
	}
}
