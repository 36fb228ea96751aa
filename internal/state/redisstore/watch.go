package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/rueidis"

	"guard/internal/state"
)

// pollInterval paces a watcher that cannot subscribe, or cannot reach the server.
const pollInterval = 500 * time.Millisecond

// Watch implements state.Presences. A run that ends says so; one that dies is noticed when its lease runs out.
func (s *Store) Watch(ctx context.Context, ref state.Ref, run state.Run) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	name := leaseName{s.layout.record(ref), run.ID}

	// The lease is checked again after each subscription, so an end just before one is not missed.
	news := make(chan struct{}, 1)
	go func() {
		for ctx.Err() == nil {
			if sub, err := s.subscribe(ctx, ctx, name.key, s.layout.goneChannels()+name.id, news); err == nil {
				notify(news)
				s.awaitBreak(sub)
			} else if sleep(ctx, pollInterval) {
				notify(news)
			}
		}
	}()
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
	r := &request{key: s.layout.record(ref), command: []string{"PUBLISH", s.layout.wakeupChannel(id), ""}}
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
	s, channel, wakeups := l.store, l.store.layout.wakeupChannel(l.id), make(chan struct{}, 1)
	sub, err := s.subscribe(ctx, l.live, l.key, channel, wakeups)
	if err != nil {
		return nil, err
	}
	go func() {
		for s.awaitBreak(sub); l.live.Err() == nil; {
			if sub, err := s.subscribe(l.live, l.live, l.key, channel, wakeups); err == nil {
				notify(wakeups)
				s.awaitBreak(sub)
			} else {
				sleep(l.live, pollInterval)
			}
		}
	}()
	l.wakeups = wakeups
	return wakeups, nil
}

func notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// subscription shares the link that renews the leases of its key, so a dead link does not go unnoticed.
type subscription struct {
	key    string
	link   *link
	cancel context.CancelFunc
	// err is set when ended closes.
	ended chan struct{}
	err   error
}

// subscribe returns once the server has confirmed. Messages notify heard until listening ends or the link breaks.
func (s *Store) subscribe(ctx, listening context.Context, key, channel string, heard chan<- struct{}) (*subscription, error) {
	var sub *subscription
	err := s.retry(ctx, s.maxWait(), func(silence func() time.Duration) error {
		if err := s.router.prepare(silence()); err != nil {
			return err
		}
		l, err := s.router.links.get(s.router.addressOf(key), silence())
		if err != nil {
			return err
		}
		sub = &subscription{key: key, link: l, ended: make(chan struct{})}
		if err := l.unlessSilent(silence(), func() error { return sub.start(listening, channel, heard) }); err != nil {
			return &fault{l.address, err}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sub, nil
}

func (sub *subscription) start(ctx context.Context, channel string, heard chan<- struct{}) error {
	confirmed := make(chan struct{}, 1)
	ctx, sub.cancel = context.WithCancel(rueidis.WithOnSubscriptionHook(ctx, func(event rueidis.PubSubSubscription) {
		if event.Kind == "subscribe" {
			notify(confirmed)
		}
	}))
	go func() {
		defer sub.cancel()
		client := sub.link.client
		err := client.Receive(ctx, client.B().Subscribe().Channel(channel).Build(), func(rueidis.PubSubMessage) { notify(heard) })
		if err == nil {
			// Another watcher of the same run has unsubscribed, for both.
			err = rueidis.ErrClosing
		}
		sub.err = err
		close(sub.ended)
		if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
			client.Do(context.Background(), client.B().Unsubscribe().Channel(channel).Build())
		}
	}()
	select {
	case <-confirmed:
		return nil
	case <-sub.ended:
		return sub.err
	}
}

// awaitBreak returns when a subscription has ended. It ends one whose key has moved to another server.
func (s *Store) awaitBreak(sub *subscription) {
	for {
		select {
		case <-sub.ended:
			return
		case <-time.After(s.renewalInterval()):
			if s.router.addressOf(sub.key) != sub.link.address {
				sub.cancel()
			}
		}
	}
}
