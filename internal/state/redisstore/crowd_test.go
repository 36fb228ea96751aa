package redisstore

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

var allPaused = state.Ref{Kind: state.Pauses, Name: "all", ReadOnly: true}

// runOnce makes the two updates of a run: it enters, with a look at the pause of all keys, and then leaves.
func runOnce(tb testing.TB, s *Store) {
	run := state.Occupant{ID: state.NewRunID()}
	_, enterErr := s.Update(tb.Context(), []state.Ref{k, allPaused}, enterAll(run))
	_, leaveErr := state.UpdateOne(tb.Context(), s, k, func(snapshot state.Snapshot) (state.Change, error) {
		change, err := increment(snapshot)
		change.Leave = []string{run.ID}
		return change, err
	})
	if enterErr != nil || leaveErr != nil {
		tb.Error(enterErr, leaveErr)
	}
}

func race(tb testing.TB, url string, racers int) {
	var crowd sync.WaitGroup
	for range racers {
		s, err := New(Options{URL: url})
		if err != nil {
			tb.Fatal(err)
		}
		crowd.Go(func() {
			defer s.Close()
			runOnce(tb, s)
		})
	}
	crowd.Wait()
}

func TestHundredRacersTakeTurns(t *testing.T) {
	slow(t)
	const racers = 100
	server, proxy := newProxied(t)
	proxy.Delay(5 * time.Millisecond)
	race(t, proxy.URL(), racers)
	// Retrying takes over 30. The allowance is for turns that lapse on a busy machine.
	if each := server.ScriptsRun() / racers; each > 20 {
		t.Errorf("each racer ran %d scripts", each)
	}
	wantCount(t, open(t, proxy.URL(), longLease), 2*racers)
}

func TestRacersOnOverlappingKeysAllGetIn(t *testing.T) {
	slow(t)
	server, proxy := newProxied(t)
	proxy.Delay(5 * time.Millisecond)
	a, b := pair[1], state.Ref{Kind: state.Keys, Name: "b"}
	sets := [][]state.Ref{{k}, {a, k}, {k, a}, {b, k}, {k, a, b}, {a}, {b, a}}
	const rounds = 10
	var crowd sync.WaitGroup
	for _, refs := range slices.Repeat(sets, rounds) {
		s := open(t, proxy.URL(), longLease)
		crowd.Go(func() {
			if _, err := s.Update(t.Context(), refs, enterAll(state.Occupant{ID: state.NewRunID(), Guard: pid.Self()})); err != nil {
				t.Error(err)
			}
		})
	}
	crowd.Wait()
	// Retrying takes over 30.
	if each := server.ScriptsRun() / (len(sets) * rounds); each > 12 {
		t.Errorf("each racer ran %d scripts", each)
	}
	wantCount(t, open(t, server.URL(), longLease), 5*rounds)
}

func TestRacersWhoMayNotSubscribeTakeTurnsToo(t *testing.T) {
	slow(t)
	t.Parallel()
	server := redistest.NewServer(t, redistest.Options{Config: []string{"user alice on >pw resetchannels ~* +@all"}})
	race(t, "redis://alice:pw@"+server.Address(), 20)
	wantCount(t, open(t, server.URL(), longLease), 40)
}

func TestRacersInACluster(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, steady)
	url := asGuard(t, cluster.URL(), cluster.Nodes...)
	race(t, url, 20)
	wantCount(t, open(t, url, longLease), 40)
}

// Such a database calls itself a single server, and yet keeps each script to one slot.
func TestRacersOnAShardedDatabaseBehindOneEndpoint(t *testing.T) {
	slow(t)
	t.Parallel()
	node := redistest.NewServer(t, redistest.Options{Config: []string{"cluster-enabled yes"}})
	claim := []string{"CLUSTER", "ADDSLOTS"}
	for slot := range 16384 {
		claim = append(claim, strconv.Itoa(slot))
	}
	do(t, node, claim...)
	await(t, "the node serves its slots", func() bool { return second(node.Do("EXISTS", kKey)) == nil })
	proxy := redistest.NewProxy(t, node)
	proxy.HideCluster()
	proxy.Delay(5 * time.Millisecond)
	race(t, proxy.URL(), 12)
	s := open(t, proxy.URL(), longLease)
	if wantCount(t, s, 24); s.router.clustered.Load() {
		t.Error("the store saw through the proxy")
	}
}

// BenchmarkCrowd starts callers at once, each with its own connection, and has each run once on one key.
func BenchmarkCrowd(b *testing.B) {
	for _, crowd := range []struct {
		racers   int
		distance time.Duration
	}{{25, 50 * time.Millisecond}, {100, 50 * time.Millisecond}, {200, 50 * time.Millisecond}, {100, 0}} {
		b.Run(fmt.Sprintf("%d at %v", crowd.racers, crowd.distance), func(b *testing.B) {
			server := redistest.NewServer(b, redistest.Options{})
			proxy := redistest.NewProxy(b, server)
			proxy.Delay(crowd.distance)
			for b.Loop() {
				race(b, proxy.URL(), crowd.racers)
			}
			callers := float64(b.N * crowd.racers)
			b.ReportMetric(float64(server.ScriptsRun())/callers, "scripts/caller")
			b.ReportMetric(float64(proxy.RoundTrips())/callers, "trips/caller")
		})
	}
}
