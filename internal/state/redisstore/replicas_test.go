package redisstore

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

// unconfirmed starts an update, and returns once a master has applied it and has twice been asked to wait for its replicas.
func unconfirmed(ctx context.Context, t *testing.T, s *Store, master *redistest.Server, edit state.Edit) <-chan error {
	t.Helper()
	before, done := master.Calls("wait"), make(chan error, 1)
	go func() { done <- second(state.UpdateOne(ctx, s, k, edit)) }()
	await(t, "the update waits for replicas", func() bool { return len(done) > 0 || master.Calls("wait") >= before+2 })
	if len(done) > 0 {
		t.Fatalf("the update ended with %v, though a replica lacks it", <-done)
	}
	return done
}

func TestChangeWaitsForEveryReplica(t *testing.T) {
	slow(t)
	t.Parallel()
	master := newServer(t)
	lagging, healthy := master.NewReplica(t), master.NewReplica(t)
	s := open(t, asGuard(t, master.URL(), master), longLease)
	update(t, s, increment)
	wantCount(t, open(t, healthy.URL(), longLease), 1)

	lagging.Freeze()
	done := unconfirmed(t.Context(), t, s, master, increment)
	lagging.Thaw()
	must(t, receive(t, "the update", done))
	wantCount(t, open(t, lagging.URL(), longLease), 2)

	lagging.Freeze()
	update(t, open(t, waived(master.URL()), longLease), increment)
	if master.ReplicaLag() > replicaSilence {
		t.Error("the update waited for the replica, though the URL says not to")
	}
}

func TestSilentReplicaHoldsUpChangesOnlyUntilItCountsAsDead(t *testing.T) {
	slow(t)
	t.Parallel()
	master := newServer(t)
	master.NewReplica(t).Freeze()
	// The lease is far shorter than the wait, and must be whole after it.
	s := open(t, master.URL(), 2*shortLease)
	run, presence := enter(t, s)
	if lag := master.ReplicaLag(); lag < replicaSilence {
		t.Errorf("the replica was given up after %v", lag)
	}
	awaitRenewal(t, presence, 0)
	waits := master.Calls("wait")
	leave(t, s, run)
	if wantCount(t, s, 1); master.Calls("wait") != waits {
		t.Error("a later change waited for the dead replica")
	}
}

func TestAdmissionThatIsNotConfirmedSaysSoAndKeepsNoSlot(t *testing.T) {
	slow(t)
	t.Parallel()
	master := newServer(t)
	master.NewReplica(t).Freeze()
	s, run := open(t, master.URL(), longLease), state.Occupant{ID: "x", Guard: pid.Self()}
	ctx, cancel := context.WithCancelCause(t.Context())
	done := unconfirmed(ctx, t, s, master, always(state.Change{Enter: &run}))
	cancel(errTerminated)
	if err := receive(t, "the update", done); !errors.Is(err, errTerminated) || !errors.Is(err, state.ErrUnconfirmed) {
		t.Errorf("got %v, want the context's cause and that the change may be stored", err)
	}
	await(t, "the lease is given back", func() bool { return !read(t, s).Present(run) })
}

func TestOnlyAChangeThatMayBeStoredSaysSo(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy := newProxied(t)
	s := open(t, proxy.URL(), longLease)
	err := second(state.UpdateOne(t.Context(), s, k, func(snapshot state.Snapshot) (state.Change, error) {
		proxy.Blackhole()
		return increment(snapshot)
	}))
	wantOutage(t, err, "may have been stored")

	do(t, server, "CONFIG", "SET", "maxmemory", "1")
	for _, url := range []string{proxy.URL(), server.URL()} {
		if err := changeAt(t, url, brief); !errors.Is(err, state.ErrUnavailable) || errors.Is(err, state.ErrUnconfirmed) {
			t.Errorf("got %v, want an outage in which nothing was stored", err)
		}
	}
}

// patientSet has sentinels that take no server for dead on a busy machine.
func patientSet(t *testing.T) *redistest.SentinelSet {
	t.Helper()
	set := redistest.NewSentinelSet(t, redistest.Options{})
	for _, sentinel := range set.Sentinels {
		do(t, sentinel, "SENTINEL", "SET", redistest.MasterSet, "down-after-milliseconds", "30000")
	}
	return set
}

func TestPlannedFailoverLosesNoChange(t *testing.T) {
	slow(t)
	t.Parallel()
	set := patientSet(t)
	// This one goes on confirming the old master's changes, after the other has been promoted.
	do(t, set.Master.NewReplica(t), "CONFIG", "SET", "replica-priority", "0")
	for _, sentinel := range set.Sentinels {
		do(t, sentinel, "SENTINEL", "RESET", redistest.MasterSet)
	}
	await(t, "the sentinels know both replicas", func() bool {
		said, _ := open(t, set.URL(), longLease).router.askSentinels(time.Second, time.Second)
		return said != nil && said.linked == 2
	})
	url, switched := set.URL(), make(chan error, 1)
	lasting := open(t, url, longLease)
	go func() { switched <- set.Switchover() }()
	acknowledged := 0
	for len(switched) == 0 {
		update(t, lasting, increment)
		update(t, open(t, url, longLease), increment)
		acknowledged += 2
		time.Sleep(20 * time.Millisecond)
	}
	must(t, <-switched)
	wantCount(t, open(t, set.Master.URL(), longLease), acknowledged)
}

func TestMasterThatCameBackEmptyIsNotBelievedThatAChangeWasNeverMade(t *testing.T) {
	slow(t)
	t.Parallel()
	set := patientSet(t)
	lagging := set.Master.NewReplica(t)
	lagging.Freeze()
	done := unconfirmed(t.Context(), t, open(t, set.URL(), longLease), set.Master, increment)
	await(t, "the other replica has the change", func() bool { return do(t, set.Replica, "EXISTS", kKey) == 1 })
	// With this it cannot copy the empty master.
	do(t, set.Replica, "CONFIG", "SET", "masterauth", "wrong")
	lagging.Kill()
	set.Master.Kill()
	// From then on, a server that does not know the change refuses it.
	time.Sleep(commitWindow)
	must(t, set.Master.Restart())
	await(t, "the empty master has answered", func() bool { return set.Master.Calls("wait") > 0 || len(done) > 0 })
	do(t, set.Sentinels[0], "SENTINEL", "FAILOVER", redistest.MasterSet)
	must(t, receive(t, "the update", done))
	wantCount(t, open(t, set.Replica.URL(), longLease), 1)
}

func TestMissingReplicaIsGivenUpOnlyWhenEnoughSentinelsAgree(t *testing.T) {
	slow(t)
	t.Parallel()
	set := redistest.NewSentinelSet(t, redistest.Options{})
	s := open(t, set.URL(), longLease)
	set.Replica.Kill()
	update(t, s, increment)

	// The master cannot tell this from a partition, beyond which the replica has taken over.
	set.Sentinels[1].Kill()
	set.Sentinels[2].Kill()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if err := second(state.UpdateOne(ctx, s, k, increment)); !errors.Is(err, state.ErrUnconfirmed) {
		t.Errorf("got %v, want a change that is not confirmed", err)
	}
	must(t, set.Sentinels[1].Restart())
	update(t, s, increment)
}

func TestClusterWaitsForAReplicaThatItHasNotGivenUp(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, steady)
	slot, node, err := cluster.Locate(kKey)
	must(t, err)
	_, err = cluster.AddReplica(node)
	must(t, err)
	master := cluster.Nodes[node]
	s := open(t, asGuard(t, master.URL(), master), longLease)
	update(t, s, increment)
	await(t, "the cluster lists the replica", func() bool {
		results, err := s.router.links.send(master.Address(), time.Second, []string{"CLUSTER", "SLOTS"})
		return err == nil && first(replicasOfSlot(uint16(slot), results[0])) == 1
	})

	// The master now has no replica to wait for, as in a partition.
	do(t, master, "ACL", "SETUSER", "default", "-psync", "-sync")
	do(t, master, "CLIENT", "KILL", "TYPE", "replica")
	done := unconfirmed(t.Context(), t, s, master, increment)
	// SYNC stays forbidden, as a replica that has fallen back to it never confirms anything.
	do(t, master, "ACL", "SETUSER", "default", "+psync")
	must(t, receive(t, "the update", done))
	wantCount(t, s, 2)
}

func first[T any](value T, _ error) T { return value }

func TestReplicasAreReadFromInfo(t *testing.T) {
	info := map[string]string{}
	for line := range strings.FieldsSeq(`slave0:ip=::1,port=1,state=wait_bgsave,offset=0,lag=0
		slave1:ip=b,port=2,state=online,offset=90,lag=11,type=replica
		slave2:ip=c,port=3,state=online,offset=99,lag=1
		slave3:ip=d,port=4,state=online,offset=0,lag=0
		slave4:ip=e,port=5,state=online,offset=100,lag=0`) {
		name, value, _ := strings.Cut(line, ":")
		info[name] = value
	}
	s := open(t, "redis://unused.invalid", longLease)
	for waited, want := range map[time.Duration]int{0: 2, replicaSilence: 1} {
		if have, lacking := s.countCopies(parseReplicas(info), 100, waited); have != 1 || lacking != want {
			t.Errorf("after %v, %d have the change and %d lack it, want 1 and %d", waited, have, lacking, want)
		}
	}
}
