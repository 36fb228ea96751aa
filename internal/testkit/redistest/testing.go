package redistest

import (
	"os"
	"os/exec"
	"testing"
)

// RequireVariable, when set, makes a missing redis-server fail a test that it would otherwise skip.
const RequireVariable = "GUARD_TEST_REQUIRE_REDIS"

// Installed reports whether there is a redis-server to start.
func Installed() bool {
	_, err := exec.LookPath(program())
	return err == nil
}

// Require skips or fails a test that cannot have a server.
func Require(t testing.TB) {
	t.Helper()
	const advice = "redis-server is not installed (Debian: apt install redis-server; macOS: brew install redis)"
	switch {
	case Installed():
	case os.Getenv(ProgramVariable) != "":
		t.Fatalf("%s names no program", ProgramVariable)
	case os.Getenv(RequireVariable) != "":
		t.Fatal(advice)
	default:
		t.Skip(advice)
	}
}

func forTest[T interface{ Close() }](t testing.TB, start func() (T, error)) T {
	t.Helper()
	Require(t)
	started, err := start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Close)
	return started
}

// NewServer is StartServer for a test.
func NewServer(t testing.TB, options Options) *Server {
	t.Helper()
	return forTest(t, func() (*Server, error) { return StartServer(options) })
}

// NewSentinelSet is StartSentinelSet for a test.
func NewSentinelSet(t testing.TB, options Options) *SentinelSet {
	t.Helper()
	return forTest(t, func() (*SentinelSet, error) { return StartSentinelSet(options) })
}

// NewCluster is StartCluster for a test.
func NewCluster(t testing.TB, options Options) *Cluster {
	t.Helper()
	return forTest(t, func() (*Cluster, error) { return StartCluster(options) })
}

// NewProxy is StartProxy for a test.
func NewProxy(t testing.TB, server *Server) *Proxy {
	t.Helper()
	return forTest(t, func() (*Proxy, error) { return StartProxy(server) })
}

// NewAuthority is CreateAuthority for a test.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	return NewAuthorityFor(t, "127.0.0.1")
}

// NewAuthorityFor is NewAuthority with a certificate that names only this host.
func NewAuthorityFor(t testing.TB, host string) *Authority {
	t.Helper()
	authority, err := createAuthority(t.TempDir(), host)
	if err != nil {
		t.Fatal(err)
	}
	return authority
}
