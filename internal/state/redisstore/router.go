package redisstore

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// router knows which server holds a key. Given one address, it tries that at no extra cost.
// In a cluster it keeps no table of slots: it asks any node, and remembers where it was redirected.
type router struct {
	target target
	open   context.Context
	links  *links
	// bulk carries large requests, so that none holds up a renewal.
	bulk      *links
	sentinels *links
	interval  time.Duration
	// silence is how long a server may say nothing before its connection is given up.
	silence time.Duration
	// reached is set once a server has answered, which proves the URL right.
	reached   atomic.Bool
	clustered atomic.Bool
	// replicated is set once a server is known to have replicas, and so may fail over.
	replicated atomic.Bool
	following  sync.Once

	mu sync.Mutex
	// home takes every key that has not been redirected.
	home string
	// stale asks that home be found again before the next request.
	stale bool
	// epoch numbers the latest failover that a sentinel has told of.
	epoch int64
	// knownReplicas is how many the sentinels know of, dead or alive.
	knownReplicas int
	// moved and nodes are what is known of a cluster.
	moved map[uint16]string
	nodes []string
}

// newRouter takes the interval between renewals, and leaves time for several attempts within a lease.
func newRouter(open context.Context, t target, interval time.Duration) *router {
	r := &router{
		target:   t,
		open:     open,
		interval: interval,
		silence:  min(max(interval, 300*time.Millisecond), noticeWithin/2),
		stale:    !t.isOneAddress(),
		moved:    map[uint16]string{},
		nodes:    slices.Clone(t.addresses),
	}
	r.links, r.bulk = newLinks(open, t, t.server, r.acceptServer), newLinks(open, t, t.server, r.acceptServer)
	r.sentinels = newLinks(open, t, t.sentinel, acceptSentinel)
	if !r.stale {
		r.home = t.addresses[0]
	}
	return r
}

func (r *router) close() {
	r.links.closeAll()
	r.bulk.closeAll()
	r.sentinels.closeAll()
}

// acceptServer refuses a server that is not what the URL promises, and notes whether it is in a cluster.
func (r *router) acceptServer(is identity) error {
	switch {
	case is.mode == "sentinel":
		return mistake("this is a sentinel: add master_set=NAME to the URL")
	case is.mode == "cluster":
		r.clustered.Store(true)
	case r.target.masterSet != "" && is.role == "replica":
		// A replica may take writes, which no other host would see.
		return errDemoted
	case r.target.masterSet == "" && len(r.target.addresses) > 1:
		// Hosts that chose differently among independent servers would each hold the same lock.
		return mistake("this server is not in a cluster: several addresses are for a Cluster, or for sentinels with master_set")
	}
	return nil
}

func (r *router) addressOf(key string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.moved[slotOf(key)], r.home)
}

// prepare finds a server to ask, unless one is known and has not failed.
func (r *router) prepare(silence time.Duration) error {
	r.mu.Lock()
	stale, known := r.stale, r.home != ""
	r.mu.Unlock()
	if !stale {
		return nil
	}
	find := r.findNode
	if r.target.masterSet != "" {
		find = r.findMaster
	}
	// When no sentinel or node answers, the server that was last in use is the best guess.
	if err := find(silence); err != nil && !known {
		return err
	}
	return nil
}

// suspect notes that a server failed, so another may have taken its place.
func (r *router) suspect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale = r.clustered.Load() || !r.target.isOneAddress()
	r.epoch = 0
}

// follow prepares a holder for a failover. It must learn a cluster's other nodes while
// its own is alive, and must keep asking sentinels, as a deposed master goes on renewing leases.
func (r *router) follow() {
	r.following.Do(func() {
		time.AfterFunc(r.interval/2, func() {
			for ; r.open.Err() == nil; sleep(r.open, r.interval) {
				if r.target.masterSet != "" {
					_ = r.findMaster(r.silence) // Until a sentinel answers, the master stays the same.
				} else if _, err := r.findMasters(r.silence); err == nil {
					return
				}
			}
		})
	})
}
