package filestore

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// firstFew bounds what one call reads of a backlog.
const firstFew = 16

// ClaimQueue holds a shared lock on the queue's directory. A failure only costs other calls a closer look.
func (s *Store) ClaimQueue() (release func()) {
	area, err := s.area(state.Jobs, existing)
	if err != nil {
		return func() {}
	}
	_ = unix.Flock(area.fd, unix.LOCK_SH|unix.LOCK_NB)
	return sync.OnceFunc(area.close)
}

// DueAndUnclaimed lists the first few due jobs, unless the queue is claimed or cannot be read.
func (s *Store) DueAndUnclaimed() (due []state.DueJob) {
	area, err := s.area(state.Jobs, existing)
	if err != nil {
		return nil
	}
	defer area.close()
	if errors.Is(unix.Flock(area.fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil
	}
	_ = unix.Flock(area.fd, unix.LOCK_UN)
	found, _, _ := dueIndexOf(area).due(s.now(), firstFew)
	for _, entry := range found {
		due = append(due, state.DueJob{Job: entry.name, Due: entry.at})
	}
	return due
}
