package e2e

import (
	"fmt"
	"testing"
)

func TestNothingRunsOnceAllKeysArePausedAndAwaited(t *testing.T) {
	slow(t)
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		// A command that finds the file "frozen", as it starts or as it ends, has run when nothing should.
		s.write("work.sh", `look() { [ ! -e frozen ] || echo "$GUARD_KEY" >>intruders; }; look; echo >>runs; sleep 0.02; look`)
		var callers []*process
		for i, flags := range []string{"-k shared", "-k shared --wait forever", "-k new-$n", "-k wide --concurrency unlimited --and-key other"} {
			callers = append(callers, s.startShell(fmt.Sprintf(
				`n=0; until [ -e stop ]; do n=$((n+1)); guard run -q %s sh work.sh || echo >>refused-%d; done`, flags, i)))
		}
		for range 8 {
			runs := len(s.read("runs"))
			s.until("commands run", func() bool { return len(s.read("runs")) > runs+2 })
			s.sh("guard pause --all -q && guard wait --all --running && : >frozen").exits(0)
			// A second refusal shows that a call which was under way during the pause has been judged.
			for _, name := range []string{"refused-0", "refused-2", "refused-3"} {
				refused := len(s.read(name))
				s.until("callers are refused", func() bool { return len(s.read(name)) >= refused+2 })
			}
			s.sh("rm frozen && guard resume --all").exits(0)
		}
		s.write("stop", "")
		for _, caller := range callers {
			caller.wait().exits(0)
		}
		if intruders := s.read("intruders"); intruders != "" {
			t.Errorf("these keys ran during the pause: %q", intruders)
		}
	})
}
