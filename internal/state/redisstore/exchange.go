package redisstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

const (
	// noticeWithin is how long a failing server is retried, when no presence is at stake.
	noticeWithin = 1400 * time.Millisecond
	// shortestAttempt is the least time in which a server can be expected to answer.
	shortestAttempt = 100 * time.Millisecond
	// maxRedirections ends a round of nodes that point at each other.
	maxRedirections = 5
	// bulkSize is the size of a request that goes by a connection of its own.
	bulkSize = 32 << 10
	// slowUplink, in bytes a second, is allowed for even behind a tunnel or a proxy, where an upload shows no progress.
	slowUplink = 100_000
)

// serverCall is a command that may be sent any number of times, and its outcome.
type serverCall struct {
	// key chooses the server, unless pinnedTo does.
	key      string
	pinnedTo string
	command  []string
	// mustReplicate marks a script whose answer "applied" counts only once the replicas have its change.
	mustReplicate bool
	// canSplit makes TRYAGAIN an answer, where it would be an outage. A cluster says that while it moves some of a script's keys.
	canSplit bool

	askAt string
	// sentAt is the uptime at the last attempt.
	sentAt time.Duration
	// inDoubt is set while an attempt has no reply, or one that was not confirmed. It may have been carried out.
	inDoubt atomic.Bool
	// outage is the last failure that held up the exchange.
	outage error

	answered bool
	reply    rueidis.RedisResult
	// link is the connection that brought the reply.
	link *link
	// replication is what the server said right after a reply that mustReplicate.
	replication *replication
	// wasApplied is set once a master has applied the change, confirmed or not.
	wasApplied bool
	// err is the server's refusal of this one request, for a reason that retrying cannot cure.
	err error
}

// uploadTime is how much longer a large request may take, as a server answers only when it has all of it.
func (r *serverCall) uploadTime() time.Duration {
	size := 0
	for _, word := range r.command {
		size += len(word)
	}
	return time.Duration(max(size-bulkSize, 0)) * time.Second / slowUplink
}

// maxWait is how long to retry. With a presence to lose, it is better to outlast a failover.
func (s *Store) maxWait() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	longest := noticeWithin
	for _, l := range s.held {
		longest = max(longest, l.length)
	}
	return longest
}

// tryBriefly sends requests that only save others some waiting.
func (s *Store) tryBriefly(within time.Duration, requests ...*serverCall) {
	ctx, cancel := context.WithTimeout(s.open, within)
	defer cancel()
	_ = s.exchange(ctx, within, requests...)
}

// call exchanges one request, for a reply that is a list of strings.
func (s *Store) call(ctx context.Context, r *serverCall) ([]string, error) {
	if err := s.exchange(ctx, s.maxWait(), r); err != nil {
		return nil, err
	}
	return r.strings()
}

func (r *serverCall) strings() ([]string, error) {
	if r.err != nil {
		return nil, r.err
	}
	return r.reply.AsStrSlice()
}

// exchange gets every request answered, in one pipeline for each server.
func (s *Store) exchange(ctx context.Context, maxWait time.Duration, requests ...*serverCall) error {
	return s.retry(ctx, maxWait, func(silence func() time.Duration) error {
		err := s.sendUnanswered(requests, silence)
		for _, r := range requests {
			r.outage = cmp.Or(err, r.outage)
		}
		return err
	})
}

func (s *Store) sendUnanswered(requests []*serverCall, silence func() time.Duration) error {
	if err := s.router.prepare(silence()); err != nil {
		return err
	}
	for range maxRedirections {
		batches := map[string][]*serverCall{}
		for _, r := range requests {
			if !r.answered {
				address := cmp.Or(r.pinnedTo, r.askAt, s.router.addressOf(r.key))
				batches[address] = append(batches[address], r)
			}
		}
		failures := make(chan error, len(batches))
		for address, batch := range batches {
			go func() { failures <- s.sendBatch(address, batch, silence) }()
		}
		var failure error
		for range batches {
			failure = cmp.Or(failure, <-failures)
		}
		if failure != nil {
			return failure
		}
		if !slices.ContainsFunc(requests, func(r *serverCall) bool { return !r.answered }) {
			return nil
		}
	}
	return errRedirectionLoop
}

func (s *Store) sendBatch(address string, batch []*serverCall, silence func() time.Duration) error {
	pool, upload := s.router.links, time.Duration(0)
	for _, r := range batch {
		if upload += r.uploadTime(); upload > 0 {
			pool = s.router.bulk
		}
	}
	l, err := pool.get(address, silence())
	if err != nil {
		return err
	}
	var commands [][]string
	positions, wasInDoubt := make([]int, len(batch)), make([]bool, len(batch))
	for i, r := range batch {
		if r.askAt != "" {
			commands = append(commands, []string{"ASKING"})
		}
		positions[i] = len(commands)
		commands = append(commands, r.command)
		r.askAt, r.sentAt, wasInDoubt[i] = "", s.uptime(), r.inDoubt.Swap(true)
	}
	results, err := s.router.sendWithQuestions(l, silence()+upload, batch, commands)
	if err != nil {
		return err
	}
	s.router.reached.Store(true)

	var outage error
	for i, r := range batch {
		r.reply, r.link = results[positions[i]], l
		r.inDoubt.Store(wasInDoubt[i] || r.mustReplicate && r.isApplied())
		err := r.reply.Error()
		switch elsewhere, once := redirection(address, err); {
		case err == nil || rueidis.IsRedisNil(err):
			r.answered = true
		case once:
			r.askAt = elsewhere
		case elsewhere != "":
			s.router.place(r.key, elsewhere)
		case isOutage(err) && (!r.canSplit || !serverSaid(err, "TRYAGAIN")):
			outage = &fault{address, err}
		default:
			r.answered, r.err = true, &fault{address, err}
		}
	}
	if serverSaid(outage, "READONLY") {
		// Behind a proxy or a DNS name, only a new connection finds the new master.
		l.close()
	}
	return outage
}

// retry repeats attempt through an outage, and gives the error that callers see.
// Each step of an attempt asks silence how long it may wait for the server.
//
// An attempt cannot be interrupted, as it shares its connection. If ctx ends, the attempt goes on
// in the background, so after an error the caller must not touch what it writes.
func (s *Store) retry(ctx context.Context, maxWait time.Duration, attempt func(silence func() time.Duration) error) error {
	done := make(chan error, 1)
	go func() { done <- s.keepTrying(ctx, maxWait, attempt) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return s.interrupted(ctx)
	}
}

func (s *Store) interrupted(ctx context.Context) error {
	return fmt.Errorf("waiting for Redis at %s: %w", s.router.target.addresses[0], context.Cause(ctx))
}

func (s *Store) keepTrying(ctx context.Context, maxWait time.Duration, attempt func(silence func() time.Duration) error) error {
	deadline := time.Now().Add(maxWait)
	// The first attempt is not hurried by the deadline, which a slow nameserver may use up.
	silence := func() time.Duration { return s.router.silence }
	for pause := 5 * time.Millisecond; s.open.Err() == nil; pause = min(2*pause, s.router.silence/2) {
		if ctx.Err() != nil {
			return s.interrupted(ctx)
		}
		failure := attempt(silence)
		if failure == nil {
			return nil
		}
		reached := s.router.reached.Load()
		if !isOutage(failure) || !reached && isUnknownHost(failure) {
			return failure
		}
		s.router.suspect()
		timeLeft := time.Until(deadline) - shortestAttempt
		if timeLeft <= 0 || !reached && s.router.isPlainlyDown(failure) {
			return s.router.giveUp(failure)
		}
		sleep(s.open, min(pause/2+rand.N(pause/2), timeLeft))
		silence = func() time.Duration { return max(min(s.router.silence, time.Until(deadline)), shortestAttempt) }
	}
	return errors.New("the Redis store is closed")
}
