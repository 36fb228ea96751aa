package filestore

import "sync"

// maxBlockedCalls bounds the threads and descriptors that one blockedCalls keeps.
const maxBlockedCalls = 4

// blockedCalls runs flock calls that block. Such a call cannot be cancelled, and keeps a thread and
// a descriptor until the lock is free. So all who wait for one file share a call, and there are only a few.
type blockedCalls struct {
	mutex sync.Mutex
	done  map[string]chan struct{}
}

// start runs call, unless one for the same file is under way, and returns a channel that closes
// when it ends. It returns nil if too many are under way, and the caller must then poll.
func (b *blockedCalls) start(file string, call func()) <-chan struct{} {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.done[file] == nil && len(b.done) < maxBlockedCalls {
		b.done[file] = make(chan struct{})
		go func() {
			call()
			b.mutex.Lock()
			defer b.mutex.Unlock()
			close(b.done[file])
			delete(b.done, file)
		}()
	}
	return b.done[file]
}
