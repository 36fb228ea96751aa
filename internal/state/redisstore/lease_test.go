package redisstore

import (
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"guard/internal/state"
)

func TestLeaseOutlastsItsLengthAndEndsWithItsHost(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy := newProxied(t)
	host, other := open(t, server.URL(), shortLease), open(t, proxy.URL(), longLease)
	run := state.Occupant{ID: state.NewRunID()}
	presence := update(t, host, always(state.Change{Data: []byte(`{"n":1}`), Enter: &run}))
	if presence.Descriptor() != nil {
		t.Error("a lease has a descriptor")
	}
	returned := watch(t, other, run)
	awaitRenewal(t, presence, 2*shortLease)
	if proxy.RoundTrips() > 10 {
		t.Errorf("watching for two leases took %d round trips", proxy.RoundTrips())
	}
	wantCount(t, other, 1)

	host.Close()
	receive(t, "Watch", returned)
	if age := presence.(*lease).age(); age < shortLease-time.Millisecond {
		t.Errorf("the slot was free %v after its last renewal", age)
	}
	if snapshot := read(t, other); snapshot.Present(run) || snapshot.Data != nil {
		t.Errorf("present = %v and data = %s, want both gone", snapshot.Present(run), snapshot.Data)
	}
}

func TestRenewalResumesAfterABriefOutage(t *testing.T) {
	slow(t)
	t.Parallel()
	const lease = 2 * shortLease
	_, proxy := newProxied(t)
	_, presence := enter(t, open(t, proxy.URL(), lease))
	for _, fail := range []func(){proxy.Cut, proxy.Blackhole} {
		awaitRenewal(t, presence, 0)
		fail()
		time.Sleep(lease / 4)
		proxy.Restore()
	}
	awaitRenewal(t, presence, 0)
}

func TestLongOutageLosesTheLeaseBeforeItEnds(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy := newProxied(t)
	s, other := open(t, proxy.URL(), shortLease), open(t, server.URL(), longLease)
	run, presence := enter(t, s)
	proxy.Blackhole()

	killBy := receive(t, "the loss", presence.Lost())
	fields, err := server.Strings("HMGET", kKey, "lease:"+run.ID)
	must(t, err)
	ends, err := integers(fields[0][:len("1700000000000")])
	must(t, err)
	if margin := time.UnixMilli(ends[0]).Sub(killBy); margin < shortLease/20 || time.Until(killBy) <= 0 {
		t.Errorf("the command has %v to end, and must be dead %v before the lease ends", time.Until(killBy), margin)
	}

	receive(t, "Watch", watch(t, other, run))
	successor, _ := enter(t, other)
	proxy.Restore()
	leave(t, s, run)
	presence.Close()
	if holders := read(t, other).Holders(); len(holders) != 1 || !reflect.DeepEqual(holders[0], successor) {
		t.Errorf("the holders are %v, want only the successor", holders)
	}
}

func TestVanishedLeaseIsLostAtOnce(t *testing.T) {
	t.Parallel()
	for name, vanish := range map[string]func(run state.Occupant) []string{
		"evicted": func(state.Occupant) []string { return []string{"DEL", kKey} },
		"expired": func(run state.Occupant) []string { return []string{"HSET", kKey, "lease:" + run.ID, "1 "} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newServer(t)
			s := open(t, server.URL(), 2*shortLease)
			run, presence := enter(t, s)
			do(t, server, vanish(run)...)
			if grace := time.Until(receive(t, "the loss", presence.Lost())); grace > goneGrace {
				t.Errorf("the command has %v to end", grace)
			}
			if read(t, s).Present(run) {
				t.Error("renewal brought the lease back")
			}
		})
	}
}

func TestSuspendLosesTheLease(t *testing.T) {
	t.Parallel()
	s := open(t, newServer(t).URL(), longLease)
	var slept atomic.Int64
	s.uptime = func() time.Duration { return uptime() + time.Duration(slept.Load()) }
	_, presence := enter(t, s)
	slept.Store(int64(longLease))
	if grace := time.Until(receive(t, "the loss", presence.Lost())); grace > 0 {
		t.Errorf("after a whole lease asleep, the command has %v to end", grace)
	}
}

func TestSlowLeaveIsNotALoss(t *testing.T) {
	t.Parallel()
	_, proxy := newProxied(t)
	s := open(t, proxy.URL(), 3*shortLease)
	run, presence := enter(t, s)
	// Renewals go on while the reply is missing, and find the lease gone.
	proxy.SwallowReply(aCommit)
	proxy.SwallowReply(aCommit)
	leave(t, s, run)
	wantHeld(t, presence)
}

func TestWatchAndWakeupsSurviveAReconnection(t *testing.T) {
	t.Parallel()
	server, proxy := newProxied(t)
	direct, s := open(t, server.URL(), longLease), open(t, proxy.URL(), longLease)
	ahead, _ := enter(t, direct)
	own, presence := enter(t, s)
	wakeups, err := presence.Wakeups(t.Context())
	must(t, err)
	returned := watch(t, s, ahead)
	awaitChannels(t, server, 2)

	proxy.Cut()
	awaitChannels(t, server, 0)
	leave(t, direct, ahead)
	proxy.Restore()
	receive(t, "Watch", returned)
	receive(t, "the wakeup for one that may have been missed", wakeups)
	must(t, direct.Wake(t.Context(), k, own.ID))
	receive(t, "the wakeup", wakeups)

	presence.Close()
	awaitChannels(t, server, 0)
}

func TestWatchIsPacedDuringAnOutage(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	server.Kill()
	started := time.Now()
	receive(t, "Watch", watch(t, open(t, server.URL(), longLease), state.Occupant{ID: "x"}))
	if took := time.Since(started); took < pollInterval {
		t.Errorf("Watch returned after %v, so its caller would spin", took)
	}
}
