package redisstore

import (
	"context"
	"time"

	"guard/internal/state"
)

// pollInterval paces a watcher that cannot subscribe, or cannot reach the server.
const pollInterval = 500 * time.Millisecond

// Watch implements state.Presences. A run that ends says so; one that dies is noticed when its lease runs out.
func (s *Store) Watch(ctx context.Context, ref state.Ref, run state.Occupant) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	name := leaseName{s.layout.record(ref), run.ID}

	// The lease is checked again after each subscription, so an end just before one is not missed.
	news := make(chan struct{}, 1)
	go s.keepSubscribed(ctx, name.key, s.layout.goneChannels()+name.id, func(string) { notify(news) }, func(error) { notify(news) })
	for ctx.Err() == nil {
		remaining, err := s.remaining(ctx, name)
		if err != nil {
			sleep(ctx, pollInterval)
		}
		if remaining == 0 {
			return
		}
		select {
		case <-news:
		case <-time.After(remaining):
		case <-ctx.Done():
		}
	}
}

func (s *Store) remaining(ctx context.Context, name leaseName) (time.Duration, error) {
	fields, err := s.call(ctx, script(remainingScript, []string{name.key}, name.id))
	if err != nil {
		return 0, err
	}
	left, err := integers(fields...)
	if err != nil || len(left) != 1 {
		return 0, errStrangeReply
	}
	return time.Duration(left[0]) * time.Millisecond, nil
}

// Wake implements state.Presences.
func (s *Store) Wake(ctx context.Context, ref state.Ref, id string) error {
	r := &serverCall{key: s.layout.record(ref), command: []string{"PUBLISH", s.layout.wakeupChannel(id), ""}}
	if err := s.exchange(ctx, s.maxWait(), r); err != nil {
		return err
	}
	return r.err
}

// Wakeups implements state.Presence. It also delivers one after a reconnection, as a wakeup may have been missed.
func (l *lease) Wakeups(ctx context.Context) (<-chan struct{}, error) {
	l.wakeupsMu.Lock()
	defer l.wakeupsMu.Unlock()
	if l.wakeups != nil {
		return l.wakeups, nil
	}
	wakeups, started := make(chan struct{}, 1), make(chan error, 1)
	listening, stop := context.WithCancel(l.live)
	isFirst := true
	go l.store.keepSubscribed(listening, l.key, l.store.layout.wakeupChannel(l.id), func(string) { notify(wakeups) }, func(err error) {
		if isFirst {
			started <- err
		} else if err == nil {
			notify(wakeups)
		}
		isFirst = false
	})
	var err error
	select {
	case err = <-started:
	case <-ctx.Done():
		err = l.store.interrupted(ctx)
	}
	if err != nil {
		stop()
		return nil, err
	}
	context.AfterFunc(l.live, stop)
	l.wakeups = wakeups
	return wakeups, nil
}

func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
