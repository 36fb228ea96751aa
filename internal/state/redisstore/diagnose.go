package redisstore

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"guard/internal/state"
)

const probeWithin = 200 * time.Millisecond

// isPlainlyDown reports whether nothing listens at the only address, so that retrying would just delay the news.
func (r *router) isPlainlyDown(err error) bool {
	alone := r.target.isOneAddress() && addressIn(err) == r.target.addresses[0]
	return alone && (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOENT))
}

// giveUp declares an outage, unless the cause is a mistake that looks just the same: a plain server
// meets TLS with silence, a TLS server hangs up on plain text, and some proxies hang up on HELLO.
func (r *router) giveUp(err error) error {
	address := addressIn(err)
	if _, greeted := errors.AsType[*greetingError](err); greeted && !r.reached.Load() && !strings.HasPrefix(address, "/") {
		switch {
		case r.target.tls != nil && probe(address, answersPlainText):
			return &fault{address, mistake("it does not use TLS: write redis:// in place of rediss://")}
		case r.target.tls == nil && probe(address, answersTLS):
			return &fault{address, mistake("it uses TLS: write rediss:// in place of redis://")}
		case isHangUp(err) && probe(address, r.target.hangsUpOnHello):
			return &fault{address, errNoHello}
		}
	}
	return fmt.Errorf("%w: %w", state.ErrUnavailable, err)
}

// probe runs a test, which sends no credentials, on a connection of its own.
func probe(address string, test func(conn net.Conn, address string) bool) bool {
	deadline := time.Now().Add(probeWithin)
	conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", address)
	if err != nil {
		return false
	}
	defer func() { _ = conn.Close() }()
	return conn.SetDeadline(deadline) == nil && test(conn, address)
}

func answersPlainText(conn net.Conn, _ string) bool {
	if _, err := io.WriteString(conn, "PING\r\n"); err != nil {
		return false
	}
	var first [1]byte
	_, err := conn.Read(first[:])
	return err == nil && (first[0] == '+' || first[0] == '-')
}

// hangsUpOnHello asks both on one connection, so that a server that has just come back is not taken for such a proxy.
func (t target) hangsUpOnHello(conn net.Conn, address string) bool {
	if t.tls != nil {
		conn = t.secure(conn, address)
	}
	replies := bufio.NewReader(conn)
	ask := func(command string) (string, error) {
		if _, err := io.WriteString(conn, command); err != nil {
			return "", err
		}
		return replies.ReadString('\n')
	}
	// A server with too many clients also answers and hangs up, but with another error.
	pong, _ := ask("*1\r\n$4\r\nPING\r\n")
	if !strings.HasPrefix(pong, "+PONG") && !strings.HasPrefix(pong, "-NOAUTH") {
		return false
	}
	_, err := ask("*2\r\n$5\r\nHELLO\r\n$1\r\n3\r\n")
	return isHangUp(err)
}

func answersTLS(conn net.Conn, address string) bool {
	// Any certificate settles the question, so the handshake ends there.
	host, _, _ := net.SplitHostPort(address)
	errSeen := errors.New("it presented a certificate")
	config := &tls.Config{
		ServerName:         host,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection rejects every server
		VerifyConnection:   func(tls.ConnectionState) error { return errSeen },
	}
	return errors.Is(tls.Client(conn, config).Handshake(), errSeen)
}
