// Package redisstore keeps guard's state in Redis, so that many hosts share it.
//
// A record is one hash, which also holds its leases, logs and output: expiry, eviction and slot
// migration take all of it or none. An update reads the hash with the server's time, decides in Go,
// and commits if the revision is unchanged. Every request may be sent twice without harm, which is
// what lets exchange retry after a lost reply. Callers whose commits conflict take turns: see turn.go.
// A commit counts only once the replicas have it (replicas.go), and a server that would forget it is refused (durability.go).
//
// rueidis speaks the protocol on each connection, and router chooses the connection. Under a layer of
// about 200 lines, the Sentinel and Cluster clients of rueidis 1.0.80 pass this package's outage tests too.
// They are not used, as they were measured to do worse in three ways:
//
//   - They need more permissions: ROLE, SENTINEL SENTINELS and, on Redis 8, CLUSTER SHARDS.
//   - They believe the first sentinel that answers. One that has missed a failover leads them to the old master.
//   - They take two more round trips to find the master of a Sentinel set.
package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"guard/internal/state"
)

const (
	// DefaultLease lets a run outlast a failover with the default settings of Sentinel and Cluster.
	DefaultLease = 2 * time.Minute
	// MinLease is the least Options.Lease.
	MinLease = time.Second
	// maxWaiterLease bounds the lease of a waiter or a worker. Either loses little with it, and holds up others while it lasts.
	maxWaiterLease = 15 * time.Second
)

// Options says where the server is, and how to hold a presence there.
type Options struct {
	// URL starts with redis://, rediss:// or unix://.
	URL string
	// Password is used when the URL has none.
	Password string
	// Lease is how long a silent run stays present. Zero means DefaultLease.
	Lease time.Duration
}

// Store is a state.Store on a Redis server, Sentinel set or Cluster.
type Store struct {
	layout layout
	lease  time.Duration
	router *router
	// uptime is this host's clock for leases. Unlike Go's monotonic clock, it counts a suspend.
	uptime func() time.Duration

	// open ends at Close, and all background work with it.
	open  context.Context
	close context.CancelFunc

	turns turnListener

	mu   sync.Mutex
	held map[leaseName]*lease
}

var _ state.Store = (*Store)(nil)

// New checks the options. It does not connect: the first use does.
func New(options Options) (*Store, error) {
	length := cmp.Or(options.Lease, DefaultLease)
	if length < MinLease {
		return nil, fmt.Errorf("a lease of %v is too short: the least is %v", length, MinLease)
	}
	target, err := parseURL(options.URL)
	if err != nil {
		return nil, fmt.Errorf("bad Redis URL: %w", err)
	}
	target.server.password = cmp.Or(target.server.password, options.Password)

	s := &Store{layout: newLayout(target.prefix), lease: length, uptime: uptime, held: map[leaseName]*lease{}}
	s.turns.id = state.NewRunID()
	s.open, s.close = context.WithCancel(context.Background())
	s.router = newRouter(s.open, target, s.renewalInterval())
	return s, nil
}

// renewalInterval is that of the shortest lease, and so the pace at which a broken or deposed server is noticed.
func (s *Store) renewalInterval() time.Duration {
	return min(s.lease, maxWaiterLease) / renewalsPerLease
}

// Close drops every connection at once. Leases that are still held run out by themselves.
func (s *Store) Close() {
	s.close()
	s.router.close()
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
