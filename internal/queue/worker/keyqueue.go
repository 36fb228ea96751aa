package queue

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"guard/internal/state"
)

// task is the little that a worker remembers of a due job.
type task struct {
	entry     state.Entry
	key       string
	createdAt time.Time
	lease     time.Duration
	// lane is the key, until the job's --wait runs out.
	lane      string
	deadlines []*time.Timer
	// backoff is the latest pause after a runner that came back without starting the job.
	backoff time.Duration
	// away is set while a runner has the job.
	away bool
}

func (t *task) compare(other *task) int {
	return cmp.Or(t.entry.Due.Compare(other.entry.Due), t.createdAt.Compare(other.createdAt), t.entry.Compare(other.entry))
}

// lane is one key's due jobs, in order. Only the first asks the rules, so a
// thousand jobs behind a busy key cost no more than one, and hold up no other key.
type lane struct {
	name  string
	tasks []*task
	// occupied is set while the first job waits for its turn or is being started.
	occupied    bool
	stopWaiting func()
	// position is the lane's index among the ready ones, or notReady.
	position int
}

const notReady = -1

// readyLanes is a heap of the lanes that could use a slot, by their first job.
type readyLanes []*lane

func (r readyLanes) Len() int           { return len(r) }
func (r readyLanes) Less(i, j int) bool { return r[i].tasks[0].compare(r[j].tasks[0]) < 0 }

func (r readyLanes) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].position, r[j].position = i, j
}

func (r *readyLanes) Push(item any) {
	if l, ok := item.(*lane); ok {
		l.position, *r = len(*r), append(*r, l)
	}
}

func (r *readyLanes) Pop() any {
	last := (*r)[len(*r)-1]
	last.position, *r = notReady, (*r)[:len(*r)-1]
	return last
}

// rearrange changes a lane, and keeps the heap and the map in step with it.
func (p *pool) rearrange(l *lane, change func()) {
	if l.position != notReady {
		heap.Remove(&p.ready, l.position)
	}
	change()
	switch {
	case l.occupied:
	case len(l.tasks) > 0:
		heap.Push(&p.ready, l)
	default:
		delete(p.lanes, l.name)
	}
}

func (p *pool) enqueue(t *task) {
	l := p.lanes[t.lane]
	if l == nil {
		l = &lane{name: t.lane, position: notReady}
		p.lanes[t.lane] = l
	}
	i, _ := slices.BinarySearchFunc(l.tasks, t, (*task).compare)
	p.rearrange(l, func() { l.tasks = slices.Insert(l.tasks, i, t) })
	if i == 0 && l.stopWaiting != nil {
		l.stopWaiting()
	}
}

func (p *pool) dequeue(t *task) {
	l := p.lanes[t.lane]
	i, _ := slices.BinarySearchFunc(l.tasks, t, (*task).compare)
	p.rearrange(l, func() {
		if i == 0 {
			l.tasks = l.tasks[1:]
		} else {
			l.tasks = slices.Delete(l.tasks, i, i+1)
		}
	})
	if i == 0 && l.stopWaiting != nil {
		l.stopWaiting()
	}
}

func (p *pool) occupy(l *lane) { p.rearrange(l, func() { l.occupied = true }) }

func (p *pool) vacate(l *lane) { p.rearrange(l, func() { l.occupied = false }) }
