package redisstore

import (
	"sync"
	"time"
)

// watchdog notices silence. It counts ticks where a deadline would measure time: a process that was
// stopped, or starved of CPU, loses one tick, and gets to read the reply that has been waiting for it.
type watchdog struct {
	tick     time.Duration
	progress func() int64
	expire   func()

	mu      sync.Mutex
	timer   *time.Timer
	seen    int64
	silent  int
	stopped bool
}

const silentTicks = 8

// startWatchdog calls expire when progress has not changed for that long.
func startWatchdog(silence time.Duration, progress func() int64, expire func()) *watchdog {
	w := &watchdog{tick: silence / silentTicks, progress: progress, expire: expire, seen: progress()}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(w.tick, w.check)
	return w
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	w.silent++
	if now := w.progress(); now != w.seen {
		w.seen, w.silent = now, 0
	}
	if w.silent == silentTicks {
		w.expire()
		return
	}
	w.timer.Reset(w.tick)
}

// stop reports whether the watchdog had expired.
func (w *watchdog) stop() (expired bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	return w.silent == silentTicks
}
