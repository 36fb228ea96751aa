package redisstore

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

// goneGrace is the time between TERM and KILL for a command whose slot may already be another's.
const goneGrace = 100 * time.Millisecond

const renewalsPerLease = 5

// leaseName is a run in a record.
type leaseName struct {
	key, id string
}

// lease is a presence that this process keeps renewing.
type lease struct {
	leaseName
	store  *Store
	length time.Duration
	// ofHolder is set if a renewal counts only once the replicas have it.
	ofHolder bool
	// live ends when the lease is left, closed or lost.
	live context.Context
	stop context.CancelFunc
	lost chan time.Time
	// confirmed is the uptime when the last confirmed renewal was sent. The server began to count later than that.
	confirmed atomic.Int64
	// leaving counts the commits under way that end this lease, during which its absence is no loss.
	leaving atomic.Int32
	// ended is set once the lease has been given back, by a commit or by Close.
	ended atomic.Bool

	wakeupsMu sync.Mutex
	wakeups   chan struct{}
}

// isHolder is false for a waiter and for a worker.
func isHolder(who state.Occupant) bool { return who.Guard != pid.Identity{} }

func (s *Store) leaseFor(who state.Occupant) time.Duration {
	if isHolder(who) {
		return s.lease
	}
	return min(s.lease, maxWaiterLease)
}

// hold keeps a lease that was granted by a request sent at that uptime.
func (s *Store) hold(key string, who state.Occupant, sentAt time.Duration) *lease {
	name := leaseName{key, who.ID}
	l := &lease{leaseName: name, store: s, length: s.leaseFor(who), ofHolder: isHolder(who), lost: make(chan time.Time, 1)}
	l.live, l.stop = context.WithCancel(s.open)
	l.confirmed.Store(int64(sentAt))
	for _, replaced := range s.ownLeases(name.key, []string{name.id}) {
		replaced.end()
	}
	s.mu.Lock()
	s.held[name] = l
	s.mu.Unlock()

	// Renewal starts late, so that a short command costs no goroutine.
	time.AfterFunc(min(l.length/renewalsPerLease-l.age(), l.checkInterval()), func() {
		if l.live.Err() == nil {
			go l.keepRenewing()
			l.awaitExpiry()
		}
	})
	s.router.follow()
	return l
}

func (s *Store) ownLeases(key string, ids []string) []*lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	var own []*lease
	for _, id := range ids {
		if l := s.held[leaseName{key, id}]; l != nil {
			own = append(own, l)
		}
	}
	return own
}

func (l *lease) age() time.Duration { return l.store.uptime() - time.Duration(l.confirmed.Load()) }

// checkInterval bounds how late a suspend is noticed, as timers stand still during one.
func (l *lease) checkInterval() time.Duration { return min(l.length/10, 500*time.Millisecond) }

func (l *lease) keepRenewing() {
	interval := l.length / renewalsPerLease
	for sleep(l.live, max(interval-l.age(), interval/4)) {
		r := script(renewScript, []string{l.key}, l.id, decimal(milliseconds(l.length)))
		r.mustReplicate = l.ofHolder
		if l.store.write(l.live, l.length-l.age(), r) != nil {
			continue // Whatever the cause, awaitExpiry decides when it has gone on too long.
		}
		switch renewed, err := r.strings(); {
		case err != nil:
		case len(renewed) > 0:
			l.confirmed.Store(int64(r.sentAt))
		case l.leaving.Load() == 0:
			l.lose(goneGrace)
		}
	}
}

// awaitExpiry runs apart from renewal, which may be stuck on a silent server.
func (l *lease) awaitExpiry() {
	giveUpAt, killBy := l.length/3*2, l.length/10*9
	for sleep(l.live, min(giveUpAt-l.age(), l.checkInterval())) {
		if age := l.age(); age >= giveUpAt {
			l.lose(max(killBy-age, 0))
		}
	}
}

func (l *lease) lose(grace time.Duration) {
	if l.forget() {
		l.lost <- time.Now().Add(grace)
	}
}

func (l *lease) end() {
	l.ended.Store(true)
	l.forget()
}

// forget stops renewal, and reports whether this call was the one to do so.
func (l *lease) forget() bool {
	l.stop()
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if l.store.held[l.leaseName] != l {
		return false
	}
	delete(l.store.held, l.leaseName)
	return true
}

// Descriptor is nil: a command cannot inherit a lease.
func (l *lease) Descriptor() *os.File { return nil }

// Attach does nothing, as a lease ends with guard.
func (l *lease) Attach(pid.Identity, []byte) {}

// Lost implements state.Presence.
func (l *lease) Lost() <-chan time.Time { return l.lost }

// Close gives the lease back. It tries only briefly, as the lease runs out anyway.
func (l *lease) Close() {
	l.forget()
	if l.ended.Swap(true) {
		return
	}
	l.store.tryBriefly(l.store.router.silence, l.store.release(l.leaseName))
}

func (s *Store) release(name leaseName) *serverCall {
	return script(releaseScript, []string{name.key}, name.id, s.layout.goneChannels())
}
