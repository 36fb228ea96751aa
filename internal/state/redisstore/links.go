package redisstore

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// maxStagger is how long one address of a name has to itself before the next is tried beside it, as in RFC 8305.
const maxStagger = 250 * time.Millisecond

// links keeps one link to each server in use.
type links struct {
	open   context.Context
	target target
	as     login
	// accept may refuse a server, each time that it answers.
	accept func(identity) error
	lookUp func(ctx context.Context, host string) ([]string, error)

	mu        sync.Mutex
	byAddress map[string]*dialling
}

// dialling lets all who need a link share one attempt to make it. Its other fields are set when done closes.
type dialling struct {
	done chan struct{}
	link *link
	err  error
}

func newLinks(open context.Context, t target, as login, accept func(identity) error) *links {
	return &links{open: open, target: t, as: as, accept: accept, lookUp: net.DefaultResolver.LookupHost, byAddress: map[string]*dialling{}}
}

// dialAny tries all the addresses of a host's name, and keeps the first link on which the login succeeds.
// Go's own dialer would give a silent address seconds.
func (p *links) dialAny(address string, silence time.Duration) (*link, error) {
	if strings.HasPrefix(address, "/") {
		return p.dial(address, "unix", address, silence)
	}
	// The lookup has the resolver's own time limit: a shorter one would never get to a second nameserver.
	host, port, _ := net.SplitHostPort(address)
	ips, err := p.lookUp(p.open, host)
	if err != nil {
		return nil, &fault{address, err}
	}
	var taken atomic.Bool
	made, err := poll(ips, min(silence/time.Duration(len(ips)), maxStagger), 0, func(ip string) (*link, error) {
		l, err := p.dial(address, "tcp", net.JoinHostPort(ip, port), silence)
		if err == nil && taken.Swap(true) {
			l.close()
			return nil, net.ErrClosed
		}
		return l, err
	})
	if err != nil {
		return nil, err
	}
	return made[0], nil
}

func (p *links) get(address string, silence time.Duration) (*link, error) {
	p.mu.Lock()
	attempt := p.byAddress[address]
	if attempt != nil && (attempt.link == nil || !attempt.link.socket.closed.Load()) {
		p.mu.Unlock()
		<-attempt.done
		return attempt.link, attempt.err
	}
	attempt = &dialling{done: make(chan struct{})}
	p.byAddress[address] = attempt
	p.mu.Unlock()

	l, err := p.dialAny(address, silence)

	p.mu.Lock()
	defer p.mu.Unlock()
	defer close(attempt.done)
	attempt.link, attempt.err = l, err
	if err != nil {
		delete(p.byAddress, address)
	} else if p.open.Err() != nil {
		l.close()
	}
	return l, err
}

// send is link.send on the link to address.
func (p *links) send(address string, silence time.Duration, commands ...[]string) ([]rueidis.RedisResult, error) {
	l, err := p.get(address, silence)
	if err != nil {
		return nil, err
	}
	return l.send(silence, commands...)
}

func (p *links) close(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if attempt := p.byAddress[address]; attempt != nil && attempt.link != nil {
		attempt.link.close()
	}
}

func (p *links) closeAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, attempt := range p.byAddress {
		if attempt.link != nil {
			attempt.link.close()
		}
	}
}
