package redisstore

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/redis/rueidis"
)

var (
	errSilent          = errors.New("no answer")
	errRedirectionLoop = errors.New("the cluster's nodes keep redirecting to each other")
	errStrangeReply    = errors.New("a reply is not what Redis would send")
	errDemoted         = errors.New("the sentinels name it as master, but it is a replica")
	errDeposed         = errors.New("it is no longer the master")
	errUnreplicated    = errors.New("a replica has not confirmed the change")
	errFewSentinels    = errors.New("a replica is missing, and too few sentinels answer to rule out a failover")
	errNoHello         = mistake("it does not take HELLO: guard needs Redis 6.2 or later, and no proxy that refuses that command")
)

// mistake is something for a person to correct, and says how.
type mistake string

func (m mistake) Error() string { return string(m) }

// greetingError is a failure between connecting and being logged in.
type greetingError struct{ error }

func (g *greetingError) Unwrap() error { return g.error }

// fault is a failure at one server.
type fault struct {
	address string
	cause   error
}

func (f *fault) Unwrap() error { return f.cause }

func (f *fault) Error() string { return "Redis at " + f.address + ": " + describe(f.cause) }

func addressIn(err error) string {
	if f, ok := errors.AsType[*fault](err); ok {
		return f.address
	}
	return ""
}

// describe words a cause briefly, with the cure if there is a likely one.
func describe(err error) string {
	if said, ok := errors.AsType[*rueidis.RedisError](err); ok {
		// A server that does not know HELLO or AUTH quotes the arguments, and so the password.
		text, _, _ := strings.Cut(said.Error(), ", with args")
		// An error inside a script comes between words of Redis's own.
		text, _, _ = strings.Cut(strings.TrimPrefix(text, "ACL failure in script: "), " script: ")
		switch {
		case serverSaid(err, "NOAUTH"):
			return "it wants a password: set GUARD_REDIS_PASSWORD"
		case serverSaid(err, "WRONGPASS"):
			return strings.TrimSuffix(text, ".") + ": check the URL's user, and its password or GUARD_REDIS_PASSWORD"
		case strings.Contains(text, "The user executing the script"):
			return "the user lacks a permission that a script needs, which ACL LOG names: give the user the ACL that guard's manual lists"
		case serverSaid(err, "NOPERM", "ACL failure"):
			return text + ": give the user the ACL that guard's manual lists"
		case serverSaid(err, "OOM"):
			return strings.TrimSuffix(text, ".") + ": free some memory, or raise maxmemory"
		}
		return text
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return lookup.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok && !isHangUp(err) {
		return call.Err.Error()
	}
	switch {
	case isHangUp(err):
		return "the connection was closed"
	case strings.HasPrefix(err.Error(), "received un"):
		return "it does not speak the Redis protocol: check the port, and redis:// against rediss://"
	case strings.Contains(err.Error(), "unknown authority"):
		return err.Error() + ": name your CA's certificate with ca_file=PATH in the URL"
	}
	return err.Error()
}

// isOutage reports whether the same request might succeed later, or at the server's successor.
// What is not known to be an outage counts as a mistake, as only an outage permits a fallback.
func isOutage(err error) bool {
	if _, ok := errors.AsType[*rueidis.RedisError](err); ok {
		return serverSaid(err, "LOADING", "CLUSTERDOWN", "READONLY", "OOM", "MASTERDOWN", "TRYAGAIN",
			"BUSY", "MISCONF", "NOREPLICAS", "UNBLOCKED", "max number of clients")
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		// crypto/tls reports its alerts as these two operations.
		return operation.Op != "remote error" && operation.Op != "local error" && !errors.Is(err, os.ErrPermission)
	}
	_, isLookup := errors.AsType[*net.DNSError](err)
	outages := []error{errSilent, errDemoted, errDeposed, errUnreplicated, errFewSentinels, errRedirectionLoop}
	return isLookup || isHangUp(err) || slices.ContainsFunc(outages, func(outage error) bool { return errors.Is(err, outage) })
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) ||
		errors.Is(err, net.ErrClosed) || errors.Is(err, rueidis.ErrClosing)
}

func isUnknownHost(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound
}

// serverSaid reports whether err is a server's error that starts in one of these ways.
func serverSaid(err error, starts ...string) bool {
	said, ok := errors.AsType[*rueidis.RedisError](err)
	if !ok {
		return false
	}
	for _, start := range starts {
		// Redis 6 puts an error inside a script after words of its own, and a dash or a colon.
		if text := said.Error(); strings.HasPrefix(text, start) || strings.Contains(text, " -"+start) || strings.Contains(text, ": "+start) {
			return true
		}
	}
	return false
}
