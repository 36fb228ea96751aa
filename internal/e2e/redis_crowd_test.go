package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/testkit/redistest"
)

// crowdedKey is the key k on Redis, at which the test plays a caller whose turn it is.
type crowdedKey struct{ *sandbox }

func newCrowdedKey(t *testing.T) crowdedKey {
	s := newSandbox(t)
	s.moveToRedis()
	return crowdedKey{s}
}

func (c crowdedKey) hash() string { return c.prefix + ":keys:{k}" }

func (c crowdedKey) keepTurn() { c.giveTurnTo("a.b.c") }

// giveTurnTo leaves the ticket's caller to find out by asking.
func (c crowdedKey) giveTurnTo(ticket string) {
	_, err := c.redis.Do("HSET", c.hash(), "turn", fmt.Sprint(ticket, " ", time.Now().Add(time.Hour).UnixMilli()))
	must(c.t, err)
}

func (c crowdedKey) field(name string) string {
	fields, _ := c.redis.Strings("HMGET", c.hash(), name)
	return strings.Join(fields, "")
}

func (c crowdedKey) untilQueued(count int) {
	c.until(fmt.Sprint(count, " callers wait for their turns"), func() bool { return strings.Count(c.field("turns"), `"`) == 2*count })
}

func TestWaitThatRunsOutInACrowdIsARefusal(t *testing.T) {
	slow(t)
	t.Parallel()
	c := newCrowdedKey(t)
	c.guard("run", "--key", "k", "true").exits(0)
	c.keepTurn()
	c.guard("run", "--key", "k", "--wait", "1s", "--on-store-error", "run", "touch", "ran").exits(75, "busy, other callers were still ahead")
	if c.exists("ran") || c.field("turns") != "" {
		t.Errorf("the call ran, or left the tickets %q", c.field("turns"))
	}
	c.hasHistory("k", "succeeded 0", "rejected busy")
}

func TestWaiterNeedsNoTurnToLeaveTheLine(t *testing.T) {
	slow(t)
	t.Parallel()
	c := newCrowdedKey(t)
	c.hold("first", "--key", "k")
	patient := c.start("run", "--key", "k", "--wait", "forever", "true")
	c.untilWaiting("k", 1)
	brief := c.start("run", "--key", "k", "--wait", "3s", "true")
	c.untilWaiting("k", 2)
	c.keepTurn()
	brief.wait().exits(75, "busy, held by")
	patient.signal(syscall.SIGTERM)
	patient.wait().diesOf(syscall.SIGTERM).silently()
	c.untilWaiting("k", 0)
	c.hasHistory("k", "rejected busy")
	_, err := c.redis.Do("HDEL", c.hash(), "turn")
	must(t, err)
}

func TestEndsThatAreHandedOverAreEachRecordedOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	const runs = 4
	c := newCrowdedKey(t)
	var started []*process
	for i := range runs {
		name := strconv.Itoa(i)
		started = append(started, c.start("run", "--key", "k", "--concurrency", "unlimited", "-c", gated(name)+"; exit "+name))
		c.until("the run holds the key", func() bool { return strings.Count(c.field("data"), `"command":`) == i+1 })
	}
	c.keepTurn()
	for i := range runs {
		c.open(strconv.Itoa(i))
	}
	c.untilQueued(runs)
	if running := len(c.status("k").Running); running != runs {
		t.Errorf("%d runs hold the key before their ends are recorded", running)
	}
	c.giveTurnTo(strings.Split(c.field("turns"), `"`)[1])
	for i, run := range started {
		run.wait().exits(i).silently()
	}
	c.hasHistory("k", "succeeded 0", "failed 1", "failed 2", "failed 3")
	if c.field("receipts-taken:next") == "" {
		t.Error("no end was handed over")
	}
}

func TestCrowdRecordsEveryEndOnce(t *testing.T) {
	t.Parallel()
	slow(t)
	f := newRedisFleet(t, redistest.Options{})
	f.proxy.Delay(20 * time.Millisecond)
	var started []*process
	for range 45 {
		started = append(started, f.far.start("run", "--key", "k", "--concurrency", "unlimited", "--limit", "100/1h", "true"))
	}
	for _, run := range started {
		run.wait().exits(0).silently()
	}
	f.near.hasHistory("k", slices.Repeat([]string{"succeeded 0"}, len(started))...)
}
