package worker

import (
	"context"
	"slices"
	"sync"
	"time"
)

// phase is what a task has of the pool.
type phase int

const (
	// outside has nothing: it is behind another job of its key, or in the key's line.
	outside phase = iota
	// asking waits for a seat.
	asking
	// starting has a seat, and holds back the jobs that are due after it, so that jobs start in order.
	starting
	// running has a seat.
	running
)

// headStart is the longest that a starting job holds back others. Only a runner that is stuck takes so long.
const headStart = 2 * time.Second

// pool gives seats to tasks, soonest due first. A task gets one while fewer are in use than its own poolSize.
// A seat is the worker's to give; a slot is a key's. A task gives its seat back:
//
//	in holdPlace      while it stands in its key's line
//	in startInOrder   when no runner has started its job
//	in awaitEnd       when its job has ended
type pool struct {
	mutex  sync.Mutex
	used   int
	asking []*task
	// latest is the task that got the last seat.
	latest *task
}

func (p *pool) inUse() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.used
}

// ask puts a task in the order, unless it is there or has a seat. The result closes when it has one.
func (p *pool) ask(t *task) <-chan struct{} {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if t.phase == outside {
		t.phase, t.granted = asking, make(chan struct{})
		i, _ := slices.BinarySearchFunc(p.asking, t, (*task).compare)
		p.asking = slices.Insert(p.asking, i, t)
		p.grant()
	}
	return t.granted
}

// await reports whether the task got a seat before ctx ended. Either way, it must be released.
func (p *pool) await(ctx context.Context, t *task) bool {
	select {
	case <-p.ask(t):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// takeIfFree gives a task a seat out of order, if there is one.
func (p *pool) takeIfFree(t *task) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.used >= t.poolSize {
		return false
	}
	t.phase = running
	p.used++
	return true
}

// started lets the jobs after this one go.
func (p *pool) started(t *task) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if t.phase == starting {
		t.phase = running
		p.grant()
	}
}

// release takes back whatever the task has.
func (p *pool) release(t *task) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch t.phase {
	case outside:
	case asking:
		p.asking = slices.DeleteFunc(p.asking, func(other *task) bool { return other == t })
	case starting, running:
		p.used--
	}
	t.phase = outside
	p.grant()
}

func (p *pool) grant() {
	for {
		i := slices.IndexFunc(p.asking, func(t *task) bool { return p.used < t.poolSize })
		if i < 0 {
			return
		}
		t := p.asking[i]
		if p.latest != nil && p.latest.phase == starting && t.entry.Due.After(p.latest.entry.Due) {
			return
		}
		t.phase, p.latest, p.asking = starting, t, slices.Delete(p.asking, i, i+1)
		p.used++
		close(t.granted)
		time.AfterFunc(headStart, func() { p.started(t) })
	}
}
