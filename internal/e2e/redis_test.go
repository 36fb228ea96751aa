package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"guard/internal/testkit/redistest"
)

// redisKey is where Redis keeps the key k, and redisAdmission is in each request that takes a slot.
const (
	redisKey       = "guard:keys:{k}"
	redisAdmission = `"enter":`
)

// raceOnRedis starts callers of one key together, and checks that exactly the quota runs and the rest are refused.
func raceOnRedis(hosts []*sandbox, callers, quota int, flags ...string) {
	s := hosts[0]
	s.t.Helper()
	var racers []*process
	for i := range callers {
		// A crowd must not starve the proxy and the server, which would be a real outage. Linux
		// shares the CPU out by session first, so being nice counts only in the tests' own.
		cmd := hosts[i%len(hosts)].command("nice", slices.Concat([]string{"-n", "10", "guard", "run", "--key", "k"}, flags, []string{"-c", "echo >>runs ran"})...)
		cmd.SysProcAttr = nil
		racers = append(racers, s.launch(cmd))
	}
	admitted := 0
	for _, racer := range racers {
		if r := racer.wait(); r.status == 0 {
			r.silently()
			admitted++
		} else {
			r.exits(75)
		}
	}
	if runs := len(s.lines("runs")); runs != quota || admitted != quota {
		s.t.Errorf("%d ran and %d exited 0, want %d", runs, admitted, quota)
	}
}

func TestRedisRunsACopiedCrontabOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	authority := redistest.NewAuthority(t)
	for name, start := range map[string]func(*testing.T) string{
		"socket":   func(t *testing.T) string { return "unix://" + redistest.NewServer(t, redistest.Options{}).Socket() },
		"TLS":      func(t *testing.T) string { return redistest.NewServer(t, redistest.Options{TLS: authority}).URL() },
		"Sentinel": func(t *testing.T) string { return redistest.NewSentinelSet(t, redistest.Options{Password: "pw"}).URL() },
		"Cluster":  func(t *testing.T) string { return redistest.NewCluster(t, steadyCluster).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, url := newSandbox(t), start(t)
			raceOnRedis([]*sandbox{s.hostOn(url), s.hostOn(url)}, 10, 1, "--cooldown", "1h")
			if status := s.hostOn(url).status("k"); status.Reason != "cooldown" || status.Last == nil || status.Last.Outcome != "succeeded" {
				t.Errorf("a third host sees %+v", status)
			}
		})
	}
}

// steadyCluster stays up on a busy machine.
var steadyCluster = redistest.Options{Config: []string{"cluster-node-timeout 15000"}}

func TestRedisAdmitsExactlyTheQuotaOfAHundredRacers(t *testing.T) {
	slow(t)
	for _, c := range []struct {
		delay time.Duration
		quota int
	}{{0, 10}, {5 * time.Millisecond, 10}, {5 * time.Millisecond, 100}} {
		t.Run(fmt.Sprintf("%d with %v", c.quota, c.delay), func(t *testing.T) {
			f := newRedisFleet(t, redistest.Options{})
			f.proxy.Delay(c.delay)
			raceOnRedis([]*sandbox{f.far}, 100, c.quota, "--concurrency", "unlimited", "--limit", fmt.Sprint(c.quota, "/1h"))
		})
	}
}

func TestRedisLostReplyRunsAndChargesOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	for runs, lose := range []func() <-chan struct{}{
		func() <-chan struct{} { return f.proxy.DropReply(redisAdmission) },
		func() <-chan struct{} { return f.proxy.SwallowReply(redisAdmission) },
		func() <-chan struct{} { return f.proxy.DropReply(`"leave":`) },
	} {
		lost := lose()
		f.far.guard("run", "--key", "k", "--limit", "9/1h", "-c", "echo ran").exits(0).prints("ran\n").silently()
		select {
		case <-lost:
		default:
			t.Fatal("no reply was lost")
		}
		status, history := f.near.status("k"), f.near.history("k")
		if !status.Allowed || status.Limits[0].Remaining != 8-runs || len(history) != runs+1 {
			t.Fatalf("after %d runs, the status is %+v and the history %+v", runs+1, status, history)
		}
	}
}

func TestRedisHostWithAFastClockGainsNothing(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	// By the host's own clock, every stamp of the server's is ten seconds older than it is.
	f.proxy.ShiftClock(-10 * time.Second)
	call := []string{"run", "--key", "k", "--limit", "1/9s", "--wait", "forever", "true"}
	began := time.Now()
	f.far.guard(call...).exits(0)
	f.far.guard(call...).exits(0)
	if took := time.Since(began); took < 9*time.Second {
		t.Errorf("two runs of 1/9s took %v", took)
	}
}

func TestRedisHostWithASlowClockKeepsTheServersTime(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.proxy.ShiftClock(time.Hour)
	f.far.guard("run", "--key", "k", "--cooldown", "1s", "true").exits(0)
	f.far.guard("run", "--key", "k", "--cooldown", "1s", "--wait", "1min", "true").exits(0)
	if ahead := time.Until(f.far.status("k").Last.FinishedAt); ahead < 55*time.Minute {
		t.Errorf("the run is stamped %v ahead of this host, want an hour", ahead)
	}
}

func TestRedisWaitersKeepTheirOrderAndKeepQuiet(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	holder := f.near.hold("holder", "--key", "k", "--lease", "1h")
	var waiters []*process
	var want []string
	for i := range 6 {
		host := []*sandbox{f.far, f.near}[i%2]
		want = append(want, strconv.Itoa(i))
		waiters = append(waiters, host.start("run", "--key", "k", "--lease", "1h", "--wait", "forever", "-c", "echo >>order "+want[i]))
		f.near.untilWaiting("k", i+1)
	}
	f.near.until("the waiters ask nothing for a second", func() bool {
		before := f.proxy.RoundTrips()
		time.Sleep(time.Second)
		return f.proxy.RoundTrips() == before
	})
	f.near.open("holder")
	for _, p := range append(waiters, holder) {
		p.wait().exits(0).silently()
	}
	if got := f.near.lines("order"); !slices.Equal(got, want) {
		t.Errorf("the waiters ran in the order %v", got)
	}
}

func TestRedisOutageFollowsOnStoreError(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, fail := range map[string]func(*redistest.Server){"down": (*redistest.Server).Kill, "frozen": (*redistest.Server).Freeze} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newRedisFleet(t, redistest.Options{})
			fail(f.server)
			call := func(flags ...string) result {
				return f.near.guard(slices.Concat([]string{"run", "--key", "k", "--cooldown", "1h"}, flags, []string{"echo", "ran"})...)
			}
			call("--on-failure", "echo >hook $GUARD_OUTCOME").exits(125, f.server.Address()).prints("")
			if outcome := f.near.read("hook"); outcome != "error\n" {
				t.Errorf("the hook was told %q", outcome)
			}
			call("--on-store-error", "local").exits(0, "unavailable").prints("ran\n")
			call("--on-store-error", "local").exits(75, "unavailable", "cooldown").prints("")
			call("--on-store-error", "run").exits(0, "unavailable").prints("ran\n")
		})
	}
}

func TestRedisMistakeNeverFallsBackOrShowsThePassword(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t, redistest.Options{Password: "right"})
	s, address := newSandbox(t), server.Address()
	for url, advice := range map[string]string{
		"redis://" + address:                    "GUARD_REDIS_PASSWORD",
		"redis://:hunter2@" + address:           "WRONGPASS",
		"redis://:right@" + address + "/99":     "DB index",
		"rediss://:hunter2@" + address:          "redis://",
		"redis://:hunter2/x@" + address:         "percent-encode",
		"redis://:hunter2@" + address + "?dbb=": `unknown option "dbb"`,
		"hunter2@" + address:                    "must start with",
	} {
		r := s.guard("run", "--redis", url, "--on-store-error", "run", "echo", "ran").exits(125, advice).prints("")
		if strings.Contains(r.stderr, "hunter2") {
			t.Errorf("the password shows in %s", r)
		}
	}
	s.with("GUARD_REDIS_PASSWORD=right").guard("run", "--redis", "redis://"+address, "echo", "ran").exits(0).prints("ran\n").silently()
}

func TestRedisKeysAreAdministeredFromAnyHost(t *testing.T) {
	slow(t)
	t.Parallel()
	s, cluster := newSandbox(t), redistest.NewCluster(t, steadyCluster)
	one, other := s.hostOn(cluster.Nodes[0].URL()), s.hostOn(cluster.Nodes[1].URL())
	for _, key := range []string{"k", "a", "b", "{c}", "d*"} {
		one.guard("run", "--key", key, "--cooldown", "1h", "true").exits(0)
	}
	one.guard("run", "--key", "fleeting", "--forget-after", "0", "true").exits(0)
	s.hostOn(cluster.URL()+"?prefix=other").guard("run", "--key", "k", "--cooldown", "1h", "true").exits(0)
	other.until("five keys are left", func() bool { return len(decoded[[]keyStatus](other.guard("status", "--json"))) == 5 })

	other.guard("check", "k", "--success-within", "1h").exits(0)
	other.guard("reset", "k").exits(0)
	other.guard("pause", "k").exits(0)
	one.guard("run", "--key", "k", "true").exits(75, "paused")
	waiter := one.start("run", "--key", "k", "--wait", "forever", "true")
	other.untilWaiting("k", 1)
	other.guard("resume", "k").exits(0)
	waiter.wait().exits(0)

	holder := one.hold("holder", "--key", "k")
	other.guard("prune", "--idle", "0").exits(0)
	other.guard("run", "--key", "k", "true").exits(75, "busy")
	if metrics := other.guard("metrics").exits(0); !strings.Contains(metrics.stdout, `key="k"`) {
		t.Errorf("the key is missing from %s", metrics)
	}
	s.open("holder")
	holder.wait().exits(0)
}
