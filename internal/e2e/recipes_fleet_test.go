package e2e

import (
	"fmt"
	"strings"
	"testing"

	"guard/internal/testkit/redistest"
)

func TestRecipeOneHostOfMany(t *testing.T) {
	t.Parallel()
	s, blocks := recipe(t, "One host of many", 1)
	s.moveToRedis()
	s = s.configured(fmt.Sprintf("redis = %q\n", redistest.WithOption(s.redis.URL(), "prefix", s.prefix)))
	host := func() *sandbox { return s.with("GUARD_REDIS", "HOME="+t.TempDir()) }
	s.standIn("report.sh", "exit 1")
	host().cronTick(blocks[0]).wait().exits(1)

	s.standIn("report.sh", "")
	var ticks []*process
	for range 5 {
		ticks = append(ticks, host().cronTick(blocks[0]))
	}
	for _, tick := range ticks {
		tick.wait().silently()
	}
	host().cronTick(blocks[0]).wait().exits(75).silently()
	if calls := strings.Count(s.read("report.sh.calls"), "\n"); calls != 2 {
		t.Errorf("the report ran %d times, want one failure and one success", calls)
	}
}

func TestRecipeRollingRestartStopsAtTheFirstFailure(t *testing.T) {
	slow(t)
	t.Parallel()
	s, blocks := recipe(t, "A rolling restart", 1)
	s.moveToRedis()
	restart := strings.ReplaceAll(blocks[0], "30s", "100ms")
	s.standIn("restart-web", `echo "down $HOST" >>order; `+gated("$HOST"))
	s.standIn("check-web", `echo "checked $HOST" >>order; [ "$HOST" != b ]`)
	a := s.with("HOST=a").startShell(restart)
	s.untilExists("a.in")
	b := s.with("HOST=b").startShell(restart)
	s.untilWaiting("restart-web", 1)
	c := s.with("HOST=c").startShell(restart)
	s.untilWaiting("restart-web", 2)
	for _, host := range []string{"a", "b", "c"} {
		s.open(host)
	}
	a.wait().exits(0)
	b.wait().exits(1)
	c.wait().exits(75, "cooldown")
	s.hasLines("order", "down a", "checked a", "down b", "checked b")

	s.guard("reset", "restart-web").exits(0)
	s.with("HOST=c").sh(restart).exits(0)
}
