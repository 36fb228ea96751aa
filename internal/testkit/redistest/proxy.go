package redistest

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Proxy stands between clients and one server, as a network that can be made to fail.
type Proxy struct {
	server     *Server
	listener   net.Listener
	roundTrips atomic.Int64
	bytes      atomic.Int64

	mu        sync.Mutex
	passages  map[*passage]bool
	condition condition
	delay     time.Duration
	uplink    int
	traps     []*trap
	// rewrite, unless nil, replaces each EVAL of later connections.
	rewrite      func(eval []string) []string
	hidesCluster bool
}

type condition int

const (
	healthy condition = iota
	cut
	blackholed
)

// passage is one client's connection.
type passage struct {
	client, server net.Conn
	// asking is set from a request until a reply.
	asking atomic.Bool
	// dead is set once bytes were swallowed, after which the stream makes no sense.
	dead atomic.Bool
	// losing is the trap that waits for the next reply.
	losing atomic.Pointer[trap]
}

// trap acts once, on the first request that contains its text. Traps spring in the order they were set.
type trap struct {
	text   []byte
	sprung chan struct{}
	// hangUp closes the connection whose reply is lost.
	hangUp bool
	// release, unless nil, holds the request back. Closing it lets the request go.
	release chan struct{}
	// answered closes when the server has replied to the request.
	answered chan struct{}
}

// StartProxy listens on a loopback port of its own.
func StartProxy(server *Server) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{server: server, listener: listener, passages: map[*passage]bool{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p, nil
}

// Address is the proxy's host and port.
func (p *Proxy) Address() string { return p.listener.Addr().String() }

// URL is the server's, by way of the proxy.
func (p *Proxy) URL() string { return p.server.options.url(p.Address()) }

// RoundTrips counts the times that a client has spoken first, or after the server. A pipeline is one.
func (p *Proxy) RoundTrips() int { return int(p.roundTrips.Load()) }

// Bytes counts what clients and the server have sent each other.
func (p *Proxy) Bytes() int { return int(p.bytes.Load()) }

// Delay adds to each round trip.
func (p *Proxy) Delay(delay time.Duration) { p.locked(func() { p.delay = delay }) }

// Throttle passes on so many bytes a second of each connection's requests. It accepts them at once, as a tunnel does.
func (p *Proxy) Throttle(bytesPerSecond int) { p.locked(func() { p.uplink = bytesPerSecond }) }

// HideCluster has a cluster's node call itself a single server, as a sharded database behind one endpoint does.
func (p *Proxy) HideCluster() { p.locked(func() { p.hidesCluster = true }) }

// Cut closes every connection, and each new one until Restore.
func (p *Proxy) Cut() {
	p.locked(func() {
		p.condition = cut
		for passage := range p.passages {
			closeAll(passage.client, passage.server)
		}
	})
}

// Blackhole swallows all traffic until Restore. A connection that has lost bytes stays silent for good.
func (p *Proxy) Blackhole() { p.locked(func() { p.condition = blackholed }) }

// Restore ends Cut or Blackhole.
func (p *Proxy) Restore() { p.locked(func() { p.condition = healthy }) }

// DropReply lets the next request that contains text through, and hangs up in place of its reply.
// The channel closes when that has happened.
func (p *Proxy) DropReply(text string) <-chan struct{} {
	return p.set(&trap{text: []byte(text), hangUp: true}).answered
}

// SwallowReply is DropReply without the hang-up: the client hears nothing more on that connection.
func (p *Proxy) SwallowReply(text string) <-chan struct{} {
	return p.set(&trap{text: []byte(text)}).answered
}

// HoldRequest keeps back the next request that contains text; held closes then. The deliver function
// passes it on, even if its client has gone, and returns when the server has dealt with it.
func (p *Proxy) HoldRequest(text string) (held <-chan struct{}, deliver func()) {
	t := p.set(&trap{text: []byte(text), hangUp: true, release: make(chan struct{})})
	return t.sprung, func() {
		close(t.release)
		<-t.answered
	}
}

// Close stops listening and cuts every connection.
func (p *Proxy) Close() {
	closeAll(p.listener)
	p.Cut()
}

func (p *Proxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *Proxy) set(t *trap) *trap {
	t.sprung, t.answered = make(chan struct{}), make(chan struct{})
	p.locked(func() { p.traps = append(p.traps, t) })
	return t
}

func (p *Proxy) serve(client net.Conn) {
	defer closeAll(client)
	server, err := net.Dial("tcp", p.server.Address())
	if err != nil {
		return
	}
	defer closeAll(server)
	passage := &passage{client: client, server: server}
	var refused bool
	var requests io.Reader = client
	p.locked(func() {
		p.passages[passage], refused = true, p.condition == cut
		if p.rewrite != nil {
			requests = &scriptRewriter{client: bufio.NewReader(client), rewrite: p.rewrite}
		}
	})
	defer p.locked(func() { delete(p.passages, passage) })
	if refused {
		return
	}
	go func() {
		for request := range readAhead(requests) {
			p.forwardRequest(passage, request.data, request.arrived)
		}
		// The server still deals with what it has been sent, and then hangs up.
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	pump(server, func(data []byte) { p.forwardReply(passage, data) })
}

func pump(from io.Reader, forward func([]byte)) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		forward(buffer[:n])
	}
}

type chunk struct {
	data    []byte
	arrived time.Time
}

// readAhead notes when bytes arrive, so that the parts of a long pipeline wait out their delays together.
func readAhead(from io.Reader) <-chan chunk {
	chunks := make(chan chunk, 64)
	go func() {
		defer close(chunks)
		pump(from, func(data []byte) { chunks <- chunk{bytes.Clone(data), time.Now()} })
	}()
	return chunks
}

// swallows reports whether the passage's bytes go nowhere.
func (p *Proxy) swallows(passage *passage) bool {
	p.locked(func() {
		if p.condition == blackholed {
			passage.dead.Store(true)
		}
	})
	return passage.dead.Load()
}

func (p *Proxy) forwardRequest(passage *passage, data []byte, arrived time.Time) {
	p.bytes.Add(int64(len(data)))
	if p.swallows(passage) {
		return
	}
	var delay time.Duration
	var sprung *trap
	p.locked(func() {
		delay = p.delay
		if p.uplink > 0 {
			delay += time.Since(arrived) + time.Duration(len(data))*time.Second/time.Duration(p.uplink)
		}
		if len(p.traps) > 0 && bytes.Contains(data, p.traps[0].text) {
			sprung, p.traps = p.traps[0], p.traps[1:]
		}
	})
	if !passage.asking.Swap(true) {
		p.roundTrips.Add(1)
	}
	time.Sleep(time.Until(arrived.Add(delay)))
	if sprung != nil {
		close(sprung.sprung)
		if sprung.release != nil {
			<-sprung.release
		}
		passage.losing.Store(sprung)
	}
	_, _ = passage.server.Write(data)
}

func (p *Proxy) forwardReply(passage *passage, data []byte) {
	p.bytes.Add(int64(len(data)))
	passage.asking.Store(false)
	p.locked(func() {
		if p.hidesCluster {
			data = bytes.Replace(data, []byte("mode\r\n$7\r\ncluster"), []byte("mode\r\n$10\r\nstandalone"), 1)
		}
	})
	if sprung := passage.losing.Swap(nil); sprung != nil {
		passage.dead.Store(true)
		close(sprung.answered)
		if sprung.hangUp {
			closeAll(passage.client)
		}
	}
	if !p.swallows(passage) {
		_, _ = passage.client.Write(data)
	}
}
