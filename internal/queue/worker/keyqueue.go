package worker

import (
	"context"
	"slices"
	"time"
)

// enqueue puts each task behind the others of its key queue (see JobSpec.KeyQueue). Only the first task asks the rules,
// so a thousand jobs behind a busy key cost no more than one, and hold up no other key.
func (d *dispatcher) enqueue(tasks []*task) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, t := range tasks {
		waiting, hasGoroutine := d.queues[t.keyQueue]
		if !hasGoroutine {
			d.queues[t.keyQueue], d.heads[t.keyQueue] = nil, t
			// Asking here, not in the goroutine, keeps the pool's order that of the due times.
			d.pool.ask(t)
			d.goroutines.Go(func() { d.drainKey(t) })
			continue
		}
		i, _ := slices.BinarySearchFunc(waiting, t, (*task).compare)
		d.queues[t.keyQueue] = slices.Insert(waiting, i, t)
		if head := d.heads[t.keyQueue]; t.isFirst && t.compare(head) < 0 {
			// Unless the head has started, it leaves the key's line, and the next scan puts it behind this task.
			head.withdraw()
		}
		d.stepAsideAt(t, t.expiresAt)
		d.stepAsideAt(t, t.waitEndsAt)
	}
}

// quickStart is the longest wait for a start after which the next jobs are expected to start in a moment too.
const quickStart = 40 * time.Millisecond

// drainKey starts a key's tasks, one after another, until there are no more.
func (d *dispatcher) drainKey(t *task) {
	for t != nil {
		began := time.Now()
		d.startInOrder(t)
		next := d.next(t.keyQueue)
		d.pool.started(t)
		if time.Since(began) < quickStart {
			d.expectFirst(t.keyQueue)
		}
		t = next
	}
}

// expectFirst has a runner started for the first task that waits in a key queue.
func (d *dispatcher) expectFirst(name string) {
	var job string
	d.mutex.Lock()
	if waiting := d.queues[name]; len(waiting) > 0 {
		job = waiting[0].entry.Job
	}
	d.mutex.Unlock()
	if job != "" {
		d.Expect(job)
	}
}

// next takes a key's next task, and asks the pool for its seat.
func (d *dispatcher) next(name string) *task {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	waiting := d.queues[name]
	if len(waiting) == 0 {
		delete(d.queues, name)
		delete(d.heads, name)
		return nil
	}
	d.queues[name], d.heads[name] = waiting[1:], waiting[0]
	d.pool.ask(waiting[0])
	return waiting[0]
}

// dequeue takes a task out of its key's queue, and reports whether it was there. The caller holds the mutex.
func (d *dispatcher) dequeue(t *task) bool {
	i, found := slices.BinarySearchFunc(d.queues[t.keyQueue], t, (*task).compare)
	if found {
		d.queues[t.keyQueue] = slices.Delete(d.queues[t.keyQueue], i, i+1)
	}
	return found
}

// stepAsideAt sees that --expire and --wait are met even by a job that is still behind another: it then goes by itself.
func (d *dispatcher) stepAsideAt(t *task, deadline time.Time) {
	if deadline.IsZero() {
		return
	}
	timer := time.AfterFunc(time.Until(deadline), func() {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		if d.dequeue(t) {
			d.goroutines.Go(func() {
				d.startInOrder(t)
				d.pool.started(t)
			})
		}
	})
	context.AfterFunc(t.ctx, func() { timer.Stop() })
}
