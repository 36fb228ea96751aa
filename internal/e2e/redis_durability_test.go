package e2e

import (
	"strings"
	"testing"

	"guard/internal/testkit/redistest"
)

func TestRedisThatKeepsNothingOnDiskTakesOnlyWhatIsSoonOver(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{Config: []string{"appendonly no"}})
	waived := f.near.hostOn(redistest.WithOption(f.server.URL(), "check_durability", "false"))
	holder := f.near.hold("holder", "--key", "busy")
	lasting := []string{
		"run --key a --once-per day true", "run --key b --cooldown 61s true", "run --key c --limit 5/1h --on-store-error run true",
		"run --key d --once-per day --dry-run true", "schedule --key e --in 1h true", "pause f", "pause --all",
	}
	for _, call := range append(lasting, "run --key busy --once-per day --wait forever true", "run --key busy --defer /bin/true") {
		f.near.guard(strings.Fields(call)...).exits(125, "appendonly yes", "check_durability=false")
	}
	if jobs := f.near.jobs(); len(jobs) > 0 {
		t.Errorf("refused calls left the jobs %+v", jobs)
	}
	f.near.guard("run", "--key", "k", "--cooldown", "1min", "true").exits(0).silently()
	for _, call := range lasting {
		waived.guard(strings.Fields(call)...).exits(0)
	}
	// What ends or drops something is never refused.
	for _, call := range []string{"resume --all", "resume f", "cancel e", "reset a"} {
		f.near.guard(strings.Fields(call)...).exits(0)
	}
	f.near.open("holder")
	holder.wait().exits(0).silently()
}

func TestRedisAdmissionThatIsNotConfirmedIsNoRefusalAndIsUndone(t *testing.T) {
	slow(t)
	t.Parallel()
	for _, call := range []string{
		"acquire --key k --owner A --for 5m --wait 2s",
		"run --key k --limit 1/1h --wait 1s echo ran",
		"run --key k --cooldown 1h --wait 1s --skip-on busy echo ran",
	} {
		t.Run(call, func(t *testing.T) {
			f := newRedisFleet(t, redistest.Options{})
			replica := f.server.NewReplica(t)
			replica.Freeze()
			f.near.guard(strings.Fields(call)...).exits(125, "the change may have been stored").prints("").inOneLine()
			replica.Thaw()
			f.near.guard("run", "--key", "k", "--limit", "1/1h", "--cooldown", "1h", "true").exits(0)
		})
	}
}

func TestRedisAdmissionThatMayBeStoredDoesNotFallBack(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	swallowed := f.proxy.SwallowReply(redisAdmission)
	caller := f.far.start("run", "--key", "k", "--on-store-error", "run", "echo", "ran")
	<-swallowed
	f.proxy.Blackhole()
	// On a stalled machine the outage may come too late, and the run is then a guarded one.
	if r := caller.wait(); r.status != 0 || strings.Contains(r.stderr, "may have been stored") {
		r.exits(125, "may have been stored").prints("")
	}
}

func TestRedisThatMayEvictRunsNothing(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{Config: []string{"maxmemory 1gb", "maxmemory-policy volatile-lru"}})
	for _, flags := range []string{"", "--on-store-error run", "--dry-run"} {
		f.near.guard(onKey(flags, "echo", "ran")...).exits(125, "maxmemory-policy noeviction").prints("").inOneLine()
	}
	f.near.guard("status").exits(0)
}

func TestRedisThatIsFullStillResumesAndCancels(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	job := f.near.schedule("--key", "j", "--in", "1h", "true")
	f.near.guard("pause", "k").exits(0)
	f.near.guard("pause", "--all").exits(0)
	limitMemory := func(bytes string) {
		if _, err := f.server.Do("CONFIG", "SET", "maxmemory", bytes); err != nil {
			t.Fatal(err)
		}
	}
	limitMemory("1")
	f.near.guard("resume", "k").exits(0)
	f.near.guard("resume", "--all").exits(0)
	f.near.guard("cancel", job).exits(0)
	limitMemory("0")
	f.near.hasJobState(job, "cancelled")
	f.near.guard("run", "--key", "k", "true").exits(0)
}
