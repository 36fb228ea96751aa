package e2e

import (
	"slices"
	"testing"
)

func TestFourCallersGiveOneRunAndThreeRefusals(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var callers []*process
	for range 4 {
		callers = append(callers, s.start("run", "--key", "k", "--", "sh", "-c", "echo ran >>runs; "+gated("k")))
	}
	s.untilExists("k.in")
	s.until("three are refused", func() bool {
		return len(slices.DeleteFunc(slices.Clone(callers), (*process).running)) == 3
	})
	s.guard("run", "--key", "other", "--", "echo", "free").exits(0).prints("free\n").silently()
	s.open("k")
	refused := 0
	for _, caller := range callers {
		if r := caller.wait(); r.status != 0 {
			r.exits(75, `"k"`, "busy", "pid")
			refused++
		}
	}
	if runs := len(s.lines("runs")); runs != 1 || refused != 3 {
		t.Errorf("%d runs and %d refusals, want 1 and 3", runs, refused)
	}
}
