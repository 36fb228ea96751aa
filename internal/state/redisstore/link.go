package redisstore

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redis/rueidis"
)

// link is one connection to one server. It never reconnects: a broken link is replaced.
type link struct {
	address string
	socket  *socket
	client  rueidis.Client
	accept  func(identity) error
	// survey is set by the first reply, unless the URL turns the checks off.
	survey atomic.Pointer[survey]
}

// identity is what a server says of itself in its reply to HELLO.
type identity struct{ mode, role string }

// socket tells a long request or reply from a silent server.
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

// progress changes whenever bytes arrive, or the other end acknowledges some.
func (s *socket) progress() int64 {
	var unsent int
	if conn, ok := s.Conn.(syscall.Conn); ok {
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { unsent, _ = unacknowledged(int(fd)) })
		}
	}
	return s.reads.Load()<<32 + int64(unsent)
}

func (s *socket) Close() error {
	s.closed.Store(true)
	return s.Conn.Close()
}

// dial connects to one endpoint of an address and logs in. It fails when any step meets that much silence.
func (p *links) dial(address, network, endpoint string, silence time.Duration) (*link, error) {
	conn, err := connect(p.open, network, endpoint, silence)
	if err != nil {
		return nil, &fault{address, err}
	}
	l := &link{address: address, socket: &socket{Conn: conn}, accept: p.accept}
	err = l.unlessSilent(silence, func() (err error) {
		var stream net.Conn = l.socket
		if p.target.tls != nil {
			secured := p.target.secure(l.socket, address)
			if err := secured.Handshake(); err != nil {
				return err
			}
			stream = secured
		}
		l.client, err = rueidis.NewClient(clientOption(stream, address, p.as))
		return err
	})
	if err != nil {
		l.close()
		return nil, &fault{address, &greetingError{err}}
	}
	return l, nil
}

func connect(ctx context.Context, network, address string, silence time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	dog := startWatchdog(silence, new(atomic.Int64).Load, cancel)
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
// Each pipeline ends with HELLO, which no ACL can deny, so a master that was demoted is noticed at once.
func (l *link) send(silence time.Duration, commands ...[]string) (results []rueidis.RedisResult, err error) {
	commands = append(commands, []string{"HELLO", "3"})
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
		hello, err := results[len(results)-1].AsStrMap()
		if serverSaid(err, "unknown command") {
			return errNoHello
		} else if err != nil {
			return err
		}
		return l.accept(identity{mode: hello["mode"], role: hello["role"]})
	})
	if err != nil {
		l.close()
		return nil, &fault{l.address, err}
	}
	return results, nil
}

// unlessSilent interrupts work, by closing the link, when the server sends nothing for too long.
func (l *link) unlessSilent(silence time.Duration, work func() error) error {
	dog := startWatchdog(silence, l.socket.progress, l.close)
	err := work()
	if dog.stop() && err != nil {
		return errSilent
	}
	return err
}

// close pulls the socket from under rueidis, whose own Close would wait for the reply to a PING.
func (l *link) close() { _ = l.socket.Close() }
