// Package ping tells a monitor of a run, by the Healthchecks protocol: a POST to URL/start, and one to
// URL/STATUS, with the end of the output if that is asked for. The URL is a secret, so no error here holds more of it than its host.
package ping

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	tries = 3
	// firstPause is the time between the first two tries. It then doubles.
	firstPause = time.Second
	// maxBody is what a Healthchecks server keeps by default. Given more, it would drop the end.
	maxBody = 10_000
)

// Monitor reports one run. A nil *Monitor reports nothing.
type Monitor struct {
	template, key string
	sendsOutput   bool
	// rid lets the server pair the start and the end of runs that overlap.
	rid    string
	client *http.Client

	// started delivers the result of the start's ping, and ended is closed to end its tries.
	started chan error
	ended   chan struct{}

	mutex sync.Mutex
	tail  []byte
}

// New returns nil for an empty URL.
func New(template, key string, sendsOutput bool) *Monitor {
	if template == "" {
		return nil
	}
	return &Monitor{template: template, key: key, sendsOutput: sendsOutput, rid: newUUID(), client: newClient(), ended: make(chan struct{})}
}

// newUUID is of version 4, as RFC 9562 has it.
func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// Start reports the start in the background. A later call, as for another attempt, does nothing.
func (m *Monitor) Start() {
	if m == nil || m.started != nil {
		return
	}
	m.started = make(chan error, 1)
	go func() { m.started <- m.send(context.Background(), "start", nil, m.ended) }()
}

// Write keeps the end of the output for End, if the monitor is to have it. It never fails.
func (m *Monitor) Write(data []byte) (int, error) {
	if !m.sendsOutput {
		return len(data), nil
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.tail = append(m.tail, data[max(0, len(data)-maxBody):]...)
	m.tail = slices.Delete(m.tail, 0, max(0, len(m.tail)-maxBody))
	return len(data), nil
}

// End reports the exit status. Its error is that of either ping.
func (m *Monitor) End(ctx context.Context, status int) error {
	if m == nil {
		return nil
	}
	startErr := m.awaitStart(ctx)
	m.mutex.Lock()
	// Healthchecks may refuse a body that is not UTF-8. A longer mark than "?" could take the body past maxBody.
	body := bytes.ToValidUTF8(m.tail, []byte("?"))
	m.mutex.Unlock()
	return cmp.Or(m.send(ctx, strconv.Itoa(status), body, nil), startErr)
}

// awaitStart lets a try that is under way finish. A start that arrived after the end would look like a run that hangs.
func (m *Monitor) awaitStart(ctx context.Context) error {
	close(m.ended)
	if m.started == nil {
		return nil
	}
	select {
	case err := <-m.started:
		return err
	case <-ctx.Done():
		return nil
	}
}

// send tries again after a fault that may pass, until noMoreTries is closed.
func (m *Monitor) send(ctx context.Context, event string, body []byte, noMoreTries <-chan struct{}) error {
	target, err := address(m.template, m.key, event, m.rid)
	if err != nil {
		return fmt.Errorf("--ping: %w", err)
	}
	mayPass, err := post(ctx, m.client, target, body)
	for try := 1; mayPass && try < tries && pause(ctx, firstPause<<(try-1), noMoreTries); try++ {
		mayPass, err = post(ctx, m.client, target, body)
	}
	if err != nil {
		return fmt.Errorf("the /%s ping to %s failed: %w", event, target.Host, err)
	}
	return nil
}

// pause reports whether it ran its course.
func pause(ctx context.Context, span time.Duration, cut <-chan struct{}) bool {
	select {
	case <-time.After(span):
		return true
	case <-cut:
	case <-ctx.Done():
	}
	return false
}
