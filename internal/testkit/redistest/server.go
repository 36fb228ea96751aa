// Package redistest starts real Redis servers on private loopback ports, and breaks them on request.
//
// The Start functions suit any program. The New functions wrap them for tests: they skip or fail
// the test when they must, and clean up after it. Servers die with the process that started them.
package redistest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/rueidis"
)

// Options describes a server. The zero value is an open one that guard takes for durable, and that forgets all at a restart.
type Options struct {
	// Password is the default user's.
	Password string
	// TLS, unless nil, makes the port speak only TLS, with this authority's certificate.
	TLS *Authority
	// Persist keeps the append-only file across a restart, and syncs it. "appendonly no" in Config does away with that file.
	Persist bool
	// Config is further lines of redis.conf, such as "user alice on >secret ~* +@all".
	Config []string
}

// Server is one redis-server, which listens on a loopback port and on a unix socket.
type Server struct {
	Port int

	options  Options
	dir      string
	sentinel bool
	process  *process
}

// StartServer returns once the server answers.
func StartServer(options Options) (*Server, error) { return start(options, false) }

func start(options Options, sentinel bool) (*Server, error) {
	// The name is short, as a socket's path is limited to about 100 bytes.
	dir, err := os.MkdirTemp("", "redis")
	if err != nil {
		return nil, err
	}
	s := &Server{options: options, dir: dir, sentinel: sentinel}
	// Another process may take a free port before the server does.
	for range 3 {
		if s.Port, err = freePort(); err == nil {
			err = os.WriteFile(s.path("redis.conf"), []byte(s.config()), 0o600)
		}
		if err == nil {
			err = s.Restart()
		}
		if err == nil {
			return s, nil
		}
	}
	s.Close()
	return nil, err
}

func (s *Server) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) config() string {
	lines := []string{"bind 127.0.0.1", fmt.Sprintf("dir %q", s.dir), fmt.Sprintf("unixsocket %q", s.Socket())}
	if authority := s.options.TLS; authority != nil {
		lines = append(lines, "port 0", fmt.Sprintf("tls-port %d", s.Port), "tls-auth-clients no",
			"tls-replication yes", "tls-cluster yes", fmt.Sprintf("tls-ca-cert-file %q", authority.CAFile),
			fmt.Sprintf("tls-cert-file %q", authority.CertFile), fmt.Sprintf("tls-key-file %q", authority.KeyFile))
	} else {
		lines = append(lines, fmt.Sprintf("port %d", s.Port))
	}
	if password := s.options.Password; password != "" {
		lines = append(lines, fmt.Sprintf("requirepass %q", password), fmt.Sprintf("masterauth %q", password))
	}
	if !s.sentinel {
		lines = append(lines, `save ""`, "repl-diskless-sync-delay 0", "repl-ping-replica-period 1", "appendonly yes", "appendfsync no")
	}
	if s.options.Persist {
		lines = append(lines, "appendfsync always")
	}
	return strings.Join(append(lines, s.options.Config...), "\n") + "\n"
}

// Address is the server's host and port.
func (s *Server) Address() string { return "127.0.0.1:" + strconv.Itoa(s.Port) }

// Socket is the path of the server's unix socket.
func (s *Server) Socket() string { return s.path("socket") }

// URL is all that guard needs to use the server.
func (s *Server) URL() string { return s.options.url(s.Address()) }

func (o Options) url(address string, query ...string) string {
	u := url.URL{Scheme: "redis", Host: address}
	if o.Password != "" {
		u.User = url.UserPassword("", o.Password)
	}
	if o.TLS != nil {
		u.Scheme, query = "rediss", append(query, "ca_file="+escape(o.TLS.CAFile))
	}
	u.RawQuery = strings.Join(query, "&")
	return u.String()
}

// WithOption adds an option, such as prefix, to a URL.
func WithOption(address, name, value string) string {
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return address + separator + name + "=" + escape(value)
}

func escape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

// Do runs a command as the default user. It goes by the socket, so it can reach no other server.
// A null reply is an error that rueidis.IsRedisNil recognises.
func (s *Server) Do(words ...string) (*rueidis.RedisMessage, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{s.Socket()},
		DialCtxFn: func(ctx context.Context, path string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", path)
		},
		Password:            s.options.Password,
		ForceSingleClient:   true,
		DisableCache:        true,
		DisableRetry:        true,
		ClientSetInfo:       rueidis.DisableClientSetInfo,
		RingScaleEachConn:   2,
		ReadBufferEachConn:  4096,
		WriteBufferEachConn: 4096,
	})
	if client != nil {
		defer client.Close()
	}
	if err != nil {
		return nil, err
	}
	reply, err := client.Do(context.Background(), client.B().Arbitrary(words...).Build()).ToMessage()
	return &reply, err
}

// Strings runs a command whose reply is a list, such as KEYS.
func (s *Server) Strings(words ...string) ([]string, error) {
	reply, err := s.Do(words...)
	if err != nil {
		return nil, err
	}
	return reply.AsStrSlice()
}

// MajorVersion is that of Redis. Valkey gives 7, the version from which it was forked.
func (s *Server) MajorVersion() int { return int(s.infoNumber("server", "redis_version:")) }

// ScriptsRun counts the calls of EVAL so far.
func (s *Server) ScriptsRun() int { return s.Calls("eval") }

// Calls counts those of a command, which is named in lower case.
func (s *Server) Calls(command string) int {
	return int(s.infoNumber("commandstats", "cmdstat_"+command+":calls="))
}

// ReplicaLag is for how long this master has not heard from its first replica.
func (s *Server) ReplicaLag() time.Duration {
	return time.Duration(s.infoNumber("replication", ",lag=")) * time.Second
}

// says reports whether a command's reply, which is text, contains want.
func (s *Server) says(want string, words ...string) bool {
	reply, err := s.Do(words...)
	if err != nil {
		return false
	}
	text, _ := reply.ToString()
	return strings.Contains(text, want)
}

// Restart starts the server again on the same port, after killing it if it still runs.
func (s *Server) Restart() error {
	s.Kill()
	if !s.options.Persist {
		// Before Redis 7 it is one file.
		if err := errors.Join(os.RemoveAll(s.path("appendonlydir")), os.RemoveAll(s.path("appendonly.aof"))); err != nil {
			return err
		}
	}
	arguments := []string{s.path("redis.conf")}
	if s.sentinel {
		arguments = append(arguments, "--sentinel")
	}
	var err error
	if s.process, err = launch(s.dir, arguments); err != nil {
		return err
	}
	err = Await("redis-server answers", func() bool { return s.process.exited() || s.says("PONG", "PING") })
	if err != nil || s.process.exited() {
		s.Kill()
		log, _ := os.ReadFile(s.path(logName))
		return fmt.Errorf("%w:\n%s", cmp.Or(err, errors.New("redis-server did not start")), log)
	}
	return nil
}

// Kill ends the server as a crash would.
func (s *Server) Kill() { s.process.end(syscall.SIGKILL) }

// Stop shuts the server down in good order.
func (s *Server) Stop() { s.process.end(syscall.SIGTERM) }

// Freeze stops the server's process. Connections are still accepted, and nothing is answered.
func (s *Server) Freeze() { s.process.signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Server) Thaw() { s.process.signal(syscall.SIGCONT) }

// Close kills the server and removes its files.
func (s *Server) Close() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// Await polls until done is true, and fails after a time that only a fault explains.
func Await(what string, done func() bool) error {
	for deadline := time.Now().Add(45 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}
