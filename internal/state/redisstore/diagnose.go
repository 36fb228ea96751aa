package redisstore

import (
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
	alone := len(r.target.addresses) == 1 && r.target.masterSet == "" && addressIn(err) == r.target.addresses[0]
	return alone && (errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOENT))
}

// giveUp declares an outage, unless the cause is the wrong scheme. That looks just the same: a plain
// server meets TLS with silence, and a TLS server hangs up on plain text.
func (r *router) giveUp(err error) error {
	address := addressIn(err)
	if _, greeted := errors.AsType[*greetingError](err); greeted && !r.reached.Load() && !strings.HasPrefix(address, "/") {
		switch {
		case r.target.tls != nil && probe(address, answersPlainText):
			return &fault{address, mistake("it does not use TLS: write redis:// in place of rediss://")}
		case r.target.tls == nil && probe(address, answersTLS):
			return &fault{address, mistake("it uses TLS: write rediss:// in place of redis://")}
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

func answersTLS(conn net.Conn, address string) bool {
	// Any certificate settles the question, so the handshake ends there.
	errSeen := errors.New("it presented a certificate")
	config := &tls.Config{
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection rejects every server
		VerifyConnection:   func(tls.ConnectionState) error { return errSeen },
	}
	return errors.Is(secure(conn, config, address).Handshake(), errSeen)
}
