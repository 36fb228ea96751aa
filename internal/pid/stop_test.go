package pid

import (
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

func TestAStopWaitsForTheLastDeferral(t *testing.T) {
	count := 0
	outer, inner := DeferStop(), DeferStop()
	StopWhenAllowed(func() { count++ })
	DeferStop()()
	inner()
	if count != 0 {
		t.Fatal("stopped while a deferral was held")
	}
	outer()
	DeferStop()()
	if count != 1 {
		t.Fatalf("stopped %d times, want once", count)
	}
	StopWhenAllowed(func() { count++ })
	if count != 2 {
		t.Error("a stop with no deferral did not happen at once")
	}
}

func TestAPendingStopIsReplacedByALaterOne(t *testing.T) {
	allow := DeferStop()
	StopWhenAllowed(func() { t.Error("stopped") })
	StopWhenAllowed(func() {})
	allow()
}

func TestNoStopOverlapsADeferral(t *testing.T) {
	var held atomic.Int32
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 1000 {
				allow := DeferStop()
				held.Add(1)
				StopWhenAllowed(func() {
					if held.Load() != 0 {
						t.Error("stopped while a deferral was held")
					}
				})
				held.Add(-1)
				allow()
			}
		})
	}
	group.Wait()
}

func TestStoppedNeedsTheSameProcessAndAStop(t *testing.T) {
	cmd := exec.Command("sleep", "999")
	id := start(t, cmd)
	if id.Stopped() {
		t.Fatal("a running process counts as stopped")
	}
	_ = cmd.Process.Signal(syscall.SIGSTOP)
	until(t, "it is stopped", id.Stopped)
	for _, other := range []Identity{{id.PID, id.Start + 1, id.Realm}, {id.PID, id.Start, "an earlier boot"}, {PID: id.PID}} {
		if other.Stopped() {
			t.Errorf("%+v counts as stopped", other)
		}
	}
	_ = cmd.Process.Signal(syscall.SIGCONT)
	until(t, "it runs again", func() bool { return !id.Stopped() })
}
