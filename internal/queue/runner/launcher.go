package runner

import (
	"sync"
	"time"

	"guard/internal/state/backend"
)

// earlyLife is how long a runner that was started early waits for its job. Behind a longer job, it would save nothing worth having.
const earlyLife = 100 * time.Millisecond

// Launcher starts a worker's runners. Starting a process is a quarter of a brief job's time,
// so it may start one early, while the jobs ahead are still under way.
type Launcher struct {
	Backend backend.Choice

	mutex sync.Mutex
	early map[string]*process
}

// Expect says that a job may be launched in a moment. Any fault is left for that launch to meet.
func (l *Launcher) Expect(job string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.early[job] != nil {
		return
	}
	early, err := startProcess(job)
	if err != nil {
		return
	}
	if l.early == nil {
		l.early = map[string]*process{}
	}
	l.early[job] = early
	time.AfterFunc(earlyLife, func() {
		if unused := l.take(job); unused != nil {
			unused.dismiss()
		}
	})
}

func (l *Launcher) take(job string) *process {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	early := l.early[job]
	delete(l.early, job)
	return early
}

// Launch returns when the runner has started its job or has given up, and wait returns when the runner has exited.
func (l *Launcher) Launch(assignment Assignment) (started bool, wait func() error) {
	runner := l.take(assignment.ID)
	if runner == nil {
		var err error
		if runner, err = startProcess(assignment.ID); err != nil {
			return false, func() error { return err }
		}
	}
	return runner.ask(l.Backend, assignment)
}

// Close dismisses the runners that were started early.
func (l *Launcher) Close() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, unused := range l.early {
		unused.dismiss()
	}
	clear(l.early)
}
