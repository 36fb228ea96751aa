package redisstore

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

// link is one connection to one server. It never reconnects: a broken link is replaced.
type link struct {
	address string
	socket  *socket
	client  rueidis.Client
}

// socket counts its reads, which tells a long reply from a silent server.
type socket struct {
	net.Conn
	reads  atomic.Int64
	closed atomic.Bool
}

func (s *socket) Read(buffer []byte) (int, error) {
	n, err := s.Conn.Read(buffer)
	s.reads.Add(1)
	return n, err
}

func (s *socket) Close() error {
	s.closed.Store(true)
	return s.Conn.Close()
}

// dial connects and logs in, and fails when any step meets that much silence.
func dial(ctx context.Context, address string, as login, config *tls.Config, silence time.Duration) (*link, error) {
	conn, err := connect(ctx, address, silence)
	if err != nil {
		return nil, &fault{address, err}
	}
	l := &link{address: address, socket: &socket{Conn: conn}}
	err = l.unlessSilent(silence, func() (err error) {
		var stream net.Conn = l.socket
		if config != nil {
			secured := secure(l.socket, config, address)
			if err := secured.Handshake(); err != nil {
				return err
			}
			stream = secured
		}
		l.client, err = rueidis.NewClient(clientOption(stream, address, as))
		return err
	})
	if err != nil {
		l.close()
		return nil, &fault{address, &greetingError{err}}
	}
	return l, nil
}

func connect(ctx context.Context, address string, silence time.Duration) (net.Conn, error) {
	network := "tcp"
	if strings.HasPrefix(address, "/") {
		network = "unix"
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dog := startWatchdog(silence, new(atomic.Int64), cancel)
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if dog.stop() && err != nil {
		return nil, errSilent
	}
	return conn, err
}

// clientOption makes rueidis a plain client of one stream, with no retries, timeouts or pings of its own.
func clientOption(stream net.Conn, address string, as login) rueidis.ClientOption {
	var used atomic.Bool
	return rueidis.ClientOption{
		InitAddress: []string{address},
		DialCtxFn: func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) {
			if used.Swap(true) {
				return nil, net.ErrClosed
			}
			return stream, nil
		},
		Username: as.user,
		Password: as.password,
		SelectDB: as.db,

		ForceSingleClient: true,
		DisableRetry:      true,
		DisableCache:      true,
		ClientSetInfo:     rueidis.DisableClientSetInfo,
		PipelineMultiplex: -1,
		BlockingPipeline:  -1,
		BlockingPoolSize:  1,
		ConnWriteTimeout:  -1,
		Dialer:            net.Dialer{Timeout: time.Hour, KeepAlive: -1},

		// The defaults allocate over a megabyte, which a short-lived process would notice.
		RingScaleEachConn:   5,
		ReadBufferEachConn:  8 << 10,
		WriteBufferEachConn: 16 << 10,
	}
}

// send pipelines commands. Its error is the connection's; those of the server are in the results.
func (l *link) send(silence time.Duration, commands ...[]string) (results []rueidis.RedisResult, err error) {
	built := make([]rueidis.Completed, len(commands))
	for i, words := range commands {
		built[i] = l.client.B().Arbitrary(words...).Build()
	}
	err = l.unlessSilent(silence, func() error {
		results = l.client.DoMulti(context.Background(), built...)
		for _, result := range results {
			if err := result.NonRedisError(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		l.close()
		return nil, &fault{l.address, err}
	}
	return results, nil
}

// unlessSilent interrupts work, by closing the link, when the server sends nothing for too long.
func (l *link) unlessSilent(silence time.Duration, work func() error) error {
	dog := startWatchdog(silence, &l.socket.reads, l.close)
	err := work()
	if dog.stop() && err != nil {
		return errSilent
	}
	return err
}

// close pulls the socket from under rueidis, whose own Close would wait for the reply to a PING.
func (l *link) close() { _ = l.socket.Close() }

// links keeps one link to each server in use.
type links struct {
	open context.Context
	as   login
	tls  *tls.Config

	mu        sync.Mutex
	byAddress map[string]*dialling
}

// dialling lets all who need a link share one attempt to make it. Its other fields are set when done closes.
type dialling struct {
	done chan struct{}
	link *link
	err  error
}

func newLinks(open context.Context, as login, config *tls.Config) *links {
	return &links{open: open, as: as, tls: config, byAddress: map[string]*dialling{}}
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

	l, err := dial(p.open, address, p.as, p.tls, silence)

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
