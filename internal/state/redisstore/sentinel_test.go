package redisstore

import (
	"strings"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

// failoverLease leaves time for an election that needs several rounds.
const failoverLease = 30 * time.Second

// survive checks that a holder, its wakeups and its watcher all carry on after a failover.
func survive(t *testing.T, url string, lease time.Duration, failover func() error) {
	t.Helper()
	s, other := open(t, url, lease), open(t, url, lease)
	run, presence := enter(t, s)
	_, waiting := enter(t, other)
	wakeups, err := presence.Wakeups(t.Context())
	must(t, err)
	returned := watch(t, other, run)
	awaitRenewal(t, waiting, 0)

	must(t, failover())
	update(t, s, increment)
	receive(t, "the wakeup after a reconnection", wakeups)
	awaitRenewal(t, presence, 0)
	must(t, other.Wake(t.Context(), k, run.ID))
	receive(t, "the wakeup", wakeups)
	if snapshot := read(t, other); !snapshot.Present(run) || countIn(snapshot) != 3 {
		t.Errorf("after the failover, present = %v and data = %s", snapshot.Present(run), snapshot.Data)
	}
	leave(t, s, run)
	receive(t, "Watch", returned)
}

func TestSentinelFailover(t *testing.T) {
	slow(t)
	t.Parallel()
	set := redistest.NewSentinelSet(t, redistest.Options{})
	survive(t, set.URL(), failoverLease, set.Failover)
}

func TestHolderLeavesADeposedMaster(t *testing.T) {
	slow(t)
	t.Parallel()
	const lease = 5 * time.Second
	set := redistest.NewSentinelSet(t, redistest.Options{})
	run, presence := enter(t, open(t, set.URL(), lease))
	must(t, set.Switchover())
	promoted := open(t, set.Master.URL(), longLease)
	// The old master would go on confirming renewals that the new one never hears of.
	for end := time.Now().Add(lease); time.Now().Before(end); awaitRenewal(t, presence, 0) {
		if !read(t, promoted).Present(run) {
			t.Fatal("the lease ran out on the new master while its holder went on")
		}
	}
}

func TestSentinelFaultsAndMistakes(t *testing.T) {
	slow(t)
	t.Parallel()
	set := redistest.NewSentinelSet(t, redistest.Options{Password: secret})
	sentinel := set.Sentinels[0]
	wantMistake(t, try(t, Options{URL: strings.Replace(set.URL(), "master_set=main", "master_set=mian", 1)}), `no master named "mian"`)
	wantMistake(t, try(t, Options{URL: sentinel.URL() + "?master_set=main"}), "sentinel_password")
	wantMistake(t, try(t, Options{URL: sentinel.URL()}), "add master_set")
	wantMistake(t, open(t, sentinel.URL(), longLease).Each(t.Context(), state.Keys, nil), "add master_set")
	wantMistake(t, try(t, Options{URL: newServer(t).URL() + "?master_set=main"}), "not a sentinel")

	do(t, sentinel, "ACL", "SETUSER", "guard", "on", ">pw", "+sentinel|get-master-addr-by-name", "+sentinel|master", "+sentinel|replicas")
	must(t, try(t, Options{URL: sentinel.URL() + "?master_set=main&sentinel_username=guard&sentinel_password=pw"}))

	sentinel.Freeze()
	set.Sentinels[1].Kill()
	connected := open(t, set.URL(), longLease)
	update(t, connected, increment)
	set.Sentinels[2].Freeze()
	wantUpdateOutage(t, open(t, set.URL(), longLease), "Redis at")
	update(t, connected, increment)
}
