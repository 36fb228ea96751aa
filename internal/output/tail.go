package output

import (
	"slices"
	"sync"

	"guard/internal/state"
)

// Tail keeps in memory the last state.OutputCap bytes that were written to it.
type Tail struct {
	mutex sync.Mutex
	// ring has each byte at its offset modulo the ring's length.
	ring    []byte
	written int64
}

// Write never fails.
func (t *Tail) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.ring == nil {
		t.ring = make([]byte, state.OutputCap)
	}
	for rest := data; len(rest) > 0; {
		n := copy(t.ring[t.written%state.OutputCap:], rest)
		rest, t.written = rest[n:], t.written+int64(n)
	}
	return len(data), nil
}

// Bytes returns what is kept, and how many bytes before that were dropped.
func (t *Tail) Bytes() (data []byte, dropped int64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	dropped = max(0, t.written-state.OutputCap)
	return t.read(nil, dropped, int(t.written-dropped)), dropped
}

// read copies a part that the ring still has into the buffer. Its caller holds the mutex.
func (t *Tail) read(buffer []byte, offset int64, length int) []byte {
	data := slices.Grow(buffer[:0], length)[:length]
	n := copy(data, t.ring[offset%state.OutputCap:])
	copy(data[n:], t.ring)
	return data
}
