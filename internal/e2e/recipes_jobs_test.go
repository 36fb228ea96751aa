package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const jobsPage = "docs/recipes-jobs.md"

func TestRecipeRollbackIsCancelledByNameOrPassesAFullPool(t *testing.T) {
	t.Parallel()
	s, blocks := recipeOn(t, jobsPage, "Roll back unless cancelled", 2)
	s.standIn("nft", "")
	s.sh(blocks[0] + blocks[1]).exits(0)
	if pending := s.pendingJobs(); len(pending) > 0 {
		t.Fatalf("still pending: %+v", pending)
	}
	for n := range 4 {
		s.schedule("--in", "0", "-c", gated(fmt.Sprint("long", n)))
		s.untilExists(fmt.Sprint("long", n, ".in"))
	}
	s.sh(blocks[0]).exits(0)
	id := s.pendingJobs()[0].ID
	s.guard("reschedule", id, "--in", "0").exits(0)
	s.guard("wait", id).exits(0)
	s.hasLines("nft.calls", "-f new.nft", "-f new.nft", "-f old.nft")
}

func TestRecipeQueueWaitsForAllAndRunsAFailedJobAgain(t *testing.T) {
	t.Parallel()
	s, blocks := recipeOn(t, jobsPage, "A queue of long jobs", 2)
	for _, name := range []string{"a.wav", "b c.wav", "d.wav"} {
		s.write(name, "")
	}
	s.standIn("flac", `[ "$1" != "b c.wav" ] || [ -e mended ] || exit 3`)
	if r := s.sh(blocks[0]); r.status != 3 || len(decoded[[]jobEntry](s.guard("jobs", "--json"))) > 0 {
		t.Fatalf("want no job left after %s", r)
	}
	s.write("mended", "")
	s.sh(blocks[1]).exits(0)
	if got := slices.Sorted(slices.Values(s.lines("flac.calls"))); !slices.Equal(got, []string{"a.wav", "b c.wav", "b c.wav", "d.wav"}) {
		t.Errorf("flac was run on %q", got)
	}
}

func TestRecipeWatcherStopsAStaleBuildAndShowsErrors(t *testing.T) {
	slow(t)
	t.Parallel()
	s, blocks := recipeOn(t, jobsPage, "Rebuild on each change", 1)
	s.standIn("tty", "echo $PWD/screen")
	s.standIn("inotifywait", "echo saved; until [ -e stale.in ]; do sleep 0.02; done; echo saved again")
	s.standIn("make", "[ -e stale.in ] || { echo stale error; "+gated("stale")+"; }; echo 'main.c: error' >&2; exit 2")
	s.sh(blocks[0]).exits(0).silently()
	s.until("the errors are shown", func() bool { return strings.Contains(s.read("screen"), "main.c") })
	s.hasLines("screen", "main.c: error")
	s.areDead(s.processIn("stale.in"))
}

func TestRecipeDebouncedRebuild(t *testing.T) {
	slow(t)
	t.Parallel()
	s, blocks := recipeOn(t, jobsPage, "A debounced rebuild", 1)
	s.standIn("inotifywait", "seq 5")
	s.standIn("make", "")
	began := time.Now()
	s.sh(blocks[0]).exits(0).silently().prints("")
	// A machine so slow that the burst had a gap may build in that gap too.
	gaps := int(time.Since(began) / (2 * time.Second))
	s.until("no job is left", func() bool { return len(decoded[[]jobEntry](s.guard("jobs", "--json"))) == 0 })
	if builds := s.lines("make.calls"); len(builds) < 1 || len(builds) > 1+gaps || builds[0] != "site" {
		t.Errorf("five events built %q", builds)
	}
	if at := s.history("rebuild")[0].At; at.Sub(began) < 2*time.Second {
		t.Errorf("the build began after %v", at.Sub(began))
	}
}
