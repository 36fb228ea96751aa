package redisstore

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// router knows which server holds a key. Given one address, it tries that at no extra cost,
// and learns from a redirection that the server is part of a cluster.
type router struct {
	target    target
	open      context.Context
	links     *links
	sentinels *links
	interval  time.Duration
	// silence is how long a server may say nothing before its connection is given up.
	silence time.Duration
	// reached is set once a server has answered, which proves the URL right.
	reached   atomic.Bool
	following sync.Once

	mu sync.Mutex
	// home takes every key that no slot range or redirection claims.
	home string
	// stale asks for a survey before the next request.
	stale bool
	// epoch orders the sentinels' opinions.
	epoch int64
	// clustered, ranges, moved and nodes are what is known of a cluster.
	clustered bool
	ranges    []slotRange
	moved     map[uint16]string
	nodes     []string
}

// newRouter takes the interval between renewals, and leaves time for several attempts within a lease.
func newRouter(open context.Context, t target, interval time.Duration) *router {
	r := &router{
		target:    t,
		open:      open,
		links:     newLinks(open, t.server, t.tls),
		sentinels: newLinks(open, t.sentinel, t.tls),
		interval:  interval,
		silence:   min(max(interval, 300*time.Millisecond), noticeWithin/2),
		clustered: t.masterSet == "" && len(t.addresses) > 1,
		moved:     map[uint16]string{},
		nodes:     slices.Clone(t.addresses),
	}
	r.stale = r.clustered || t.masterSet != ""
	if !r.stale {
		r.home = t.addresses[0]
	}
	return r
}

func (r *router) close() {
	r.links.closeAll()
	r.sentinels.closeAll()
}

func (r *router) addressOf(key string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.clustered {
		return r.home
	}
	slot := slotOf(key)
	if address, ok := r.moved[slot]; ok {
		return address
	}
	for _, owned := range r.ranges {
		if owned.first <= slot && slot <= owned.last {
			return owned.master
		}
	}
	return r.home
}

// prepare finds the servers, unless they are known and have not failed.
func (r *router) prepare(silence time.Duration) error {
	r.mu.Lock()
	stale, known := r.stale, r.home != ""
	r.mu.Unlock()
	if !stale {
		return nil
	}
	// While nobody can say otherwise, the last known master is the best guess.
	if err := r.survey(silence); err != nil && !known {
		return err
	}
	return nil
}

func (r *router) survey(silence time.Duration) error {
	if r.target.masterSet != "" {
		return r.surveySentinels(silence)
	}
	return r.surveyCluster(silence)
}

// suspect notes that a server failed, so another may have taken its place.
func (r *router) suspect() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale = r.clustered || r.target.masterSet != ""
	r.epoch = 0
}

// follow prepares a process that lives on for a failover. It must learn a cluster's other nodes while
// its own is alive, and must keep asking sentinels, as a deposed master goes on renewing leases.
func (r *router) follow() {
	r.following.Do(func() {
		time.AfterFunc(r.interval/2, func() {
			for r.open.Err() == nil {
				if r.survey(r.silence) == nil && r.target.masterSet == "" {
					return
				}
				sleep(r.open, r.interval)
			}
		})
	})
}

// poll asks all addresses at once, so that a frozen one delays nothing, and gathers the answers that come
// within grace of the first. With no answer, it prefers to report a mistake, which a person can mend.
func poll[T any](addresses []string, grace time.Duration, ask func(address string) (T, error)) ([]T, error) {
	type outcome struct {
		answer T
		err    error
	}
	outcomes := make(chan outcome, len(addresses))
	for _, address := range addresses {
		go func() {
			answer, err := ask(address)
			outcomes <- outcome{answer, err}
		}()
	}
	var answers []T
	var failure error
	var graceOver <-chan time.Time
	for range addresses {
		select {
		case <-graceOver:
			return answers, nil
		case o := <-outcomes:
			if o.err == nil {
				answers = append(answers, o.answer)
			} else if failure == nil || !isOutage(o.err) {
				failure = o.err
			}
		}
		if len(answers) > 0 && graceOver == nil {
			graceOver = time.After(grace)
		}
	}
	if len(answers) > 0 {
		return answers, nil
	}
	return nil, failure
}
