package e2e

import (
	"runtime"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/testkit/redistest"
)

// redisLease is short enough to outlast in a test, and long enough to keep on a busy machine.
const redisLease = 3 * time.Second

func (s *sandbox) holdLease(name string, lease time.Duration) *process {
	s.t.Helper()
	return s.hold(name, "--key", "k", "--lease", lease.String())
}

// staysBusy checks, for that long, that the holder runs and nobody else can.
func (s *sandbox) staysBusy(holder *process, span time.Duration) {
	s.t.Helper()
	for end := time.Now().Add(span); ; time.Sleep(redisLease / 10) {
		s.guard("run", "--key", "k", "true").exits(75, "busy")
		if !holder.running() {
			s.t.Fatalf("the holder has ended: %s", holder.wait())
		}
		if time.Now().After(end) {
			return
		}
	}
}

func TestRedisSlotIsKeptForManyLeasesAndFreedWithinOne(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	holder := f.far.holdLease("holder", redisLease)
	command := f.far.processIn("holder.in")
	f.near.staysBusy(holder, 3*redisLease)

	waiter := f.near.start("run", "--key", "k", "--wait", "forever", "true")
	f.near.untilWaiting("k", 1)
	holder.signal(syscall.SIGKILL)
	died := time.Now()
	waiter.wait().exits(0)
	if took := f.near.status("k").Last.StartedAt.Sub(died); took > redisLease+time.Second {
		t.Errorf("the slot was free %v after its host died", took)
	}
	if runtime.GOOS == "linux" && command.Liveness() != pid.Dead {
		t.Error("the command outlived its guard")
	}
}

func TestRedisKilledGuardTakesAllDescendantsWithIt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can promise this")
	}
	t.Parallel()
	s := newRedisFleet(t, redistest.Options{}).near
	s.write("inner", "#!/bin/sh\n"+gated("inner"))
	holder := s.start("run", "--key", "k", "-c", "./inner | cat")
	s.untilExists("inner.in")
	inner := s.processIn("inner.in")
	holder.signal(syscall.SIGKILL)
	s.until("the grandchild is dead", func() bool { return inner.Liveness() == pid.Dead })
}

func TestRedisKilledGuardTakesDescendantsOutsideItsOwnGroupWithIt(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can promise this")
	}
	t.Parallel()
	s := newRedisFleet(t, redistest.Options{}).near
	s.write("inner", "#!/bin/sh\n"+gated("$1"))
	s.write("outer", "#!/bin/sh\nguard run -c './inner piped | setsid ./inner detached' &\necho $! >guard.pid\n"+gated("outer"))
	s.onTerminal("./outer")
	s.untilExists("outer.in")
	s.untilExists("piped.in")
	s.untilExists("detached.in")
	piped, detached := s.processIn("piped.in"), s.processIn("detached.in")
	s.sendSignal(s.processIn("guard.pid").PID, syscall.SIGKILL)
	s.until("the grandchildren are dead", func() bool { return piped.Liveness() == pid.Dead && detached.Liveness() == pid.Dead })
	if s.processIn("outer.in").Liveness() != pid.Alive {
		t.Error("guard's caller was killed too")
	}
}

func TestRedisLeaseSurvivesABriefOutage(t *testing.T) {
	slow(t)
	t.Parallel()
	const lease = 2 * redisLease
	f := newRedisFleet(t, redistest.Options{Persist: true})
	holder := f.far.holdLease("holder", lease)
	f.proxy.Blackhole()
	f.near.staysBusy(holder, lease/4)
	f.proxy.Restore()
	f.near.staysBusy(holder, lease/2)
	must(t, f.server.Restart())
	f.near.staysBusy(holder, lease)

	// The command ends during a third outage, and that is recorded after it.
	f.proxy.Cut()
	command := f.far.processIn("holder.in")
	f.near.open("holder")
	f.near.until("the command has ended", func() bool { return command.Liveness() == pid.Dead })
	f.proxy.Restore()
	holder.wait().exits(0).silently()
	if status := f.near.status("k"); !status.Allowed || status.Last.Outcome != "succeeded" {
		t.Errorf("the status is %+v", status)
	}
}

func TestRedisLongOutageStopsTheCommandBeforeItsSuccessor(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	holder := f.far.start("run", "--key", "k", "--lease", redisLease.String(), "-c", "trap 'echo >termed' TERM; "+gated("holder"))
	f.far.untilExists("holder.in")
	command := f.far.processIn("holder.in")
	successor := f.near.start("run", "--key", "k", "--wait", "forever", "-c", gated("successor"))
	f.near.untilWaiting("k", 1)

	f.proxy.Blackhole()
	f.near.untilExists("successor.in")
	if command.Liveness() != pid.Dead || !f.far.exists("termed") {
		t.Errorf("when the successor started, the command was %v, with TERM sent = %v", command.Liveness(), f.far.exists("termed"))
	}
	f.proxy.Restore()
	holder.wait().exits(125, "lease")
	f.far.guard("run", "--key", "k", "true").exits(75, "busy")
	f.near.open("successor")
	successor.wait().exits(0).silently()
}

func TestRedisFrozenHolderStopsOnWakingAndFreesNothing(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	holder := f.far.holdLease("holder", redisLease)
	command := f.far.processIn("holder.in")
	holder.signal(syscall.SIGSTOP)
	successor := f.near.hold("successor", "--key", "k", "--wait", "forever")
	holder.signal(syscall.SIGCONT)
	holder.wait().exits(125, "lease", "another run may have started")
	if command.Liveness() != pid.Dead {
		t.Error("the command runs on")
	}
	f.far.staysBusy(successor, 0)
}

func TestRedisEvictionStopsTheHolderAndAdmitsOne(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	holder := f.far.holdLease("holder", redisLease)
	_, err := f.server.Do("DEL", redisKey)
	must(t, err)
	successor := f.near.holdLease("successor", time.Hour)
	holder.wait().exits(125, "lease")
	f.far.staysBusy(successor, 0)
}

// keepsSlotThrough checks that a holder and its waiter come through a change of servers, and nobody else gets in.
func (s *sandbox) keepsSlotThrough(lease time.Duration, change func()) {
	s.t.Helper()
	holder := s.holdLease("holder", lease)
	waiter := s.start("run", "--key", "k", "--lease", lease.String(), "--wait", "forever", "-c", "test -e holder.open")
	s.untilWaiting("k", 1)
	change()
	s.until("a newcomer is refused", func() bool { return s.guard("run", "--key", "k", "echo", "ran").prints("").status == 75 })
	s.open("holder")
	holder.wait().exits(0).silently()
	waiter.wait().exits(0).silently()
}

func TestRedisSentinelFailoverKeepsTheSlot(t *testing.T) {
	slow(t)
	t.Parallel()
	set := redistest.NewSentinelSet(t, redistest.Options{})
	newSandbox(t).hostOn(set.URL()).keepsSlotThrough(time.Minute, func() { must(t, set.Failover()) })
}

func TestRedisClusterFailoverKeepsTheSlot(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, redistest.Options{})
	_, node, err := cluster.Locate(redisKey)
	must(t, err)
	failover, err := cluster.AddReplica(node)
	must(t, err)
	bystander := cluster.Nodes[(node+1)%len(cluster.Nodes)]
	newSandbox(t).hostOn(bystander.URL()).keepsSlotThrough(time.Minute, func() { must(t, failover()) })
}

func TestRedisSlotMigrationKeepsTheSlot(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, steadyCluster)
	s := newSandbox(t).hostOn(cluster.URL())
	s.keepsSlotThrough(time.Minute, func() {
		finish, err := cluster.Migrate(redisKey)
		must(t, err)
		s.guard("run", "--key", "k", "true").exits(75)
		must(t, finish())
	})
}
