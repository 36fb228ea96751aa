package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/rueidis"
)

// subscription shares the link that renews the leases of its key, so a dead link does not go unnoticed.
type subscription struct {
	key    string
	link   *link
	cancel context.CancelFunc
	// err is set when ended closes.
	ended chan struct{}
	err   error
}

// keepSubscribed subscribes again whenever the link breaks, until ctx ends. It reports each try, and makes at least one.
// Messages that were sent before a try succeeded are lost.
func (s *Store) keepSubscribed(ctx context.Context, key, channel string, heard func(message string), tried func(error)) {
	for {
		sub, err := s.subscribe(ctx, key, channel, heard)
		tried(err)
		if err == nil {
			s.awaitBreak(sub)
		} else {
			sleep(ctx, pollInterval)
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// subscribe returns once the server has confirmed. Messages go to heard until ctx ends or the link breaks.
func (s *Store) subscribe(ctx context.Context, key, channel string, heard func(message string)) (*subscription, error) {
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
		if err := l.unlessSilent(silence(), func() error { return sub.start(ctx, channel, heard) }); err != nil {
			return &fault{l.address, err}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sub, nil
}

func (sub *subscription) start(ctx context.Context, channel string, heard func(message string)) error {
	confirmed := make(chan struct{}, 1)
	ctx, sub.cancel = context.WithCancel(rueidis.WithOnSubscriptionHook(ctx, func(event rueidis.PubSubSubscription) {
		if event.Kind == "subscribe" {
			notify(confirmed)
		}
	}))
	go func() {
		defer sub.cancel()
		client := sub.link.client
		err := client.Receive(ctx, client.B().Subscribe().Channel(channel).Build(), func(m rueidis.PubSubMessage) { heard(m.Message) })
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
