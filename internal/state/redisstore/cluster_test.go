package redisstore

import (
	"slices"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

// steady keeps a cluster up on a busy machine, where no failover is wanted.
var steady = redistest.Options{Config: []string{"cluster-node-timeout 15000"}}

func TestSlotsAgreeWithTheServer(t *testing.T) {
	t.Parallel()
	node := redistest.NewServer(t, redistest.Options{Config: []string{"cluster-enabled yes"}})
	for _, key := range []string{"", "a", kKey, "a{}b{c}", "a{{b}}", "a{b", "\xff\x00é", "guard:{queue}:agenda"} {
		if got, want := slotOf(key), do(t, node, "CLUSTER", "KEYSLOT", key); int64(got) != want {
			t.Errorf("slotOf(%q) = %d, want %d", key, got, want)
		}
	}
}

func TestMastersWithoutSlots(t *testing.T) {
	const table = `a 10.0.0.1:7001@17001,one myself,master - 0 0 1 connected 0-16383 [5->-b]
b 10.0.0.2:7002@17002,two,shard-id=b master - 0 0 0 connected [5-<-a]
c ::3:7003@17003 master - 0 0 0 connected
d 10.0.0.4:7004@17004 master,fail - 0 0 2 disconnected
e 10.0.0.5:7005@17005 slave a 0 0 1 connected
`
	for byName, want := range map[bool][]string{false: {"10.0.0.2:7002", "[::3]:7003"}, true: {"two:7002", "[::3]:7003"}} {
		if got := mastersWithoutSlots("one:7001", table, byName); !slices.Equal(got, want) {
			t.Errorf("by name = %v: got %q, want %q", byName, got, want)
		}
	}
}

func TestSlotMigration(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, steady)
	url := asGuard(t, cluster.URL(), cluster.Nodes...)
	s, other := open(t, url, shortLease), open(t, url, longLease)
	run, presence := enter(t, s)
	returned := watch(t, other, run)

	finish, err := cluster.Migrate(kKey)
	must(t, err)
	update(t, other, increment)
	awaitRenewal(t, presence, 0)
	must(t, finish())
	update(t, other, increment)
	awaitRenewal(t, presence, 0)

	var counts []int
	must(t, other.Each(t.Context(), state.Keys, func(snapshot state.Snapshot) error {
		counts = append(counts, countIn(snapshot))
		return nil
	}))
	if len(counts) != 1 || counts[0] != 3 {
		t.Errorf("the records count %v, want one of 3", counts)
	}
	leave(t, s, run)
	receive(t, "Watch", returned)
}

func TestQueueWorksWhileItsSlotMoves(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, steady)
	s, due := open(t, asGuard(t, cluster.URL(), cluster.Nodes...), longLease), time.Now().Add(-time.Hour)
	change := func(job string, change state.Change) {
		t.Helper()
		change.Data, change.Keep = []byte("{}"), state.Forever
		must(t, second(state.UpdateOne(t.Context(), s, state.Ref{Kind: state.Jobs, Name: job}, always(change))))
	}
	add := func(job string) { change(job, state.Change{Enqueue: due, List: []state.Member{{List: "l", Job: job}}}) }
	end := func(job string) {
		change(job, state.Change{Dequeue: due, Unlist: []state.Member{{List: "l", Job: job}}})
	}
	want := func(jobs ...string) {
		t.Helper()
		entries, _, err := s.Due(t.Context())
		must(t, err)
		listed, err := s.Listed(t.Context(), "l")
		if err != nil || !slices.Equal(listed, jobs) || !slices.EqualFunc(entries, jobs, func(e state.DueJob, job string) bool { return e.Job == job }) {
			t.Fatalf("%v are due and %q listed (%v), want %q", entries, listed, err, jobs)
		}
	}
	add("a")
	_, owner, err := cluster.Locate(s.layout.dueIndex())
	must(t, err)
	heir := (owner + 1) % len(cluster.Nodes)

	must(t, cluster.OpenMigration(s.layout.dueIndex(), heir))
	add("b")
	add("c")
	end("b")
	want("a", "c")

	finish, err := cluster.MigrateTo(s.layout.dueIndex(), heir)
	must(t, err)
	add("d")
	end("a")
	want("c", "d")
	must(t, finish())
	want("c", "d")
}

func TestClusterFailover(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, redistest.Options{})
	_, node, err := cluster.Locate(kKey)
	must(t, err)
	failover, err := cluster.AddReplica(node)
	must(t, err)
	// The only node that the URL names is the one that dies.
	survive(t, cluster.Nodes[node].URL(), failoverLease, failover)
}

func TestClusterAddresses(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, steady)
	_, refusal := cluster.Nodes[0].Do("SELECT", "1")
	wantMistake(t, try(t, Options{URL: cluster.URL() + "/1"}), refusal.Error())
	for _, node := range cluster.Nodes {
		must(t, try(t, Options{URL: node.URL()}))
	}
	_, owner, err := cluster.Locate(kKey)
	must(t, err)
	frozen, live := cluster.Nodes[(owner+1)%3], cluster.Nodes[(owner+2)%3]
	frozen.Freeze()
	wantCount(t, open(t, frozen.URL()+"?addr="+live.Address(), longLease), 3)
}
